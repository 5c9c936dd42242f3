#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "compatibility.h"
#include "model/lineage.h"
#include "model/row_model.h"
#include "planner/row_origin.h"

Origin
origin_of_row_type(Oid type, List **relations)
{
    Oid own = relation_of_row_type(type);

    if (!OidIsValid(own))
        return (Origin){.kind = ORIGIN_NONE};

    Oid trained = nearest_with_model(own, NULL, relations);

    return OidIsValid(trained) ? (Origin){.kind = ORIGIN_MODEL, .relation = trained}
                               : (Origin){.kind = ORIGIN_NO_MODEL, .relation = own};
}

static bool
is_row(const Node *argument)
{
    return OidIsValid(relation_of_row_type(exprType(argument)));
}

bool
has_row_argument(const FuncExpr *call)
{
    foreach_ptr (Node, argument, call->args)
    {
        if (is_row(argument))
            return true;
    }
    return false;
}

bool
has_rows_and_no_columns(const FuncExpr *call)
{
    foreach_ptr (Node, argument, call->args)
    {
        bool is_column = IsA(argument, Var) && ((Var *) argument)->varattno > 0;

        if (is_row(argument) ? is_column : contain_var_clause(argument))
            return false;
    }
    return has_row_argument(call);
}

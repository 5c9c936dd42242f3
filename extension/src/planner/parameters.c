#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_coerce.h"
#include "utils/fmgrprotos.h"

#include "functions/signatures.h"
#include "planner/parameters.h"

static post_parse_analyze_hook_type next_hook;

PG_FUNCTION_INFO_V1(sqldi_value_list_in);

/* Anyone can call an input function, so the caller's element type is not trusted. */
Datum
sqldi_value_list_in(PG_FUNCTION_ARGS)
{
    fcinfo->args[1].value = ObjectIdGetDatum(TEXTOID);
    return array_in(fcinfo);
}

static bool
type_parameters(Node *node, ParseState *parse_state)
{
    if (node == NULL)
        return false;
    if (IsA(node, Query))
        return query_tree_walker((Query *) node, type_parameters, parse_state, 0);
    if (signature_of_public_call(node) == &cluster_signature)
    {
        ListCell *cell;

        foreach (cell, ((FuncExpr *) node)->args)
        {
            if (IsA(lfirst(cell), Param) && exprType(lfirst(cell)) == UNKNOWNOID)
                lfirst(cell) = coerce_type(parse_state, lfirst(cell), UNKNOWNOID, TEXTOID, -1,
                                           COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);
        }
    }
    return expression_tree_walker(node, type_parameters, parse_state);
}

static void
after_parsing(ParseState *parse_state, Query *query, JumbleState *jumble)
{
    if (parse_state->p_coerce_param_hook != NULL)
        type_parameters((Node *) query, parse_state);
    if (next_hook)
        next_hook(parse_state, query, jumble);
}

void
parameter_hook_install(void)
{
    next_hook = post_parse_analyze_hook;
    post_parse_analyze_hook = after_parsing;
}

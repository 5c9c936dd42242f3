#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compatibility.h"
#include "model/catalog.h"
#include "planner/bind.h"
#include "planner/row_origin.h"

typedef struct Binding
{
    const Signature *signature;
    const Scope *scope;
    int location;

    Oid object;
    Oid object_of_marked_value; /* used only if no argument is a model column */
    Oid relation_without_model; /* what to suggest training */

    List *values;
    List *column_names; /* an expression per value; NULL while it has none */
    List *relations;    /* that the binding depends on */
} Binding;

static Node *
text_constant(const char *string)
{
    return (Node *) makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(string),
                              false, false);
}

static void
report_no_model(Oid relation)
{
    char *hint = catalog_train_hint(relation);

    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("%s has no model", quote_identifier(get_rel_name(relation))),
            errhint("%s", hint));
}

static void
use_model_of(Binding *binding, Oid relation)
{
    if (OidIsValid(binding->object) && binding->object != relation)
        ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                errmsg("the arguments of %s come from two models, those of %s and %s",
                       binding->signature->name, quote_identifier(get_rel_name(binding->object)),
                       quote_identifier(get_rel_name(relation))),
                errhint("Look one value up in the other's model with using_model_column(value, "
                        "column), or train a view that joins the two."));
    binding->object = relation;
}

static Origin
column_origin(const Binding *binding, Node *expression)
{
    if (binding->scope == NULL)
        return (Origin){.kind = ORIGIN_NONE};
    return origin_of(expression, binding->scope, binding->location);
}

/* The name of the expression's own model column, or NULL. */
static Node *
own_column(Binding *binding, Node *expression)
{
    Origin origin = column_origin(binding, expression);

    if (origin.kind == ORIGIN_CONFLICT)
        ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
                errmsg("an argument of %s mixes values of different model columns",
                       binding->signature->name),
                errhint("Score within each branch, or choose one column with "
                        "using_model_column(value, column)."));
    if (origin.kind == ORIGIN_NO_MODEL && !OidIsValid(binding->relation_without_model))
        binding->relation_without_model = origin.relation;
    if (origin.kind != ORIGIN_MODEL)
        return NULL;
    use_model_of(binding, origin.relation);
    return text_constant(origin.column);
}

/*
 * Returns the value as the user wrote it, without the implicit cast to a text parameter. An untyped
 * literal becomes text.
 */
static Node *
as_written(Node *value)
{
    if (IsA(value, Const) && exprType(value) == UNKNOWNOID)
        return coerce_type(NULL, value, UNKNOWNOID, TEXTOID, -1, COERCION_IMPLICIT,
                           COERCE_IMPLICIT_CAST, -1);
    return exprType(value) == TEXTOID ? strip_implicit_coercions(value) : value;
}

static Node *
column_named_by_string(Binding *binding, Node *name, Node *value)
{
    Origin origin = column_origin(binding, value);

    if (origin.kind == ORIGIN_MODEL)
    {
        /* OID_MAX records that two such values have different models, so neither is used. */
        bool is_first = !OidIsValid(binding->object_of_marked_value);

        binding->object_of_marked_value =
            is_first || binding->object_of_marked_value == origin.relation ? origin.relation
                                                                           : OID_MAX;
    }
    return (Node *) makeFuncExpr(catalog_function("_column_name"), TEXTOID, list_make1(name),
                                 DEFAULT_COLLATION_OID, DEFAULT_COLLATION_OID,
                                 COERCE_EXPLICIT_CALL);
}

static Node *
marked_column(Binding *binding, Node *model_column, Node *value)
{
    if (!IsA(strip_transparent(model_column), Var) && exprType(model_column) == TEXTOID &&
        !contain_var_clause(model_column))
        return column_named_by_string(binding, model_column, value);

    Node *name = own_column(binding, model_column);

    if (name != NULL)
        return name;

    Origin origin = column_origin(binding, model_column);

    if (origin.kind == ORIGIN_NO_MODEL)
        report_no_model(origin.relation);
    ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
            errmsg("the second argument of using_model_column is not a model column"),
            errhint("Give a column of a table or view that has a model, or its name as a string."));
}

static void
add_argument(Binding *binding, Node *argument)
{
    Node *value = argument;
    Node *name;

    if (is_marker_call(argument))
    {
        value = linitial(((FuncExpr *) argument)->args);
        name = marked_column(binding, lsecond(((FuncExpr *) argument)->args), value);
    }
    else
        name = own_column(binding, argument);
    binding->values = lappend(binding->values, as_written(value));
    binding->column_names = lappend(binding->column_names, name);
}

static int
lender_of(ScoreFunction function, int borrower)
{
    switch (function)
    {
        case SCORE_SIMILARITY:
            return 1 - borrower;
        case SCORE_ANALOGY:
            return (borrower + 2) % 4;
        default:
            return 0;
    }
}

/* The argument's model column, where that is written as a column, and else its value. */
static Node *
column_or_value(Node *argument)
{
    if (!is_marker_call(argument))
        return argument;

    List *marked = ((FuncExpr *) argument)->args;

    return IsA(strip_transparent(lsecond(marked)), Var) ? lsecond(marked) : linitial(marked);
}

/* Whether the argument could be a value of its lender's model column, which has a composite type.
 */
static bool
has_composite_lender(const Binding *binding, List *arguments, int borrower)
{
    int lender = lender_of(binding->signature->function, borrower);
    Oid type = exprType(column_or_value(list_nth(arguments, lender)));
    Oid element_type = get_base_element_type(type);

    return list_nth(binding->column_names, lender) != NULL && type != RECORDOID &&
           type_is_rowtype(OidIsValid(element_type) ? element_type : type);
}

/* Finds the rows among the arguments that have no model column. False if there is none. */
static bool
bind_rows(Binding *binding, List *arguments)
{
    List *names = list_copy(binding->column_names);
    Oid model_of_columns = binding->object;
    bool has_rows = false;
    ListCell *name;

    foreach (name, names)
    {
        int i = foreach_current_index(name);
        Oid type = exprType(list_nth(arguments, i));
        bool may_be_list = binding->signature->function == SCORE_CLUSTER && i == 1 &&
                           list_length(arguments) == 2 && type_is_array_domain(type);

        if (lfirst(name) != NULL)
            continue;

        Origin row = origin_of_row_type(may_be_list ? get_base_element_type(type) : type,
                                        &binding->relations);

        if (row.kind == ORIGIN_NONE ||
            (row.relation != model_of_columns && has_composite_lender(binding, arguments, i)))
            continue;
        if (row.kind == ORIGIN_NO_MODEL)
            report_no_model(row.relation);
        use_model_of(binding, row.relation);
        lfirst(name) = text_constant(WHOLE_ROW);
        has_rows = true;
    }
    binding->column_names = names;
    return has_rows;
}

/* In a call with a row, a value that has no column to borrow is a key. */
static void
borrow_columns(Binding *binding, bool has_rows)
{
    ListCell *cell;
    bool is_complete = true;

    foreach (cell, binding->column_names)
    {
        int lender = lender_of(binding->signature->function, foreach_current_index(cell));

        if (lfirst(cell) == NULL)
            lfirst(cell) = copyObjectImpl(list_nth(binding->column_names, lender));
        if (lfirst(cell) == NULL && has_rows)
            lfirst(cell) = text_constant(WHOLE_ROW);
        is_complete &= lfirst(cell) != NULL;
    }
    if (!OidIsValid(binding->object) && binding->object_of_marked_value != OID_MAX)
        binding->object = binding->object_of_marked_value;
    if (is_complete && OidIsValid(binding->object))
        return;
    if (!OidIsValid(binding->object) && OidIsValid(binding->relation_without_model))
        report_no_model(binding->relation_without_model);
    report_no_column(binding->signature);
}

static Node *
text_array(List *elements)
{
    ArrayExpr *array = makeNode(ArrayExpr);

    array->array_typeid = TEXTARRAYOID;
    array->array_collid = DEFAULT_COLLATION_OID;
    array->element_typeid = TEXTOID;
    array->elements = elements;
    array->location = -1;
    return eval_const_expressions(NULL, (Node *) array);
}

/* Whether the array is an ARRAY[...] whose elements can become separate arguments of the call. */
static bool
is_unpackable(const ArrayExpr *array)
{
    return IsA(array, ArrayExpr) && !array->multidims && array->elements != NIL &&
           BOUND_FIRST_OPERAND + 1 + list_length(array->elements) <= FUNC_MAX_ARGS;
}

/* Whether the cluster's member shows by its type that the model column is not one of arrays. */
static bool
has_scalar_column(Node *member)
{
    Node *column = is_marker_call(member) ? lsecond(((FuncExpr *) member)->args) : member;

    return IsA(strip_transparent(column), Var) && !type_is_array_domain(exprType(column));
}

/*
 * The call's arguments, with those of an ARRAY[...] unpacked, so that each can have a model column
 * of its own. Whether any other array without VARIADIC is one value is decided at execution.
 */
static List *
unpacked_arguments(const FuncExpr *call, const Signature *signature, bool *ends_in_array)
{
    List *leading = list_copy_head(call->args, list_length(call->args) - 1);
    Node *last = llast(call->args);
    bool has_one_other = signature->function == SCORE_CLUSTER && list_length(leading) == 1;

    *ends_in_array = true;
    if (has_one_other && exprType(last) == catalog_value_list_type())
        return lappend(leading, makeRelabelType((Expr *) last, TEXTARRAYOID, -1,
                                                DEFAULT_COLLATION_OID, COERCE_IMPLICIT_CAST));
    if (is_unpackable((ArrayExpr *) last) &&
        (call->funcvariadic || (has_one_other && has_scalar_column(linitial(leading)))))
    {
        *ends_in_array = false;
        return list_concat(leading, ((ArrayExpr *) last)->elements);
    }
    *ends_in_array = call->funcvariadic;
    return call->args;
}

List *
bind_call(FuncExpr *call, const Signature *signature, const Scope *scope)
{
    Binding binding = {.signature = signature, .scope = scope, .location = call->location};
    bool ends_in_array;
    List *arguments = unpacked_arguments(call, signature, &ends_in_array);

    if (BOUND_FIRST_OPERAND + list_length(arguments) > FUNC_MAX_ARGS)
        ereport(ERROR, errcode(ERRCODE_TOO_MANY_ARGUMENTS),
                errmsg("%s has too many arguments", signature->name),
                errhint("Pass the values as one array: VARIADIC ARRAY[...]."));

    foreach_ptr (Node, argument, arguments)
    {
        if (ends_in_array && argument == llast(arguments))
        {
            binding.values = lappend(binding.values, argument);
            binding.column_names = lappend(binding.column_names, NULL);
        }
        else
            add_argument(&binding, argument);
    }
    borrow_columns(&binding, bind_rows(&binding, arguments));

    Const *object = makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid),
                              ObjectIdGetDatum(binding.object), false, true);

    call->funcid =
        catalog_function((ends_in_array ? &cluster_of_array_signature : signature)->bound_name);
    call->funcvariadic = false;
    call->inputcollid = InvalidOid;
    call->args = list_concat(list_make2(object, text_array(binding.column_names)), binding.values);
    return lappend_oid(binding.relations, catalog_objects_table());
}

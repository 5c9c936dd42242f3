#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "functions/signatures.h"
#include "model/row_model.h"

const Signature similarity_signature = {
    "ai_similarity", "_similarity", SCORE_SIMILARITY, 2, 2, false,
};
const Signature cluster_signature = {
    "ai_semantic_cluster", "_semantic_cluster", SCORE_CLUSTER, 2, FUNC_MAX_ARGS, false,
};
const Signature cluster_of_array_signature = {
    "ai_semantic_cluster", "_semantic_cluster_of_array", SCORE_CLUSTER, 2, 2, true,
};
const Signature analogy_signature = {
    "ai_analogy", "_analogy", SCORE_ANALOGY, 4, 4, false,
};
const Signature commonality_signature = {
    "ai_commonality", "_commonality", SCORE_COMMONALITY, 1, 1, false,
};

#define SYMBOL_PREFIX "sqldi_"

/*
 * Returns the C symbol of the called function without its sqldi_ prefix, or NULL if the function is
 * not ours. The symbol is the same for every overload, whichever schema the extension is in.
 */
static const char *
our_symbol(const Node *node, Oid result_type)
{
    const FuncExpr *call = (const FuncExpr *) node;
    const char *symbol = NULL;

    if (node == NULL || !IsA(node, FuncExpr) || call->funcid < FirstNormalObjectId ||
        call->funcresulttype != result_type)
        return NULL;

    HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));

    if (!HeapTupleIsValid(function))
        return NULL;
    if (((Form_pg_proc) GETSTRUCT(function))->prolang == ClanguageId)
        symbol =
            TextDatumGetCString(SysCacheGetAttrNotNull(PROCOID, function, Anum_pg_proc_prosrc));
    ReleaseSysCache(function);

    if (symbol == NULL || strncmp(symbol, SYMBOL_PREFIX, strlen(SYMBOL_PREFIX)) != 0)
        return NULL;
    return symbol + strlen(SYMBOL_PREFIX);
}

static const Signature *const signatures[] = {
    &similarity_signature, &cluster_signature,     &cluster_of_array_signature,
    &analogy_signature,    &commonality_signature,
};

const Signature *
signature_of_public_call(const Node *node)
{
    const char *symbol = our_symbol(node, FLOAT8OID);

    for (size_t i = 0; symbol != NULL && i < lengthof(signatures); i++)
        if (strcmp(symbol, signatures[i]->name) == 0)
            return signatures[i];
    return NULL;
}

const Signature *
signature_of_bound_call(const Node *node)
{
    const char *symbol = our_symbol(node, FLOAT8OID);

    for (size_t i = 0; symbol != NULL && i < lengthof(signatures); i++)
        if (strcmp(symbol, signatures[i]->bound_name + 1) == 0)
            return signatures[i];
    return NULL;
}

bool
signature_accepts(const Signature *signature, const FuncExpr *bound_call)
{
    int count = list_length(bound_call->args) - BOUND_FIRST_OPERAND;

    return !bound_call->funcvariadic && count >= signature->min_operands &&
           count <= signature->max_operands;
}

/*
 * Whether a cluster's only other operand may hold several values although VARIADIC was left out. A
 * driver sends a list as a string.
 */
static bool
may_be_list(const Node *operand, const ModelColumn *column)
{
    Oid type = exprType(operand);

    return !type_is_array_domain(column->type) &&
           (type_is_array_domain(type) ||
            (type == TEXTOID && (IsA(operand, Const) || IsA(operand, Param))));
}

static bool
holds_rows(Oid type)
{
    return OidIsValid(relation_of_row_type(type)) ||
           OidIsValid(relation_of_row_type(get_base_element_type(type)));
}

static ModelColumn *
operand_column(Statement *statement, Oid object, const char *name, Oid type)
{
    if (strcmp(name, WHOLE_ROW) != 0)
        return column_resolve(statement, object, name);

    ModelColumn *rows = row_column_resolve(statement, object);

    return holds_rows(type) ? rows : row_column_key(rows);
}

void
signature_find_readers(const Signature *signature, const FuncExpr *bound_call, Statement *statement,
                       const NullableDatum *arguments, ValueReader **readers)
{
    int count = list_length(bound_call->args) - BOUND_FIRST_OPERAND;
    Datum *names = NULL;
    int name_count = 0;

    if (!arguments[BOUND_OBJECT].isnull && !arguments[BOUND_COLUMN_NAMES].isnull)
    {
        ArrayType *array = DatumGetArrayTypeP(arguments[BOUND_COLUMN_NAMES].value);

        if (!array_contains_nulls(array))
            deconstruct_array_builtin(array, TEXTOID, &names, NULL, &name_count);
    }
    if (name_count != count)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("every value needs a model column"),
                errhint("The name given to using_model_column must not be NULL."));

    for (int i = 0; i < count; i++)
    {
        Node *operand = list_nth(bound_call->args, BOUND_FIRST_OPERAND + i);
        ModelColumn *column =
            operand_column(statement, DatumGetObjectId(arguments[BOUND_OBJECT].value),
                           TextDatumGetCString(names[i]), exprType(operand));
        bool is_list = signature->function == SCORE_CLUSTER && count == 2 && i == 1 &&
                       (signature->ends_in_array || may_be_list(operand, column));

        readers[i] = (is_list ? reader_for_mean : reader_for)(column, exprType(operand));
    }
}

Scorer *
signature_scorer(const FuncExpr *bound_call, int varying, Statement *statement,
                 const NullableDatum *arguments)
{
    const Signature *signature = signature_of_bound_call((const Node *) bound_call);
    int count = list_length(bound_call->args) - BOUND_FIRST_OPERAND;
    ValueReader *readers[FUNC_MAX_ARGS] = {0};
    bool is_fixed[FUNC_MAX_ARGS] = {0};

    signature_find_readers(signature, bound_call, statement, arguments, readers);
    for (int i = 0; i < count; i++)
        is_fixed[i] = i != varying;
    return scorer_create(signature->function, count, readers, is_fixed,
                         &arguments[BOUND_FIRST_OPERAND]);
}

bool
is_marker_call(const Node *node)
{
    const char *symbol = our_symbol(node, TEXTOID);

    return symbol != NULL && strcmp(symbol, "using_model_column") == 0;
}

void
report_no_column(const Signature *signature)
{
    static const char *const needs[] = {
        [SCORE_SIMILARITY] = "One of the two arguments",
        [SCORE_CLUSTER] = "The first argument",
        [SCORE_ANALOGY] = "One of the two sources, and one of the two targets,",
        [SCORE_COMMONALITY] = "The argument",
    };

    ereport(
        ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
        errmsg("%s has no column to go by", signature->name),
        errdetail(
            "%s must be a plain column of a table or view that has a model, or a row of its type.",
            needs[signature->function]),
        errhint("Name the column with using_model_column(value, column), or call sqldi.%s, "
                "which takes the table and the column by name.",
                signature->bound_name + 1));
}

#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "functions/signatures.h"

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
 * The name of the called C function, less our prefix, or NULL. Going by the symbol finds every
 * overload, in whichever schema the extension is.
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

const Signature *
signature_of_public_call(const Node *node)
{
    static const Signature *const candidates[] = {&similarity_signature, &cluster_signature,
                                                  &analogy_signature, &commonality_signature};
    const char *symbol = our_symbol(node, FLOAT8OID);

    for (size_t i = 0; symbol != NULL && i < lengthof(candidates); i++)
        if (strcmp(symbol, candidates[i]->name) == 0)
            return candidates[i];
    return NULL;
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

    ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
            errmsg("%s has no column to go by", signature->name),
            errdetail("%s must be a plain column of a table or view that has a model.",
                      needs[signature->function]),
            errhint("Name the column with using_model_column(value, column), or call sqldi.%s, "
                    "which takes the table and the column by name.",
                    signature->bound_name + 1));
}

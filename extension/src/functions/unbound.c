/* The bodies of the public functions. They run only where the planner could not bind a call. */
#include "postgres.h"

#include "fmgr.h"

#include "functions/signatures.h"

#define UNBOUND_FUNCTION(symbol, signature)                                                        \
    PG_FUNCTION_INFO_V1(symbol);                                                                   \
    Datum symbol(PG_FUNCTION_ARGS)                                                                 \
    {                                                                                              \
        report_no_column(&signature);                                                              \
    }

UNBOUND_FUNCTION(sqldi_ai_similarity, similarity_signature)
UNBOUND_FUNCTION(sqldi_ai_semantic_cluster, cluster_signature)
UNBOUND_FUNCTION(sqldi_ai_analogy, analogy_signature)
UNBOUND_FUNCTION(sqldi_ai_commonality, commonality_signature)

PG_FUNCTION_INFO_V1(sqldi_using_model_column);

Datum
sqldi_using_model_column(PG_FUNCTION_ARGS)
{
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("using_model_column must be a direct argument of a scoring function"),
            errhint("Write it as in ai_similarity(id, using_model_column('x', other_column))."));
}

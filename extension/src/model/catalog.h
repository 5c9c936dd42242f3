/* Reads the SQL catalog and finds its functions. */
#ifndef SQLDI_CATALOG_H
#define SQLDI_CATALOG_H

#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"
#include "utils/uuid.h"

/* The function of this name in the schema sqldi. Its name must not be overloaded. */
extern Oid catalog_function(const char *name);

/* Calls such a function, with up to five arguments. Unlike FunctionCall, it allows NULL. */
extern NullableDatum catalog_call(FmgrInfo *function, int count, const NullableDatum *arguments);

/* The type sqldi.value_list, which is laid out as text[]. */
extern Oid catalog_value_list_type(void);

/* The table that changes whenever a model is deployed or dropped. Bound plans depend on it. */
extern Oid catalog_objects_table(void);

/*
 * This reads the latest committed state and not the statement's snapshot, as PostgreSQL does for
 * everything else that shapes a plan.
 */
extern bool catalog_has_model(Oid relation);

/* False if there is none. Without a snapshot, this too reads the latest state. */
extern bool catalog_find_deployed_model(Oid relation, Snapshot snapshot, pg_uuid_t *model_id);

typedef struct Vocabulary
{
    Oid type;
    int64 tokens;
} Vocabulary;

/*
 * This also reads the latest state. It returns false unless the column is in the deployed
 * model, and each of its values is a token.
 */
extern bool catalog_find_vocabulary(Oid relation, const char *column_name, Vocabulary *vocabulary);

/* The names of the deployed model's composite key, in order and as of now. NIL if it has none. */
extern List *catalog_key_parts(Oid relation);

/* The command that would train this relation. */
extern char *catalog_train_hint(Oid relation);

#endif

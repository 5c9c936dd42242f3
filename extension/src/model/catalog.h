/* Reads the SQL catalog and finds its functions. */
#ifndef SQLDI_CATALOG_H
#define SQLDI_CATALOG_H

/* The function of this name in the schema sqldi. Its name must not be overloaded. */
extern Oid catalog_function(const char *name);

/* The table that changes whenever a model is deployed or dropped. Bound plans depend on it. */
extern Oid catalog_objects_table(void);

/*
 * This reads the latest committed state and not the statement's snapshot, as PostgreSQL does for
 * everything else that shapes a plan.
 */
extern bool catalog_has_model(Oid relation);

/* Whether each value of such a column is a token of its own, unlike a number or a phrase. */
static inline bool
kind_has_own_tokens(const char *kind)
{
    return strcmp(kind, "key") == 0 || strcmp(kind, "categorical") == 0;
}

typedef struct Vocabulary
{
    Oid type;
    int64 tokens;
} Vocabulary;

/*
 * This also reads the latest state. It returns false unless the column is a key or categorical
 * column of the deployed model.
 */
extern bool catalog_find_vocabulary(Oid relation, const char *column_name, Vocabulary *vocabulary);

/* The command that would train this relation. */
extern char *catalog_train_hint(Oid relation);

#endif

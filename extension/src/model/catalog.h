/* The way from C to the SQL catalog. */
#ifndef SQLDI_CATALOG_H
#define SQLDI_CATALOG_H

/* The function of this name in the schema sqldi. Its name must not be overloaded. */
extern Oid catalog_function(const char *name);

/* The table that changes whenever a model is deployed or dropped. Bound plans depend on it. */
extern Oid catalog_objects_table(void);

/* As of now, not of the statement's snapshot: like a table's definition, this shapes the plan. */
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

/* Also as of now. False unless the column is a key or categorical one of the deployed model. */
extern bool catalog_find_vocabulary(Oid relation, const char *column_name, Vocabulary *vocabulary);

/* The command that would train this relation. */
extern char *catalog_train_hint(Oid relation);

#endif

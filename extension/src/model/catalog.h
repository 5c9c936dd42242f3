/* The way from C to the SQL catalog. */
#ifndef SQLDI_CATALOG_H
#define SQLDI_CATALOG_H

/* The function of this name in the schema sqldi. Its name must not be overloaded. */
extern Oid catalog_function(const char *name);

/* The table that changes whenever a model is deployed or dropped. Bound plans depend on it. */
extern Oid catalog_objects_table(void);

/* As of now, not of the statement's snapshot: like a table's definition, this shapes the plan. */
extern bool catalog_has_model(Oid relation);

/* The command that would train this relation. */
extern char *catalog_train_hint(Oid relation);

#endif

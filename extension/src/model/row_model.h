/*
 * All the columns of a model that a row is read with.
 *
 * A trigger runs a statement for each row, and resolving every column would cost far more than the
 * insert. So a session keeps its row models for as long as their epoch lasts.
 */
#ifndef SQLDI_ROW_MODEL_H
#define SQLDI_ROW_MODEL_H

#include "model/column.h"
#include "model/epoch.h"

typedef struct RowModel
{
    MemoryContext memory; /* of all that is below */

    /* The columns belong to this, so their memos last as long as the model and share a work_mem. */
    Statement keeper;

    ModelColumn *whole; /* stands for the rows: it has their centroid, and no tokens */
    int column_count;
    ModelColumn **columns; /* all but the key */

    /* These are made on first use, by row_cells.c and row_vector.c. */
    List *layouts;
    struct WorkingColumn *working;

    uint64 rows_begun; /* by row_cells.c */

    /* These are made by prediction/. */
    List *predictors;
    struct CountMemory *count_memory;

    /* The rest is for row_model.c. */
    dlist_node link;
    Epoch epoch;
    int users;
    char *key_name;
    HeapTupleHeader key_entry;
} RowModel;

/*
 * Returns a column that stands for the object's rows in this statement. Its row_model is valid
 * until the statement starts afresh. It raises as column_resolve does, and for a model of release
 * 0.1.0.
 */
extern ModelColumn *row_column_resolve(Statement *statement, Oid object);

/* The key of such a column's model. It raises if there is none. */
extern ModelColumn *row_column_key(const ModelColumn *rows);

/* The table or view whose rows have this type, or a domain's base type. InvalidOid if none. */
extern Oid relation_of_row_type(Oid type);

#endif

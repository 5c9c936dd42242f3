/* One column of the model version that a statement sees. */
#ifndef SQLDI_COLUMN_H
#define SQLDI_COLUMN_H

#include "access/htup.h"
#include "utils/uuid.h"

#include "model/bytes.h"
#include "model/statement.h"

#define WEEK_HOURS 168

typedef struct Buckets
{
    int count;
    Bytes *tokens;
    double *cuts; /* count - 1 of them, ascending */
    int null_position_count;
    double *null_positions;
    NullableDatum origin;

    /* These are described in sql/steps/0.2.0/numbers.sql. */
    NullableDatum day_start;
    int near_bound_count;
    double *near_bounds;
    int week_token_count; /* a multiple of WEEK_HOURS, and at most twice that */
    Bytes *week_tokens;
} Buckets;

typedef struct Phrases
{
    FmgrInfo split; /* sqldi._words */
    int null_count;
    Bytes *nulls;
} Phrases;

/* Stored tokens whose enum labels have been renamed. See sql/catalog/labels.sql. */
typedef struct Relabeling
{
    int count;
    Bytes *old_tokens;
    Bytes *new_tokens;
} Relabeling;

/* What a row's vector takes from a column and its model. See sql/steps/0.2.0/rows.sql. */
typedef struct RowFields
{
    float constant;
    float *centroid; /* a unit vector, or NULL if no row was trained */
    float novelty;
    double fill_share;
    int null_label_count;
    Bytes *null_labels;
} RowFields;

struct ModelColumn;
struct Words;

/* All that the library knows about a kind of column. sql/catalog/cells.sql is its definition. */
typedef struct ColumnKind
{
    const char *name;
    bool has_labels; /* each value is a token of its own, so an index finds a token's rows */

    /* Reads the kind's own fields of the catalog entry. */
    void (*read_fields)(struct ModelColumn *column, HeapTupleHeader row);

    /* Splits a value into several tokens, whose vectors are summed by weight. NULL if it has one.
     */
    struct Words (*split)(struct ModelColumn *column, Bytes value);
} ColumnKind;

/* NULL for a name that is no kind. */
extern const ColumnKind *column_kind_named(const char *name);

typedef struct ModelColumn
{
    Statement *statement;
    Oid object;
    char *name;

    pg_uuid_t model_id;
    Oid vector_table;
    int dimensions;
    int16 id;
    const ColumnKind *kind;
    Oid type;
    int32 token_version;
    int64 token_count;
    int64 source_rows;
    float *centroid;             /* a unit vector, or NULL if the column has no tokens */
    Buckets *buckets;            /* NULL unless the column is numeric */
    Phrases *phrases;            /* NULL unless it is text or a set */
    struct LabelSet *label_set;  /* NULL unless it is a set */
    struct Spellings *spellings; /* NULL unless it holds different tokens equal */
    Relabeling relabeling;
    struct CompositeKey *composite; /* NULL unless it is a key of several columns */

    RowFields *in_rows;         /* NULL outside a row model */
    struct RowModel *row_model; /* NULL unless the column stands for whole rows */
    bool reads_working;         /* its vectors are the working ones, with a last coordinate of 0 */

    bool has_shown_rows; /* the vector table is known to have rows for this column */

    /* The column's copy in shared memory, and what cache.c needs to decide on loading it. */
    const struct Resident *resident;
    int64 lookups;
    bool cannot_be_cached;
} ModelColumn;

/* Raises if there is no such column, or if the current role may not use it. */
extern ModelColumn *column_resolve(Statement *statement, Oid object, const char *name);

/* In place of a column's name, this stands for whole rows, and for their key. */
#define WHOLE_ROW ""

/* The steps of column_resolve. The first returns NULL unless the statement has the column. */
extern ModelColumn *column_known(const Statement *statement, Oid object, const char *name);
extern ModelColumn *column_from_entry(Statement *statement, Oid object, const char *name,
                                      HeapTupleHeader entry);

/* Sets column->in_rows. */
extern void column_read_row_fields(ModelColumn *column, HeapTupleHeader entry);

/* What a stored token is called now. */
extern Bytes column_label_of(const ModelColumn *column, Bytes token);

/*
 * The reverse. A new label that has taken a stored token's name is marked with a final zero byte,
 * which no stored token has, so it is a value that the model has never seen.
 */
extern Bytes column_token_of(const ModelColumn *column, Bytes label);

static inline Bytes
token_unmarked(Bytes token)
{
    token.length -= token.length > 0 && token.data[token.length - 1] == '\0';
    return token;
}

/* The empty string stands for all blank ones: see sqldi._null_blanks. */
extern bool column_is_null_value(const ModelColumn *column, Bytes token, Bytes null_value);

/* It needs in_rows. Other kinds drop their null values themselves. A label's is merely not in the
 * model. */
extern bool column_is_null_label(const ModelColumn *column, Bytes token);

/*
 * Raises the error for a damaged model. A model's owner can write anything into the catalog and the
 * vector table, so all that is read from them must be checked.
 */
extern void column_report_damage(const ModelColumn *column, const char *detail)
    __attribute__((noreturn));

#endif

/* How one column is predicted, as the part `predictors` says. See store/model_file.py. */
#ifndef SQLDI_DEFINITION_H
#define SQLDI_DEFINITION_H

#include "utils/jsonb.h"

#include "model/row_model.h"

#define FOLDS 8
#define LEVELS 3
#define MAX_TERMS_IN_SOURCE 3

/* A source's codes fit in this many bits. */
#define CODE_BITS 39

/* With more outcomes than this, a code votes only for its commonest ones. */
#define MOST_VOTES 256

/* The outcome "a label that no other row has". */
#define NEW_LABEL 0

typedef struct Numbers
{
    int count;
    double *values;
} Numbers;

/* One way to see a column: its tokens, or its positions between cuts. */
typedef struct Term
{
    int column; /* its place in the row model */
    int64 size;
    Numbers cuts;
    double period; /* 0 if there is none */
} Term;

typedef struct Source
{
    int term_count;
    int terms[MAX_TERMS_IN_SOURCE];
    int64 size;
    double weights[FOLDS][LEVELS];
} Source;

typedef struct Slope
{
    int column;
    double low, high, centre;
    double *factors;
} Slope;

/* Each plain array of doubles here has a value for each fold. */
typedef struct Definition
{
    ModelColumn *target;
    int target_place;
    double rows;
    int32 size; /* the outcomes are below this */
    int term_count, source_count;
    Term *terms;
    Source *sources;
    double *share_weights;

    /* For labels. */
    double new_rows, total_share;
    int32 commonest;
    double *new_weights;

    /* For numbers. The buckets count from 1, and these arrays from 0. */
    Numbers cuts, bucket_rows, centres;
    double *estimate_weights, *intercepts;
    int slope_count;
    Slope *slopes;
    double spread, blend;
} Definition;

/* Checks all that sizes and subscripts rest on. The result is in the current memory context. */
extern Definition *definition_read(const RowModel *model, int16 column_id, Jsonb *stored);

#endif

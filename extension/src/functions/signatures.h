/*
 * The SQL functions that score. A public one, such as ai_similarity(a, b), is never run: the
 * planner replaces it with its bound form, sqldi._similarity(object, column_names, a, b).
 */
#ifndef SQLDI_SIGNATURES_H
#define SQLDI_SIGNATURES_H

#include "nodes/primnodes.h"

#include "functions/scorer.h"

/* The arguments of a bound function. */
enum
{
    BOUND_OBJECT,
    BOUND_COLUMN_NAMES,
    BOUND_FIRST_OPERAND,
};

typedef struct Signature
{
    const char *name;
    const char *bound_name;
    ScoreFunction function;
    int min_operands;
    int max_operands;
    bool ends_in_array; /* the last operand is an array of any number of values */
} Signature;

extern const Signature similarity_signature;
extern const Signature cluster_signature;
extern const Signature cluster_of_array_signature;
extern const Signature analogy_signature;
extern const Signature commonality_signature;

/* NULL unless the node calls a public scoring function. */
extern const Signature *signature_of_public_call(const Node *node);

/* NULL unless the node calls a bound one. */
extern const Signature *signature_of_bound_call(const Node *node);

/* Checks the number of operands, since anyone can call a bound function with any arguments. */
extern bool signature_accepts(const Signature *signature, const FuncExpr *bound_call);

/* Resolves the columns that the arguments name, and writes one reader per operand. */
extern void signature_find_readers(const Signature *signature, const FuncExpr *bound_call,
                                   Statement *statement, const NullableDatum *arguments,
                                   ValueReader **readers);

/* A scorer for the call with every operand but one fixed to its argument. */
extern Scorer *signature_scorer(const FuncExpr *bound_call, int varying, Statement *statement,
                                const NullableDatum *arguments);

/* Whether the node calls using_model_column. */
extern bool is_marker_call(const Node *node);

extern void report_no_column(const Signature *signature) __attribute__((noreturn));

#endif

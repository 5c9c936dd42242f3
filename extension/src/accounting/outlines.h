/*
 * The outlines of recent plans, in shared memory, by their identities. The history copies them, so
 * that it can show a plan later without planning anyone's statement again.
 */
#ifndef SQLDI_OUTLINES_H
#define SQLDI_OUTLINES_H

#include "port/atomics.h"
#include "storage/spin.h"

#define OUTLINE_SHELVES 1024
#define OUTLINES_PER_SHELF 4
#define STEPS_PER_OUTLINE 30

/* One node of a plan. It holds no constant of the statement. */
typedef struct PlanStep
{
    uint16 tag;
    uint8 depth;
    uint8 strategy; /* of an aggregate */
    Oid relation;   /* the table or index that it scans, if any */
} PlanStep;

typedef struct Outline
{
    int step_count; /* of the whole plan, which may have more than are kept */
    PlanStep steps[STEPS_PER_OUTLINE];
} Outline;

typedef struct OutlineShelf
{
    pg_atomic_uint64 identities[OUTLINES_PER_SHELF];
    slock_t lock;
    uint8 oldest;
    Outline outlines[OUTLINES_PER_SHELF];
} OutlineShelf;

extern void outlines_initialize(OutlineShelf *shelves);

/* Takes no lock. */
extern bool outline_is_kept(OutlineShelf *shelves, int64 identity);

/* Takes the place of the shelf's oldest. */
extern void outline_keep(OutlineShelf *shelves, int64 identity, const Outline *outline);

extern bool outline_look_up(OutlineShelf *shelves, int64 identity, Outline *copy);

/* As EXPLAIN names it. */
extern const char *plan_step_name(PlanStep step);

#endif

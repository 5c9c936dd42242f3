/*
 * A scoring function is given one value at a time, and finding a value in a large column waits for
 * memory longer than the rest of the query takes. If the values come from a sequential scan, those
 * of the whole page can be seen, and looked up together, so that they wait only once.
 */
#ifndef SQLDI_LOOK_AHEAD_H
#define SQLDI_LOOK_AHEAD_H

#include "access/heapam.h"
#include "nodes/execnodes.h"

#include "model/reader.h"
#include "model/resident.h"

/* It begins as zeros. */
typedef struct LookAhead
{
    ScanState *scan; /* NULL while the values' origin is not known */
    AttrNumber column;
    bool is_by_value;
    int calls_until_search;

    /* For each line of the page, the slot of its row's value or NOT_SEEN, and the cell's mark. */
    BlockNumber page;
    int lines;
    Slot slots[MaxHeapTuplesPerPage];
    Datum marks[MaxHeapTuplesPerPage];
} LookAhead;

#define NOT_SEEN (-2)

extern void look_ahead_hook_install(void);

/* Starts fetching the page's visible rows. They lie backwards, so the hardware is too late. */
extern void fetch_page(HeapScanDesc scan);

/* Looks up the values on the page that this one came from, if there is such a page. */
extern void look_ahead(LookAhead *ahead, const ValueReader *reader, Datum value);

static inline bool
look_ahead_is_due(LookAhead *ahead)
{
    if (ahead->scan == NULL)
        return --ahead->calls_until_search < 0;
    return ((HeapScanDesc) ahead->scan->ss_currentScanDesc)->rs_cblock != ahead->page;
}

/* Tells a cell from any other value: by its value, or else by its place in the row. */
static inline Datum
mark_of(const LookAhead *ahead, const HeapTupleData *row, Datum cell)
{
    return ahead->is_by_value ? cell : cell - PointerGetDatum(row->t_data);
}

/*
 * The value's slot, if it is the cell of the scan's present row, and else NOT_SEEN. A row that the
 * scan's snapshot sees keeps its line and its cells. INSERT changes the plan's slot, not this.
 */
static inline Slot
slot_seen_ahead(const LookAhead *ahead, Datum value)
{
    const HeapTupleData *row = &((HeapScanDesc) ahead->scan->ss_currentScanDesc)->rs_ctup;
    int line = ItemPointerGetOffsetNumberNoCheck(&row->t_self) - FirstOffsetNumber;

    if (ItemPointerGetBlockNumberNoCheck(&row->t_self) != ahead->page || line < 0 ||
        line >= ahead->lines || mark_of(ahead, row, value) != ahead->marks[line])
        return NOT_SEEN;
    return ahead->slots[line];
}

#endif

#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "recommendation/recommender.h"

typedef struct Search
{
    const Recommender *recommender;
    Bytes token;
    MemoryContext memory;
    Integers found;
} Search;

static Oid
owner_of(Oid table)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));

    if (!HeapTupleIsValid(row))
        return InvalidOid;

    Form_pg_class form = (Form_pg_class) GETSTRUCT(row);
    Oid owner = form->relkind == RELKIND_RELATION ? form->relowner : InvalidOid;

    ReleaseSysCache(row);
    return owner;
}

/* As sqldi._trusted_part. Anyone can take a free name, so the owner must be that of the vectors. */
static Oid
trusted_part(const ModelColumn *column, const char *suffix)
{
    char *vectors = get_rel_name(column->vector_table);

    if (vectors == NULL)
        return InvalidOid;

    Oid table = get_relname_relid(psprintf("%s%s", vectors, suffix),
                                  get_rel_namespace(column->vector_table));
    Oid owner = owner_of(table);

    return OidIsValid(owner) && owner == owner_of(column->vector_table) ? table : InvalidOid;
}

/* Partners come in ascending order, so the first of equals stays. */
static bool
keep_best_partner(const Datum *row, void *argument)
{
    Recommender *recommender = argument;

    if (recommender->partner == ANY_PARTNER ||
        DatumGetInt32(row[ITEMS_HOLDERS]) > recommender->most_holders)
    {
        recommender->partner = DatumGetInt16(row[ITEMS_PARTNER]);
        recommender->most_holders = DatumGetInt32(row[ITEMS_HOLDERS]);
    }
    return true;
}

bool
recommender_find(const ModelColumn *offered, int16 partner, Recommender *found)
{
    *found = (Recommender){.offered = offered,
                           .items = trusted_part(offered, "_items"),
                           .holdings = trusted_part(offered, "_holdings"),
                           .neighbors = trusted_part(offered, "_neighbors")};
    if (!OidIsValid(found->items) || !OidIsValid(found->holdings) || !OidIsValid(found->neighbors))
        return false;
    part_scan(offered, found->items, ITEMS_BY_CODE, partner == ANY_PARTNER ? 2 : 3,
              (int64[]){offered->id, 1, partner}, keep_best_partner, found);
    return found->partner != ANY_PARTNER;
}

Integers
recommender_integers(const Recommender *recommender, Datum datum)
{
    ArrayType *array = DatumGetArrayTypeP(datum);

    if (ARR_NDIM(array) > 1 || array_contains_nulls(array) || ARR_ELEMTYPE(array) != INT4OID)
        column_report_damage(recommender->offered, "Its recommender has a malformed array.");
    return (Integers){ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)),
                      (int32 *) ARR_DATA_PTR(array)};
}

static int64
hash_of(Bytes token)
{
    return (int64) hash_bytes_extended((const uint8 *) token.data, token.length, 0);
}

static bool
copy_holdings(const Datum *row, void *argument)
{
    Search *search = argument;

    if (DatumGetInt16(row[HOLDINGS_PARTNER]) != search->recommender->offered->id ||
        !bytes_equal(bytes_of_varlena(row[HOLDINGS_TOKEN]), search->token))
        return true;

    Integers codes = recommender_integers(search->recommender, row[HOLDINGS_CODES]);
    Size size = codes.count * sizeof(int32);

    search->found.count = codes.count;
    search->found.values = memcpy(MemoryContextAlloc(search->memory, size), codes.values, size);
    return false;
}

Integers
recommender_holdings(const Recommender *recommender, Bytes holder)
{
    Search search = {.recommender = recommender, .token = holder, .memory = CurrentMemoryContext};

    if (holder.data != NULL)
        part_scan(recommender->offered, recommender->holdings, HOLDINGS_BY_TOKEN, 2,
                  (int64[]){recommender->partner, hash_of(holder)}, copy_holdings, &search);
    return search.found;
}

static bool
append_code(const Datum *row, void *argument)
{
    Search *search = argument;

    if (DatumGetInt16(row[ITEMS_PARTNER]) != search->recommender->partner ||
        !bytes_equal(bytes_of_varlena(row[ITEMS_TOKEN]), search->token))
        return true;
    search->found.values[search->found.count++] = DatumGetInt32(row[ITEMS_CODE]);
    return false;
}

static int
compare_codes(const void *a, const void *b)
{
    return (*(const int32 *) a > *(const int32 *) b) - (*(const int32 *) a < *(const int32 *) b);
}

Integers
recommender_codes(const Recommender *recommender, const Bytes *tokens, int count)
{
    const ModelColumn *offered = recommender->offered;
    Search search = {.recommender = recommender, .found.values = palloc_array(int32, count)};
    PartScan *scan = part_scan_begin(offered, recommender->items, ITEMS_BY_TOKEN, 2);

    for (int i = 0; i < count; i++)
    {
        CHECK_FOR_INTERRUPTS();
        search.token = tokens[i];
        part_scan_visit(scan, (int64[]){offered->id, hash_of(tokens[i])}, append_code, &search);
    }
    part_scan_end(scan);
    qsort(search.found.values, search.found.count, sizeof(int32), compare_codes);
    search.found.count =
        qunique(search.found.values, search.found.count, sizeof(int32), compare_codes);
    return search.found;
}

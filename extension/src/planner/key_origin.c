#include "postgres.h"

#include "lib/stringinfo.h"

#include "model/catalog.h"
#include "planner/key_origin.h"

Origin
origin_of_key(const Origin *fields, int count)
{
    const Origin none = {.kind = ORIGIN_NONE};
    StringInfoData name;

    if (count < 2)
        return none;
    for (int i = 0; i < count; i++)
        if (fields[i].kind == ORIGIN_CYCLE)
            return fields[i];
        else if (fields[i].kind != fields[0].kind || fields[i].relation != fields[0].relation)
            return none;
    if (fields[0].kind != ORIGIN_MODEL)
        return fields[0].kind == ORIGIN_NO_MODEL ? fields[0] : none;

    List *parts = catalog_key_parts(fields[0].relation);

    if (list_length(parts) != count)
        return none;
    initStringInfo(&name);
    for (int i = 0; i < count; i++)
    {
        if (fields[i].column == NULL || strcmp(fields[i].column, list_nth(parts, i)) != 0)
            return none;
        appendStringInfo(&name, "%s%s", i == 0 ? "(" : ", ", fields[i].column);
    }
    appendStringInfoChar(&name, ')');
    return (Origin){.kind = ORIGIN_MODEL, .relation = fields[0].relation, .column = name.data};
}

/* Recognizes a row of columns, such as (tenant, order_no), as a model's composite key. */
#ifndef SQLDI_KEY_ORIGIN_H
#define SQLDI_KEY_ORIGIN_H

#include "planner/origin.h"

/* From the origins of the row's fields. Any row but the key, in its order, is a plain value. */
extern Origin origin_of_key(const Origin *fields, int count);

#endif

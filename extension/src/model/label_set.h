/* Splits a value of a set column into its labels. sql/catalog/sets.sql defines the result. */
#ifndef SQLDI_LABEL_SET_H
#define SQLDI_LABEL_SET_H

#include "model/phrase.h"

/* Call this once the column has its phrases. */
extern struct LabelSet *label_set_create(const ModelColumn *column);

/* The value is an array's text, or else one label. */
extern Words label_set_labels(ModelColumn *column, Bytes value);

#endif

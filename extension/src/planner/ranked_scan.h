/* The executor's side of the ranked scan; see ranking.h. */
#ifndef SQLDI_RANKED_SCAN_H
#define SQLDI_RANKED_SCAN_H

#include "nodes/extensible.h"

#define RANKED_SCAN_NAME "Ranked Scan"

extern const CustomScanMethods ranked_scan_methods;

#endif

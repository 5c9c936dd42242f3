/* The sqldi.* settings. */
#ifndef SQLDI_SETTINGS_H
#define SQLDI_SETTINGS_H

#include "kernels/kernels.h"

extern void settings_define(void);

/* The kernel that sqldi.kernel selects. */
extern const Kernel *settings_kernel(void);

/* sqldi.cache_size */
extern int64 settings_cache_bytes(void);

/* sqldi.enable_ranked_scan */
extern bool settings_allow_ranked_scan(void);

/* sqldi.track_accounting. It is a plain variable because every statement reads it several times. */
extern bool settings_track_accounting;

#endif

/* Offers the planner the ranked scan. */
#ifndef SQLDI_RANKED_PATH_H
#define SQLDI_RANKED_PATH_H

extern void ranked_path_hooks_install(void);

#endif

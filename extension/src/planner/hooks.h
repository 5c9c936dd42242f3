#ifndef SQLDI_HOOKS_H
#define SQLDI_HOOKS_H

extern void planner_hooks_install(void);

#endif

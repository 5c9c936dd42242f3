#ifndef SQLDI_ACCOUNTING_HOOKS_H
#define SQLDI_ACCOUNTING_HOOKS_H

/* Does nothing unless the library is being preloaded. */
extern void accounting_hooks_install(void);

#endif

/*
 * Types a driver's untyped parameters as text. The overloads do that nearly everywhere, but not
 * in a cluster that mixes them with numbers.
 */
#ifndef SQLDI_PARAMETERS_H
#define SQLDI_PARAMETERS_H

extern void parameter_hook_install(void);

#endif

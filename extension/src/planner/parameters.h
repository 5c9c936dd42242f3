/*
 * Gives the type text to parameters that a driver sends without a type. The functions' text
 * overloads usually do that, but none fits an ai_semantic_cluster call that also has numbers.
 */
#ifndef SQLDI_PARAMETERS_H
#define SQLDI_PARAMETERS_H

extern void parameter_hook_install(void);

#endif

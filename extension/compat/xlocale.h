/*
 * conda-forge builds PostgreSQL against an old glibc, so its c.h includes <xlocale.h>, which
 * glibc 2.26 folded into <locale.h>. This directory is searched last: a real header wins.
 */
#include <locale.h>

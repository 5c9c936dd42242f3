/* Keeps the library from reading a catalog of another release. */
#ifndef SQLDI_VERSION_H
#define SQLDI_VERSION_H

/* The value of sqldi.schema_version() that this library is written for. */
#define SCHEMA_VERSION 2

/* Publishes it as the setting sqldi.library_version, for the checks that SQL makes. */
extern void version_define(void);

/*
 * Raises an error unless this database's SQL is of that version. An upgrade may commit while we
 * wait for a lock, so call this after locking what is about to be read.
 */
extern void version_require_match(void);

#endif

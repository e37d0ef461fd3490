/* The tables of a store, and their format. docs/postgres.md describes them. */
#pragma once

#include "journal/postgres/handle/handle.h"

enum { PG_FORMAT = 1 };
enum { PG_NOBODY = 1 }; /* an owner that has never lived */

/* Creates or migrates the schema if need be. */
bool pg_schema_open(pg_store *s, const store_options *options, problem *p);
bool pg_check_format(pg_link *link, uint64_t format);

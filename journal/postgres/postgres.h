/* The store in a schema of a PostgreSQL database, for workers on many machines. See docs/postgres.md. */
#pragma once

#include "journal/store.h"

store *postgres_open(const char *location, const store_options *options, problem *p);

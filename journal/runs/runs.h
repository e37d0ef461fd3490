/* The store's rules, written once over ordered tables. With journal/kv they make the LMDB and in-memory
 * back ends. docs/store.md describes what they keep in each table. */
#pragma once

#include "journal/kv/kv.h"

/* Takes over the handle, even on failure. A NULL handle gives NULL, and leaves the problem as it is. */
store *runs_open(kv *handle, problem *p);

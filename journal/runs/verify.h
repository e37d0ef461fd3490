/* The check of a whole store. */
#pragma once

#include "journal/kv/kv.h"

/* As store_verify. */
store_result verify_tables(kv *tables, store_check *check, problem *p);

/* Judges from a batch's operations how much it will write. */
#pragma once

#include "journal/kv/kv.h"

kv_load load_of(store_op *const *ops, size_t count);

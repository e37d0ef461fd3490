/* What can be told from a store's location without opening it. store.h declares the rest. */
#pragma once

#include <stdbool.h>

bool location_is_postgres(const char *location);

/* The seven types of JSON Schema. Bytes and failures are of none. */
#pragma once

#include "engine/value/value.h"

/* "a string" for the string "string"; NULL if `name` names no type. */
const char *schema_type_phrase(val name);
/* `types` is a checked name or list of names; NULL allows anything. */
bool schema_type_allows(val types, val v);
bool schema_is_integer(val v); /* 1.0 and 1e30 are */

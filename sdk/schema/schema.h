/* JSON Schema, draft 2020-12, for tool arguments and typed answers. Safe on any thread and on a scope's
 * stack. A keyword that is not supported is refused by name, never skipped. */
#pragma once

#include "engine/value/value.h"

/* NULL if `schema` can be used; else a failure with the code "invalid", whose data is the path of the bad
 * member as a list of keys and indexes. */
val schema_check(arena *a, val schema);

/* NULL if `v` fits a schema that schema_check accepted; else a failure with the code "invalid", whose
 * message names the places and what is wrong there, so that a model can repair it. */
val schema_validate(arena *a, val schema, val v);

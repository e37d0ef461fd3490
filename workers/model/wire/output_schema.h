/* Fits the JSON Schema of a typed answer to what providers can enforce. The answer is always validated
 * against the original afterwards, so a provider's schema may be looser, but must leave a valid answer
 * possible. Results are in `a` and share members with the schema. */
#pragma once

#include "engine/value/value.h"

/* The same schema, with `items: {}` in each array that has none. OpenAI refuses a whole request for one such
 * array among its tools' parameters, and skills and MCP servers often have them. */
val output_schema_with_items(arena *a, val schema);

/* Providers want an object at the root, so any other schema is asked for as {"value": ...}. */
bool output_schema_needs_wrapping(val schema);
val output_schema_wrap(arena *a, val schema);
/* The JSON text of what was wrapped; or `answer` itself, if the model did not wrap it. */
val output_schema_unwrap(arena *a, val answer);

/* Both close every object to other members, and return NULL if the provider cannot enforce the schema. */
val output_schema_for_openai(arena *a, val schema);    /* for strict mode */
val output_schema_for_anthropic(arena *a, val schema); /* bounds and the like move into descriptions */

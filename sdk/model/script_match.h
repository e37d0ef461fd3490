/* One rule of the script provider, held against a conversation: whether its conditions hold, and what its
 * placeholders stand for. Failures are those of fields.h. */
#pragma once

#include "sdk/model/fields.h"

typedef struct {
    void *code, *groups; /* PCRE2's; NULL if the rule has no such pattern */
    slice subject;
    bool matched;
} script_pattern;

typedef struct {
    val messages; /* borrowed */
    slice user_text, result_text;
    script_pattern user, result;
    bool holds; /* all conditions but "attempt" */
} script_match;

/* NULL, or a failure. With no `messages`, nothing matches and every placeholder is empty. Close it either
 * way. */
val script_match_open(script_match *m, const field_place *at, val rule, val messages);
void script_match_close(script_match *m);

/* `v` with the placeholders in all its strings filled in. NULL gives NULL. */
val script_fill(const script_match *m, const field_place *at, val v);

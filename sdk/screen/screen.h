/* Model-free checks on text. A screen is immutable once made, and any thread or scope may use it. Every check
 * sees through zero-width and full-width characters, and takes time linear in the text. */
#pragma once

#include "engine/value/value.h"
#include "journal/base/problem.h"

typedef struct screen screen;

/* `checks` is a list, in which each has a "name" and a "kind":
 *   credentials  known forms of keys, tokens and private keys, and the "literals"?: the secrets' values
 *   identity     SSNs, and "literals"?
 *   internal     "literals"?, which match in any letter case, and long enough stretches of "prose"?
 *   literals     just its "literals"
 *   pattern      its "pattern", a PCRE2 expression
 * It copies what it needs. NULL, with the problem set, for a bad pattern or if out of memory. */
screen *screen_new(val checks, problem *p);
void screen_free(screen *s);

/* Runs the check at `index`. NULL if the text is clean; {"reason", "matches": [text as it stands]} if it is
 * not, where the reason never quotes the text; a failure if the check could not be finished. */
val screen_run(const screen *s, size_t index, arena *a, slice text);
/* `v` with whatever any check matches in its strings, keys, bytes and failures replaced by a mark that names
 * the check. A string on which a check fails is replaced whole. It shares members with `v`. */
val screen_mask(const screen *s, arena *a, val v);
/* "secret", "personal", "internal" or "public": the first of these that the text gives cause for. Beyond what
 * the checks match, e-mail addresses, phone numbers and card numbers are personal. NULL if out of memory. */
const char *screen_label(const screen *s, slice text);

/* A gate lets streamed text through once no check could still match it, however the pieces fall. */
typedef struct gate gate;

gate *gate_new(const screen *s); /* borrows `s`; NULL if out of memory */
/* Appends to `out` what is now safe, in whole characters; with `last`, all the rest. False from the moment
 * that a check has matched or failed, and nothing more comes out. */
bool gate_add(gate *g, slice text, bool last, buf *out);
void gate_free(gate *g);

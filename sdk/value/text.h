/* Text that people write and read: durations, money, and words for messages. Nothing here depends on the
 * locale. A returned pointer is one of the arguments' own, or lives in the given arena. */
#pragma once

#include "engine/value/value.h"

/* 90s, 1h30m, 1.5h, 250ms, "2 days", "1 week 2d", in any letter case. False, with *ms untouched, for a bare
 * number, a sign, a fraction of a millisecond or an overflow. */
bool text_parse_duration(slice text, int64_t *ms);
/* True for 6M, which is six minutes here and six months to many other programs. */
bool text_may_mean_months(slice duration);
/* 2, 2.00, $2, .5, 1e-6, exactly. False for a sign, a fraction of a micro-dollar or an overflow. */
bool text_parse_money(slice text, int64_t *micro_dollars);
/* true, yes or on, and their opposites, in any letter case. False, with *flag untouched, for anything else.
 */
bool text_parse_flag(slice text, bool *flag);
/* The one of `words` that `text` spells in any letter case, or NULL. */
const char *text_find_word(slice text, const char *const *words, size_t count);
/* A position in a list: digits with no leading zero. SIZE_MAX for anything else. */
size_t text_parse_index(slice text);
/* Takes from the front of `text` what stands before `separator`, and drops the separator too. */
slice text_take_until(slice *text, char separator);

/* 250ms, 1.5s, 1m30s, 2d4h: the two largest units, cut rather than rounded. */
void text_add_duration(buf *out, int64_t ms);
/* $2.00, $0.0004: exact, with at least two decimals. */
void text_add_money(buf *out, int64_t micro_dollars);

/* For "did you mean": the choice that `word` is most likely a slip for, or NULL if none is near. */
const char *text_nearest(const char *word, const char *const *choices, size_t count);
const char *text_nearest_key(const char *word, val object);

/* `the string "5"`, `the number 1.5`, `null`, `a list`: what was found, for a message. Never NULL. */
const char *text_describe(arena *a, val v);
/* `a, b or c`. Never NULL. */
const char *text_one_of(arena *a, const char *const *words, size_t count);
/* `unknown WHAT "WORD"`, then the nearest of `known`, or else all of them. Never NULL. */
const char *text_unknown(arena *a, const char *what, slice word, const char *const *known, size_t count);
/* Any bytes in quotes, on one line and cut short, for a message. Never NULL. */
const char *text_quote(arena *a, slice text);

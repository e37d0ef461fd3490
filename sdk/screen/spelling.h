/* The bytes by which terms and prose are compared: a folded text without the differences that do not count.
 * In each spelling, an accent equals the same accent written as a character of its own. */
#pragma once

#include "journal/base/buf.h"

#include <stdint.h>

typedef enum {
    SPELL_EXACTLY,
    SPELL_LOOSELY, /* in one letter case, with one space for any run of white space */
    SPELL_LETTERS, /* in one letter case, and only letters and digits */
} spelling;

typedef struct {
    bool after_space; /* false at the start of a text */
    size_t len;
    char bytes[32];
} spelled;

/* Spells the character of `text`, which is UTF-8, at `offset`, and returns the offset of the next. */
size_t spell_character(spelling how, slice text, size_t offset, spelled *out);
/* Folds and spells all of `source`. False if out of memory. */
bool spell_text(spelling how, slice source, buf *out);

/* UTF-8, checked strictly: no overlong form, no surrogate, nothing past U+10FFFF.
 *
 * JSON can escape half of a surrogate pair, and model servers do when they cut a stream inside a character.
 * Such a "half" is carried as the three bytes that UTF-8's pattern gives its number. utf8proc refuses
 * halves, and takes a call for each character where this checks eight bytes at once. */
#pragma once

#include "journal/base/buf.h"

#include <stdint.h>

/* The byte order mark, which some editors put first. */
#define UTF8_MARK "\xEF\xBB\xBF"

static inline slice utf8_without_mark(slice text)
{
    return slice_starts_with(text, UTF8_MARK) ? slice_from(text, strlen(UTF8_MARK)) : text;
}

/* The bytes of the character that `text` starts with; 0 if it starts with none. */
size_t utf8_character_len(slice text);
/* The half (0xD800 to 0xDFFF) that `text` starts with; 0 if it starts with none. */
uint32_t utf8_half(slice text);
/* How many bytes at the start of `text` are whole characters. */
size_t utf8_valid_len(slice text);
/* The same, but lone halves count too. */
size_t utf8_carried_len(slice text);
/* Writes a character or a half, and returns its length. */
size_t utf8_encode(uint32_t code, char out[4]);
/* Appends `text` with halves that meet joined, and U+FFFD for all else that is not UTF-8. */
void utf8_add_repaired(buf *out, slice text);
/* The longest start of `text` that fits in `max_bytes` and cuts no character. */
slice utf8_prefix(slice text, size_t max_bytes);
size_t utf8_count(slice text);

#include "engine/value/utf8.h"

#include <string.h>

enum { FIRST_HIGH_HALF = 0xD800, FIRST_LOW_HALF = 0xDC00, HALF_BYTES = 3 };

static bool continues(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

size_t utf8_character_len(slice text)
{
    if (text.len == 0)
        return 0;
    unsigned char lead = (unsigned char)text.data[0];
    if (lead < 0x80)
        return 1;
    size_t len = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    if (lead < 0xC2 || lead > 0xF4 || text.len < len)
        return 0;
    for (size_t i = 1; i < len; i++)
        if (!continues(text.data[i]))
            return 0;
    unsigned char second = (unsigned char)text.data[1];
    bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
    bool no_character = (lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F);
    return overlong || no_character ? 0 : len;
}

uint32_t utf8_half(slice text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (text.len < HALF_BYTES || bytes[0] != 0xED || (bytes[1] & 0xE0) != 0xA0 || !continues(text.data[2]))
        return 0;
    return 0xD000U | (bytes[1] & 0x3FU) << 6 | (bytes[2] & 0x3FU);
}

/* The character that two halves at the start of `text` make, or 0. */
static uint32_t joined_halves(slice text)
{
    uint32_t high = utf8_half(text);
    uint32_t low = high ? utf8_half(slice_from(text, HALF_BYTES)) : 0;
    if (high >= FIRST_LOW_HALF || low < FIRST_LOW_HALF)
        return 0;
    return 0x10000 + ((high - FIRST_HIGH_HALF) << 10) + (low - FIRST_LOW_HALF);
}

size_t utf8_valid_len(slice text)
{
    size_t at = 0;
    while (at < text.len) {
        uint64_t word = 0;
        if (text.len - at >= sizeof word) {
            memcpy(&word, text.data + at, sizeof word);
            if (!(word & 0x8080808080808080U)) {
                at += sizeof word;
                continue;
            }
        }
        size_t len = (unsigned char)text.data[at] < 0x80 ? 1 : utf8_character_len(slice_from(text, at));
        if (len == 0)
            break;
        at += len;
    }
    return at;
}

size_t utf8_carried_len(slice text)
{
    size_t at = utf8_valid_len(text);
    while (at < text.len && utf8_half(slice_from(text, at)) && !joined_halves(slice_from(text, at))) {
        at += HALF_BYTES;
        at += utf8_valid_len(slice_from(text, at));
    }
    return at;
}

size_t utf8_encode(uint32_t code, char out[4])
{
    static const unsigned char leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t len = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = len - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(leads[len] | code);
    return len;
}

void utf8_add_repaired(buf *out, slice text)
{
    while (text.len > 0) {
        size_t valid = utf8_valid_len(text);
        buf_add(out, text.data, valid);
        text = slice_from(text, valid);
        if (text.len == 0)
            break;
        uint32_t joined = joined_halves(text);
        char character[4];
        buf_add(out, character, utf8_encode(joined ? joined : 0xFFFD, character));
        text = slice_from(text, joined ? 2 * HALF_BYTES : utf8_half(text) ? HALF_BYTES : 1);
    }
}

slice utf8_prefix(slice text, size_t max_bytes)
{
    if (text.len <= max_bytes)
        return text;
    while (max_bytes > 0 && continues(text.data[max_bytes]))
        max_bytes--;
    return (slice){text.data, max_bytes};
}

size_t utf8_count(slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += !continues(text.data[i]);
    return count;
}

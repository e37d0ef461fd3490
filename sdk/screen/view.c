#include "sdk/screen/view.h"

#include "engine/value/utf8.h"

#include <utf8proc.h>

enum { MOST_CODES = 18, REPLACEMENT = 0xFFFD }; /* U+FDFA unfolds to 18 characters */

typedef struct {
    size_t source_len, len;
    char bytes[MOST_CODES * 4];
} character;

static bool is_plain(char byte)
{
    return (byte >= ' ' && byte <= '~') || (byte >= '\t' && byte <= '\r');
}

static bool is_high_half(uint32_t half)
{
    return half >= 0xD800 && half < 0xDC00;
}

/* Halves of a surrogate pair that meet are one character, as they will be for whoever reads the text. */
static size_t decode(slice text, int32_t *code)
{
    utf8proc_ssize_t len = utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.len, code);
    if (len > 0)
        return (size_t)len;
    *code = REPLACEMENT;
    uint32_t high = utf8_half(text);
    uint32_t low = is_high_half(high) ? utf8_half(slice_from(text, 3)) : 0;
    if (low < 0xDC00)
        return high ? 3 : 1;
    *code = (int32_t)(0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00));
    return 6;
}

/* Whether more bytes could change what `rest` starts with. */
static bool is_unfinished(slice rest)
{
    if (rest.len < 6 && is_high_half(utf8_half(rest)))
        return rest.len == 3 || (uint8_t)rest.data[3] == 0xED;
    uint8_t lead = (uint8_t)rest.data[0];
    return rest.len < 1U + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
}

/* utf8proc does not know the code points that Unicode reserves for further invisible characters. */
static bool is_invisible(int32_t code, const utf8proc_property_t *about)
{
    return about->ignorable || about->category == UTF8PROC_CATEGORY_CC || code == 0x2065 ||
           (code >= 0xFFF0 && code <= 0xFFFB) || (code >= 0xE0000 && code <= 0xE0FFF);
}

static size_t fold(int32_t code, int32_t codes[MOST_CODES])
{
    const utf8proc_property_t *about = utf8proc_get_property(code);
    if (is_invisible(code, about))
        return 0;
    if (about->category == UTF8PROC_CATEGORY_PD || code == 0x2212) {
        codes[0] = '-';
        return 1;
    }
    const utf8proc_option_t nfkc = UTF8PROC_COMPAT | UTF8PROC_COMPOSE | UTF8PROC_STABLE;
    utf8proc_ssize_t count = utf8proc_decompose_char(code, codes, MOST_CODES, nfkc, NULL);
    INVARIANT(count > 0 && count <= MOST_CODES);
    return (size_t)(count == 1 ? 1 : utf8proc_normalize_utf32(codes, count, nfkc));
}

static void read_character(const text_view *v, slice rest, character *c)
{
    if (is_plain(rest.data[0])) {
        c->source_len = c->len = 1;
        c->bytes[0] = rest.data[0];
        return;
    }
    int32_t codes[MOST_CODES];
    c->source_len = decode(rest, &codes[0]);
    size_t count = v->folds ? fold(codes[0], codes) : 1;
    c->len = 0;
    for (size_t i = 0; i < count; i++)
        c->len += utf8_encode((uint32_t)codes[i], c->bytes + c->len);
}

bool view_extend(text_view *v, slice source, bool last)
{
    while (v->read < source.len) {
        slice rest = slice_from(source, v->read);
        size_t plain = 0;
        while (plain < rest.len && is_plain(rest.data[plain]))
            plain++;
        if (plain > 0) {
            buf_add(&v->text, rest.data, plain);
            v->read += plain;
            continue;
        }
        if (!last && is_unfinished(rest))
            break;
        character c;
        read_character(v, rest, &c);
        v->changed = v->changed || !slice_equal((slice){c.bytes, c.len}, (slice){rest.data, c.source_len});
        buf_add(&v->text, c.bytes, c.len);
        v->read += c.source_len;
    }
    return !v->text.failed;
}

static size_t walk(const text_view *v, slice source, view_cursor *c, size_t offset, bool is_end)
{
    if (!v->changed && offset > c->in_view &&
        (offset == v->text.len || (v->text.data[offset] & 0xC0) != 0x80))
        *c = (view_cursor){offset, offset};
    source.len = v->read;
    while (c->in_source < source.len) {
        character next;
        read_character(v, slice_from(source, c->in_source), &next);
        if (is_end ? c->in_view >= offset : c->in_view + next.len > offset)
            break;
        c->in_view += next.len;
        c->in_source += next.source_len;
    }
    return c->in_source;
}

size_t view_start_in_source(const text_view *v, slice source, view_cursor *c, size_t offset)
{
    return walk(v, source, c, offset, false);
}

size_t view_end_in_source(const text_view *v, slice source, view_cursor *c, size_t offset)
{
    return walk(v, source, c, offset, true);
}

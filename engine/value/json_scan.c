#include "engine/value/json_scan.h"

#include "engine/value/node.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"

#include <string.h>

typedef struct {
    arena *arena;
    slice text;
    size_t at;
    json_scanned *out; /* its text starts as a copy, and is changed in place */
    val failure;
} scanner;

enum { END = -1, ESCAPE_BYTES = 6 };

static int peek(const scanner *s)
{
    return s->at < s->text.len ? (unsigned char)s->text.data[s->at] : END;
}

static slice rest(const scanner *s)
{
    return slice_from(s->text, s->at);
}

PRINTF_LIKE(2, 3) static bool fail(scanner *s, const char *format, ...)
{
    size_t line = 1, line_start = 0;
    for (size_t i = 0; i < s->at; i++) {
        if (s->text.data[i] == '\n') {
            line++;
            line_start = i + 1;
        }
    }
    size_t column = 1 + utf8_count((slice){s->text.data + line_start, s->at - line_start});
    va_list args;
    va_start(args, format);
    val cause = val_vstrf(s->arena, format, args);
    va_end(args);
    s->failure = val_failed(cause) ? cause
                                   : val_fail(s->arena, "json", "line %zu, column %zu: %s", line, column,
                                              val_slice(cause).data);
    return false;
}

static bool in_word(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

static size_t word_len(const scanner *s)
{
    size_t len = 0;
    while (len < 24 && len < rest(s).len && in_word(rest(s).data[len]))
        len++;
    return len;
}

static bool expected(scanner *s, const char *what)
{
    if (peek(s) == END)
        return fail(s, "expected %s, but the text ends", what);
    size_t len = word_len(s) ? word_len(s) : utf8_character_len(rest(s));
    if (len == 0 || peek(s) < ' ' || peek(s) == 0x7F)
        return fail(s, "expected %s, but found the byte 0x%02X", what, (unsigned)peek(s));
    const char *quote = peek(s) == '\'' ? "\"" : "'";
    return fail(s, "expected %s, but found %s%.*s%s", what, quote, (int)len, rest(s).data, quote);
}

static void skip_space(scanner *s)
{
    for (int c = peek(s); c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = peek(s))
        s->at++;
}

static bool take(scanner *s, char c)
{
    skip_space(s);
    bool found = peek(s) == c;
    s->at += found;
    return found;
}

int32_t json_hex4(slice text)
{
    int32_t code = 0;
    for (size_t i = 0; i < 4; i++) {
        int c = i < text.len ? (unsigned char)text.data[i] : 0;
        int lower = c | 0x20;
        if ((c < '0' || c > '9') && (lower < 'a' || lower > 'f'))
            return -1;
        code = code * 16 + (c <= '9' ? c - '0' : lower - 'a' + 10);
    }
    return code;
}

static int32_t unicode_escape(slice text)
{
    return text.len >= 2 && text.data[0] == '\\' && text.data[1] == 'u' ? json_hex4(slice_from(text, 2)) : -1;
}

static bool scan_escape(scanner *s)
{
    static const char letters[] = "\"\\/bfnrt";
    if (rest(s).len >= 2 && memchr(letters, rest(s).data[1], sizeof letters - 1)) {
        s->at += 2;
        return true;
    }
    int32_t code = unicode_escape(rest(s));
    if (code < 0)
        return fail(s,
                    "a backslash must be followed by one of \" \\ / b f n r t, or by u and four hex digits");
    int32_t next = unicode_escape(slice_from(rest(s), ESCAPE_BYTES));
    if (code >= 0xD800 && code < 0xDC00 && next >= 0xDC00 && next < 0xE000)
        s->at += ESCAPE_BYTES;
    else if (code == 0 || (code >= 0xD800 && code < 0xE000))
        s->out->text.data[s->at] = JSON_HIDDEN_ESCAPE;
    s->at += ESCAPE_BYTES;
    return true;
}

static bool scan_string(scanner *s)
{
    size_t start = s->at++;
    for (int c = peek(s); c != '"'; c = peek(s)) {
        if (c == END) {
            s->at = start;
            return fail(s, "this string has no closing quote");
        }
        if (c < ' ')
            return fail(s, "a string holds a raw %s; write it as \\u%04x",
                        c == '\n' ? "line break" : "control character", (unsigned)c);
        if (c == '\\') {
            if (!scan_escape(s))
                return false;
            continue;
        }
        size_t len = c < 0x80 ? 1 : utf8_character_len(rest(s));
        if (len == 0)
            return fail(s, "the text is not UTF-8: it has the byte 0x%02X here", (unsigned)c);
        s->at += len;
    }
    s->at++;
    return true;
}

static bool scan_number(scanner *s)
{
    decimal unused;
    slice number = {rest(s).data, decimal_read(rest(s), &unused)};
    if (number.len == 0)
        return fail(s, "a number must look like 12, -0.5 or 1e9, with no leading zero");
    buf_add(&s->out->numbers, &number, sizeof number);
    memset(s->out->text.data + s->at, ' ', number.len);
    s->out->text.data[s->at] = '0';
    s->at += number.len;
    return true;
}

static bool scan_word(scanner *s)
{
    slice word = {rest(s).data, word_len(s)};
    if (!slice_equal(word, slice_of("true")) && !slice_equal(word, slice_of("false")) &&
        !slice_equal(word, slice_of("null")))
        return expected(s, "a value");
    s->at += word.len;
    return true;
}

static bool scan_key(scanner *s)
{
    skip_space(s);
    if (peek(s) != '"')
        return expected(s, "a key in double quotes");
    return scan_string(s) && (take(s, ':') || expected(s, "':' after the key"));
}

static bool scan_value(scanner *s, size_t depth)
{
    skip_space(s);
    int c = peek(s);
    if (c == '"')
        return scan_string(s);
    if (c == '-' || (c >= '0' && c <= '9'))
        return scan_number(s);
    if (c != '[' && c != '{')
        return scan_word(s);
    if (depth == LIMIT_VALUE_DEPTH)
        return fail(s, "lists and objects are nested deeper than the limit of %d levels", LIMIT_VALUE_DEPTH);
    char closer = c == '[' ? ']' : '}';
    s->at++;
    if (take(s, closer))
        return true;
    do {
        if ((c == '{' && !scan_key(s)) || !scan_value(s, depth + 1))
            return false;
    } while (take(s, ','));
    return take(s, closer) || expected(s, c == '[' ? "',' or ']'" : "',' or '}'");
}

val json_scan(arena *a, slice text, json_scanned *out)
{
    scanner s = {.arena = a, .text = text.len ? text : slice_of(""), .out = out};
    if (text.len > LIMIT_VALUE_BYTES) {
        fail(&s, "the text is larger than the limit of %ld MiB", LIMIT_VALUE_BYTES >> 20);
        return s.failure;
    }
    /* RFC 8259 lets a reader ignore the byte order mark that some editors write. */
    s.text = utf8_without_mark(text);
    if (buf_add(&out->text, s.text.data, s.text.len) && scan_value(&s, 0)) {
        skip_space(&s);
        if (peek(&s) != END)
            expected(&s, "nothing after the value");
    }
    return out->text.failed || out->numbers.failed ? val_out_of_memory() : s.failure;
}

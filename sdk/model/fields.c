#include "sdk/model/fields.h"

#include "engine/value/json.h"
#include "sdk/value/text.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_FIELDS = 32 };

static val trace(const field_place *at, buf *text)
{
    arena *a = at->arena;
    if (!at->up)
        return val_list(a, NULL, 0);
    val path = trace(at->up, text);
    if (at->key)
        buf_printf(text, "%s%s", text->len > 0 ? "." : "", at->key);
    else
        buf_printf(text, "[%zu]", at->index);
    return val_append(a, path, at->key ? val_text(a, slice_of(at->key)) : val_int(a, (int64_t)at->index));
}

static val fail_at(const field_place *shown, const field_place *at, const char *cause)
{
    buf text = {0}, unused = {0};
    trace(shown, &text);
    buf_printf(&text, "%s%s", text.len > 0 ? ": " : "", cause ? cause : "");
    val failure = val_fail_with(at->arena, val_fail(at->arena, "invalid", "%s", buf_slice(&text).data),
                                trace(at, &unused));
    at->arena->failed |= text.failed;
    if (at->arena->failed) /* the value may only have looked wrong for that reason */
        failure = val_out_of_memory();
    buf_free(&text);
    buf_free(&unused);
    return failure;
}

val field_fail(const field_place *at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *cause = arena_vprintf(at->arena, format, args);
    va_end(args);
    return fail_at(at, at, cause);
}

val field_expected(const field_place *at, const char *what, val found)
{
    return field_fail(at, "expected %s, not %s", what, text_describe(at->arena, found));
}

/* Objects and lists */

static val unknown_key(const field_place *at, const field *fields)
{
    const char *keys[MOST_FIELDS];
    size_t count = 0;
    for (; fields[count].key && count < MOST_FIELDS; count++)
        keys[count] = fields[count].key;
    return fail_at(at->up, at, text_unknown(at->arena, "key", slice_of(at->key), keys, count));
}

static bool is_milliseconds_of(const field *f, const char *key)
{
    size_t len = strlen(f->key);
    return f->check == field_duration && strncmp(key, f->key, len) == 0 && strcmp(key + len, "_ms") == 0;
}

static val add_member(const field_place *at, val object, val member, const field *fields)
{
    const field *f = fields;
    while (f->key && strcmp(f->key, at->key) != 0 && !is_milliseconds_of(f, at->key))
        f++;
    if (!f->key)
        return unknown_key(at, fields);
    if (val_is_null(member))
        return object;
    member = is_milliseconds_of(f, at->key) ? field_integer(at, member, 0, INT64_MAX) : f->check(at, member);
    const char *key = f->check == field_duration ? arena_printf(at->arena, "%s_ms", f->key) : f->key;
    if (!key || val_failed(member))
        return key ? member : val_out_of_memory();
    if (val_get(object, key))
        return field_fail(at, "give %s or %s, not both", f->key, key);
    return val_with(at->arena, object, key, member);
}

val field_object(const field_place *at, val v, const field *fields)
{
    if (val_kind_of(v) != VAL_OBJECT)
        return field_fail(at, "expected an object with keys such as \"%s\", not %s", fields->key,
                          text_describe(at->arena, v));
    val object = val_object(at->arena, NULL, NULL);
    for (size_t i = 0; i < val_len(v) && !val_failed(object); i++)
        object = add_member(FIELD_AT(at, val_key_at(v, i).data), object, val_at(v, i), fields);
    for (const field *f = fields; f->key && !val_failed(object); f++)
        if (f->needed && !val_get(object, f->key))
            return field_fail(at, "\"%s\" is missing; give %s", f->key, f->needed);
    return object;
}

val field_list(const field_place *at, val v, field_check *each)
{
    if (val_kind_of(v) != VAL_LIST) {
        val only = each(at, v);
        return val_failed(only) ? only : VAL_LIST_OF(at->arena, only);
    }
    if (val_len(v) == 0)
        return field_fail(at, "the list is empty; give it at least one item");
    val items = NULL;
    for (size_t i = 0; i < val_len(v) && !val_failed(items); i++) {
        val item = each(&(field_place){at->arena, at, NULL, i}, val_at(v, i));
        items = val_failed(item) ? item : val_append(at->arena, items, item);
    }
    return items;
}

/* Single values */

val field_word(const field_place *at, val v, const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    const char *word = val_kind_of(v) == VAL_STR ? text_find_word(val_slice(v), words, count) : NULL;
    return word ? val_str(at->arena, word) : field_expected(at, text_one_of(at->arena, words, count), v);
}

val field_unquoted(const field_place *at, val v)
{
    val number = val_kind_of(v) == VAL_STR ? json_parse(at->arena, val_slice(v)) : NULL;
    return val_is_number(number) ? number : v;
}

val field_integer(const field_place *at, val v, int64_t least, int64_t most)
{
    int64_t number = 0;
    val given = field_unquoted(at, v);
    /* No point, because 8.000 is eight thousand to half of the world. */
    if (val_kind_of(given) != VAL_INT || !val_to_int(given, &number))
        return field_expected(at, "a whole number, in digits alone", v);
    if (number < least || number > most)
        return field_fail(at, "%" PRId64 " is too %s; the %s is %" PRId64, number,
                          number < least ? "small" : "large", number < least ? "least" : "most",
                          number < least ? least : most);
    return val_int(at->arena, number);
}

val field_any(const field_place *at, val v)
{
    return val_failed(v) ? field_expected(at, "a value", v) : v;
}

val field_bool(const field_place *at, val v)
{
    bool flag = false;
    if (val_kind_of(v) == VAL_STR && text_parse_flag(val_slice(v), &flag))
        return val_bool(flag);
    return val_kind_of(v) == VAL_BOOL ? v : field_expected(at, "true or false", v);
}

val field_text(const field_place *at, val v)
{
    if (val_is_number(v) || val_kind_of(v) == VAL_BOOL)
        return field_fail(at, "expected text, not %s; put it in quotes", text_describe(at->arena, v));
    if (val_kind_of(v) != VAL_STR)
        return field_expected(at, "text", v);
    if (val_len(v) == 0)
        return field_fail(at, "the text is empty; fill it in or leave it out");
    return strlen(val_slice(v).data) == val_len(v) ? v : field_fail(at, "the text holds a NUL; remove it");
}

val field_line(const field_place *at, val v)
{
    v = field_text(at, v);
    for (const char *c = val_slice(v).data; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7F)
            return field_fail(at, "the text holds a line break or a control character; remove it");
    return v;
}

val field_duration(const field_place *at, val v)
{
    int64_t ms = 0;
    if (val_int_or(v, -1) == 0 || (val_kind_of(v) == VAL_STR && text_parse_duration(val_slice(v), &ms)))
        return val_int(at->arena, ms);
    return field_expected(at, "a time with its unit, such as 30s or 5m", v);
}

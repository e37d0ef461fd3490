#include "workers/agentfile/keys.h"

#include "sdk/agent/schema.h"
#include "sdk/text.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MOST_KEYS = 32 };

static val unknown_key(arena *a, const node *key, const char *what, const key_rule *rules)
{
    const char *word = val_slice(key->text).data, *known[MOST_KEYS];
    size_t count = 0;
    buf all = {0};
    for (; rules[count].key; count++) {
        INVARIANT(count < MOST_KEYS);
        known[count] = rules[count].key;
        buf_printf(&all, "%s%s", count ? ", " : "", known[count]);
    }
    const char *nearest = text_nearest(word, known, count);
    val failure =
        strpbrk(word, ":=") ? node_fail(a, key, "unknown key \"%s\"; write KEY: VALUE, with a space", word)
        : nearest           ? node_fail(a, key, "unknown key \"%s\" (did you mean \"%s\"?)", word, nearest)
                  : node_fail(a, key, "unknown key \"%s\"; %s has: %s", word, what, buf_slice(&all).data);
    buf_free(&all);
    return failure;
}

static bool is_known(const node *key, const key_rule *rules)
{
    while (rules->key && !val_is_str(key->text, rules->key))
        rules++;
    return rules->key != NULL;
}

val keys_read(arena *a, const node *n, const char *what, const key_rule *rules)
{
    if (val_kind_of(n->value) != VAL_OBJECT)
        return node_fail(a, n, "%s must be a mapping, with keys such as \"%s:\", not %s", what, rules->key,
                         text_describe(a, n->value));
    for (size_t i = 0; i < n->count; i++)
        if (!is_known(n->members[i].key, rules))
            return unknown_key(a, n->members[i].key, what, rules);
    val object = val_object(a, NULL, NULL);
    for (const key_rule *f = rules; f->key; f++) {
        const node *member = node_get(n, f->key);
        val kept = member ? f->read(a, member, f->key) : NULL;
        if (val_failed(kept))
            return kept;
        if (!kept && f->required)
            return node_fail(a, n, "%s needs \"%s\"", what, f->key);
        if (kept)
            object = val_with(a, object, f->kept_as ? f->kept_as : f->key, kept);
    }
    return object;
}

val key_misfit(arena *a, const node *n, const char *key, const char *wanted)
{
    return node_fail(a, n, "\"%s\" must be %s, not %s", key, wanted,
                     val_is_str(n->text, "") ? "empty" : text_describe(a, n->value));
}

val key_locate(arena *a, const node *n, const char *key, val failure)
{
    if (val_failed_as(failure, "memory"))
        return failure;
    return node_fail(a, node_find(n, val_failure_data(failure)), "%s%s%s", key ? key : "", key ? ": " : "",
                     val_failure_message(failure));
}

val key_text(arena *a, const node *n, const char *key)
{
    if (!n->text)
        return node_fail(a, n, "\"%s\" must be text, not %s; put it in quotes", key,
                         text_describe(a, n->value));
    return val_is_null(n->value) ? NULL : n->text;
}

val key_word(arena *a, const node *n, const char *key)
{
    if (!n->text)
        return key_text(a, n, key);
    if (val_len(n->text) == 0 && val_is_null(n->value))
        return node_fail(a, n, "\"%s\" has an empty value; fill it in, or write \"\"", key);
    if (strlen(val_slice(n->text).data) != val_len(n->text))
        return node_fail(a, n, "\"%s\" cannot hold a NUL character", key);
    return n->text;
}

val key_flag(arena *a, const node *n, const char *key)
{
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (strcasecmp(val_slice(n->text).data, WORDS[i]) == 0)
            return val_bool(i % 2 == 1);
    return key_misfit(a, n, key, "true or false");
}

val key_count(arena *a, const node *n, const char *key)
{
    /* No point, because 50.000 is fifty thousand to half of the world. */
    slice text = val_slice(n->text);
    int64_t count = strchr(text.data, '.') ? 0 : val_int_or(val_number(a, text), 0);
    return count > 0
               ? val_int(a, count)
               : node_fail(a, n, "\"%s\" must be a whole number from 1 up, in digits alone, not %s", key,
                           text.len > 0 ? text.data
                           : n->text    ? "empty"
                                        : text_describe(a, n->value));
}

val key_duration(arena *a, const node *n, const char *key)
{
    int64_t ms = 0;
    return text_parse_duration(val_slice(n->text), &ms) && ms > 0
               ? val_int(a, ms)
               : key_misfit(a, n, key, "a time with its unit, such as 90s or 1h30m");
}

val key_schema(arena *a, const node *n, const char *key)
{
    if (val_kind_of(n->value) != VAL_OBJECT)
        return key_misfit(a, n, key, "a JSON Schema, such as {type: object}");
    val failure = schema_check(a, n->value);
    return failure ? key_locate(a, n, key, failure) : n->value;
}

val key_path(arena *a, const node *n, const char *key)
{
    val word = key_word(a, n, key);
    const char *path = val_slice(word).data;
    if (val_failed(word) || *path == '/')
        return word;
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    const char *joined = strcmp(path, ".") == 0 ? n->folder : arena_printf(a, "%s/%s", n->folder, path);
    val absolute = joined ? val_str(a, joined) : val_out_of_memory();
    return val_failed(absolute) ? node_fail(a, n, "%s: %s", n->folder, val_failure_message(absolute))
                                : absolute;
}

val key_include(arena *a, const node **n, const char *key)
{
    if (val_kind_of((*n)->value) != VAL_STR)
        return NULL;
    val path = key_path(a, *n, key);
    if (val_failed(path))
        return path;
    if (access(val_slice(path).data, R_OK) != 0)
        return node_fail(a, *n, "\"%s\" is text, so it names a file, but %s cannot be read: %s", key,
                         val_slice(path).data, strerror(errno));
    return document_read(a, val_slice(path).data, n);
}

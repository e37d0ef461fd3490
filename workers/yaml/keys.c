#include "workers/yaml/keys.h"

#include "journal/base/limits.h"
#include "sdk/model/model.h"
#include "sdk/schema/schema.h"
#include "sdk/value/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MOST_KEYS = 32 };

static val unknown_key(arena *a, const node *key, const key_rule *rules)
{
    const char *word = val_slice(key->text).data, *known[MOST_KEYS];
    if (strpbrk(word, ":="))
        return node_fail(a, key, "unknown key \"%s\"; write KEY: VALUE, with a space", word);
    size_t count = 0;
    for (; rules[count].key; count++) {
        INVARIANT(count < MOST_KEYS);
        known[count] = rules[count].key;
    }
    return node_fail(a, key, "%s", text_unknown(a, "key", val_slice(key->text), known, count));
}

static bool is_known(const node *key, const key_rule *rules)
{
    while (rules->key && !val_is_str(key->text, rules->key))
        rules++;
    return rules->key != NULL;
}

const node *key_given(const node *n, const char *key)
{
    const node *member = node_get(n, key);
    return member && val_is_null(member->value) && val_len(member->text) > 0 ? NULL : member;
}

val keys_read(arena *a, const node *n, const char *what, const key_rule *rules)
{
    if (val_kind_of(n->value) != VAL_OBJECT)
        return node_fail(a, n, "%s must be a mapping, with keys such as \"%s:\", not %s", what, rules->key,
                         text_describe(a, n->value));
    for (size_t i = 0; i < n->count; i++)
        if (!is_known(n->members[i].key, rules))
            return unknown_key(a, n->members[i].key, rules);
    val object = val_object(a, NULL, NULL);
    for (const key_rule *f = rules; f->key; f++) {
        const node *member = f->restricts ? node_get(n, f->key) : key_given(n, f->key);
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

val key_mapping(arena *a, const node *n, const char *key, key_reader *read_name, key_reader *read_value)
{
    if (val_kind_of(n->value) != VAL_OBJECT)
        return node_fail(a, n, "\"%s\" must be a mapping, such as {NAME: VALUE}", key);
    val object = NULL;
    for (size_t i = 0; i < n->count; i++) {
        val name = read_name(a, n->members[i].key, key);
        val value = val_failed(name) ? name : read_value(a, n->members[i].value, val_slice(name).data);
        if (val_failed(value))
            return value;
        object = val_with(a, object, val_slice(name).data, value);
    }
    return object;
}

val keys_refuse(arena *a, const node *n, const char *whose, ...)
{
    va_list keys;
    va_start(keys, whose);
    const char *key = NULL;
    while ((key = va_arg(keys, const char *)) && !key_given(n, key))
        continue;
    va_end(keys);
    return key ? node_fail(a, node_get(n, key), "\"%s\" is only for %s", key, whose) : NULL;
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
    bool flag = false;
    return text_parse_flag(val_slice(n->text), &flag) ? val_bool(flag)
                                                      : key_misfit(a, n, key, "true or false");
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

val key_period(arena *a, const node *n, const char *key)
{
    if (text_may_mean_months(val_slice(n->text)))
        return node_fail(a, n, "\"%s\": %s could be minutes or months; write min, or give days as in 30d",
                         key, val_slice(n->text).data);
    return key_duration(a, n, key);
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

val key_check_model(arena *a, const node *place, val model, const node *rules)
{
    val checked = model_check_settings(a, rules ? val_with(a, model, "rules", rules->value) : model);
    if (!val_failed(checked))
        return checked;
    if (!rules || !val_is_str(val_at(val_failure_data(checked), 0), "rules"))
        return key_locate(a, place, NULL, checked);
    const node key = {.source = rules->source, .line = rules->line, .text = val_str(a, "rules")};
    return key_locate(a, &(node){.members = &(node_member){&key, rules}, .count = 1}, NULL, checked);
}

/* The depth is counted here, since files could name each other as fallbacks for ever. */
static val read_model(arena *a, const node *n, const char *key, int depth)
{
    if (depth > LIMIT_MODEL_FALLBACKS)
        return node_fail(a, n, "a model can have at most %d fallbacks; do they go round in a circle?",
                         LIMIT_MODEL_FALLBACKS);
    val failure = key_include(a, &n, key);
    if (failure)
        return failure;
    if (val_kind_of(n->value) != VAL_OBJECT)
        return key_misfit(a, n, key, "a mapping, with keys such as \"provider:\"");
    const node *next = node_get(n, "fallback");
    val fallback = next && !val_is_null(next->value) ? read_model(a, next, "fallback", depth + 1) : NULL;
    const node *rules = node_get(n, "rules");
    failure = val_failed(fallback) ? fallback : rules ? key_include(a, &rules, "rules") : NULL;
    return failure ? failure : key_check_model(a, n, val_with(a, n->value, "fallback", fallback), rules);
}

val key_model(arena *a, const node *n, const char *key)
{
    return read_model(a, n, key, 0);
}

val key_phrase(arena *a, const node *n, const char *key)
{
    const char *text = val_slice(n->text).data;
    if (n->text && text[strspn(text, " \t\r\n")] == '\0')
        return node_fail(a, n, "\"%s\" is empty; fill it in, with quotes around text that starts with #",
                         key);
    return key_word(a, n, key);
}

val key_choice(arena *a, const node *n, const char *key, const char *const *words, size_t count)
{
    const char *word = text_find_word(val_slice(n->text), words, count);
    return word ? val_str(a, word) : key_misfit(a, n, key, text_one_of(a, words, count));
}

val key_each(arena *a, const node *n, const char *key, key_reader *read)
{
    if (val_is_null(n->value))
        return NULL;
    if (val_kind_of(n->value) == VAL_OBJECT)
        return key_misfit(a, n, key, "a list");
    val items = val_list(a, NULL, 0);
    for (size_t i = 0; i < (n->text ? 1 : n->count); i++) {
        val item = read(a, n->text ? n : n->members[i].value, key);
        if (val_failed(item))
            return item;
        items = val_append(a, items, item);
    }
    return items;
}

val key_named(arena *a, const node *n, const char *key, key_reader *read)
{
    if (!val_is_null(n->value) && val_kind_of(n->value) != VAL_LIST)
        return key_misfit(a, n, key, "a list, in which each entry starts with \"- name:\"");
    val items = key_each(a, n, key, read);
    for (size_t i = 0; i < val_len(items); i++) {
        val name = val_get(val_at(items, i), "name");
        for (size_t j = 0; j < i; j++)
            if (val_equal(val_get(val_at(items, j), "name"), name))
                return node_fail(a, n->members[i].value,
                                 "the entry on line %zu is named \"%s\" too; rename one",
                                 n->members[j].value->line, val_slice(name).data);
    }
    return items;
}

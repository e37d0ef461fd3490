#include "sdk/policy/policy.h"

#include "engine/value/json.h"
#include "sdk/policy/glob.h"
#include "sdk/value/text.h"

#include <string.h>

typedef struct {
    arena *arena;
    size_t rule;
    val path;
} rule_place;

static rule_place inside(rule_place p, slice key)
{
    p.path = val_append(p.arena, p.path, val_text(p.arena, key));
    return p;
}

PRINTF_LIKE(2, 3) static val refuse(rule_place p, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    val cause = val_vstrf(p.arena, format, args);
    va_end(args);
    if (val_failed(cause))
        return cause;
    val failure = val_fail(p.arena, "invalid", "rule %zu: %s", p.rule + 1, val_slice(cause).data);
    return val_fail_with(p.arena, failure, p.path);
}

/* A list holds its choices; anything else is the only one. */
static size_t choice_count(val v)
{
    return val_kind_of(v) == VAL_LIST ? val_len(v) : 1;
}

static val choice_at(val v, size_t index)
{
    return val_kind_of(v) == VAL_LIST ? val_at(v, index) : v;
}

static bool is_scalar(val v)
{
    return val_is_null(v) || val_is_number(v) || val_kind_of(v) == VAL_BOOL;
}

static val check_globs(rule_place p, slice key, val globs, bool of_field)
{
    p = inside(p, key);
    if (choice_count(globs) == 0)
        return refuse(p, "%s is an empty list, which nothing matches; add a glob", text_quote(p.arena, key));
    for (size_t i = 0; i < choice_count(globs); i++) {
        val glob = choice_at(globs, i);
        if (val_kind_of(glob) != VAL_STR && !(of_field && is_scalar(glob)))
            return refuse(p, "%s should be a glob or a list of globs, but has %s%s", text_quote(p.arena, key),
                          text_describe(p.arena, glob),
                          of_field ? "; name an inner field with dots, as in file.path" : "");
        slice text = val_slice(glob);
        if (!of_field && (text.len == 0 || text.data[0] == ' ' || text.data[text.len - 1] == ' '))
            return refuse(p, "the request %s is empty or has a space at one end; write just its name",
                          json_excerpt(p.arena, glob));
        const char *fault = policy_glob_fault(text);
        if (fault)
            return refuse(p, "%s %s", json_excerpt(p.arena, glob), fault);
    }
    return NULL;
}

static val check_fields(rule_place p, val match)
{
    if (val_kind_of(match) != VAL_OBJECT)
        return refuse(p, "\"match\" should be an object of fields and globs, but is %s",
                      text_describe(p.arena, match));
    val failure = NULL;
    for (size_t i = 0; i < val_len(match) && !failure; i++) {
        slice field = val_key_at(match, i);
        if (field.len == 0 || field.data[0] == '.' || field.data[field.len - 1] == '.' ||
            strstr(field.data, ".."))
            return refuse(inside(p, field), "the field %s has an empty part; write it like file.path",
                          text_quote(p.arena, field));
        failure = check_globs(p, field, val_at(match, i), true);
    }
    return failure;
}

/* NULL if `word` is one of `words`. */
static val check_word(rule_place p, const char *what, slice word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slice_equal(word, slice_of(words[i])))
            return NULL;
    return refuse(p, "%s", text_unknown(p.arena, what, word, words, count));
}

static val check_member(rule_place p, slice key, val member)
{
    static const char *const keys[] = {"request", "match", "action", "reason"};
    static const char *const actions[] = {"approve", "reject", "propagate"};
    rule_place here = inside(p, key);
    val unknown = check_word(here, "key", key, keys, COUNT_OF(keys));
    if (unknown)
        return unknown;
    if (strcmp(key.data, "request") == 0)
        return check_globs(p, key, member, false);
    if (strcmp(key.data, "match") == 0)
        return check_fields(here, member);
    if (val_kind_of(member) != VAL_STR)
        return refuse(here, "\"%s\" should be a string, but is %s", key.data, text_describe(p.arena, member));
    if (strcmp(key.data, "reason") == 0)
        return NULL;
    return check_word(here, "action", val_slice(member), actions, COUNT_OF(actions));
}

static val check_rule(rule_place p, val rule)
{
    if (val_kind_of(rule) != VAL_OBJECT)
        return refuse(p, "expected an object with an \"action\", but found %s", text_describe(p.arena, rule));
    val failure = NULL;
    for (size_t i = 0; i < val_len(rule) && !failure; i++)
        failure = check_member(p, val_key_at(rule, i), val_at(rule, i));
    if (!failure && !val_get(rule, "action"))
        return refuse(p, "there is no \"action\"; add approve, reject or propagate");
    return failure;
}

val policy_check(arena *a, val rules)
{
    if (val_failed(rules))
        return rules;
    if (!val_is_null(rules) && val_kind_of(rules) != VAL_LIST)
        return val_fail_with(
            a,
            val_fail(a, "invalid", "a policy should be a list of rules, but is %s", text_describe(a, rules)),
            val_list(a, NULL, 0));
    val failure = NULL;
    for (size_t i = 0; i < val_len(rules) && !failure; i++)
        failure = check_rule((rule_place){a, i, VAL_LIST_OF(a, val_int(a, (int64_t)i))}, val_at(rules, i));
    return failure;
}

/* Writes `path` without empty and "." segments, and if `resolving` with each ".." applied. The result is
 * never longer than `path`. */
static slice normalise(buf *out, slice path, bool resolving)
{
    buf_truncate(out, 0);
    bool absolute = slice_starts_with(path, "/");
    buf_add(out, "/", absolute);
    size_t root = out->len, floor = root; /* what lies before `floor` cannot be climbed out of */
    while (path.len > 0) {
        slice segment = text_take_until(&path, '/');
        bool up = resolving && slice_equal(segment, slice_of(".."));
        if (up && out->len > floor) {
            const char *slash = memrchr(out->data + floor, '/', out->len - floor);
            buf_truncate(out, slash ? (size_t)(slash - out->data) : floor);
        } else if (segment.len > 0 && !slice_equal(segment, slice_of(".")) && !(up && absolute)) {
            buf_add(out, "/", out->len > root);
            buf_add(out, segment.data, segment.len);
            floor = up ? out->len : floor;
        }
    }
    return buf_slice(out);
}

static size_t levels_climbed(slice path)
{
    size_t levels = 0;
    while (slice_equal(text_take_until(&path, '/'), slice_of("..")))
        levels++;
    return levels;
}

typedef struct {
    bool approving;
    buf glob, tidy, resolved;
} matcher;

static bool text_matches(matcher *m, slice glob, slice text)
{
    /* A program in C would see only what stands before a NUL. */
    slice seen = {text.data, strnlen(text.data, text.len)};
    if (seen.len < text.len && m->approving)
        return false;
    bool as_written = policy_glob_matches(glob, text);
    if (!m->approving && (as_written || (seen.len < text.len && text_matches(m, glob, seen))))
        return true;
    /* Tidied, "./ls" would pass for "ls", and a glob for this folder would cover the root. */
    if ((m->approving && !as_written && !memchr(glob.data, '/', glob.len)) ||
        (slice_starts_with(glob, "./") && slice_starts_with(text, "/")))
        return false;
    slice tidy_glob = normalise(&m->glob, glob, false), resolved = normalise(&m->resolved, text, true);
    if (policy_glob_fault(tidy_glob)) /* it ended in an escaped '/' */
        tidy_glob = glob;
    bool as_tidied = policy_glob_matches(tidy_glob, normalise(&m->tidy, text, false));
    bool as_resolved = policy_glob_matches(tidy_glob, resolved);
    if (!m->approving)
        return as_tidied || as_resolved;
    /* Resolving alone is not enough: the text may be no path, as "rm -r x; y/../ls" is not. */
    return as_tidied && as_resolved && levels_climbed(resolved) <= levels_climbed(tidy_glob);
}

static slice scalar_text(val v, number_text *room)
{
    if (val_is_number(v))
        return val_number_text(v, room);
    if (val_kind_of(v) == VAL_BOOL)
        return slice_of(val_is_true(v) ? "true" : "false");
    return val_is_null(v) ? slice_of("null") : val_slice(v);
}

static bool scalar_matches(matcher *m, val glob, val v)
{
    number_text room;
    if (val_kind_of(glob) == VAL_STR)
        return (is_scalar(v) || val_kind_of(v) == VAL_STR) &&
               text_matches(m, val_slice(glob), scalar_text(v, &room));
    return val_kind_of(v) == VAL_STR ? slice_equal(scalar_text(glob, &room), val_slice(v))
                                     : val_equal(glob, v);
}

static bool field_matches(matcher *m, val globs, val v)
{
    if (val_kind_of(v) == VAL_LIST) {
        size_t matched = 0;
        for (size_t i = 0; i < val_len(v); i++)
            matched += field_matches(m, globs, val_at(v, i));
        return matched > 0 && (!m->approving || matched == val_len(v));
    }
    for (size_t i = 0; v && i < choice_count(globs); i++)
        if (scalar_matches(m, choice_at(globs, i), v))
            return true;
    return false;
}

val policy_field(val data, slice field)
{
    while (data && field.len > 0) {
        slice part = text_take_until(&field, '.');
        data = val_kind_of(data) == VAL_LIST ? val_at(data, text_parse_index(part)) : val_getn(data, part);
    }
    return data;
}

static bool rule_matches(matcher *m, val rule, slice request, val data)
{
    val requests = val_get(rule, "request"), match = val_get(rule, "match");
    bool matches = !requests;
    for (size_t i = 0; !matches && i < choice_count(requests); i++)
        matches = policy_glob_matches(val_slice(choice_at(requests, i)), request);
    m->approving = val_is_str(val_get(rule, "action"), "approve");
    for (size_t i = 0; matches && i < val_len(match); i++)
        matches = field_matches(m, val_at(match, i), policy_field(data, val_key_at(match, i)));
    return matches;
}

val policy_match(arena *a, val rules, const char *request, val data)
{
    matcher m = {0};
    val found = NULL;
    for (size_t i = 0; i < val_len(rules) && !found; i++)
        if (rule_matches(&m, val_at(rules, i), slice_of(request), data))
            found = val_at(rules, i);
    bool failed = m.glob.failed || m.tidy.failed || m.resolved.failed;
    a->failed |= failed;
    buf_free(&m.glob);
    buf_free(&m.tidy);
    buf_free(&m.resolved);
    return failed ? val_out_of_memory() : found;
}

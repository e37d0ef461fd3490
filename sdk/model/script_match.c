#include "sdk/model/script_match.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/model/model.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

/* Patterns */

static val pattern_failure(const field_place *at, const char *what, int code)
{
    PCRE2_UCHAR text[160];
    pcre2_get_error_message(code, text, sizeof text);
    return field_fail(at, "%s: %s", what, (const char *)text);
}

static val compile(script_pattern *p, const field_place *at, slice pattern)
{
    int code = PCRE2_ERROR_HEAP_FAILED;
    PCRE2_SIZE offset = 0;
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    if (context) {
        pcre2_set_parens_nest_limit(context, LIMIT_PATTERN_DEPTH);
        p->code = pcre2_compile((PCRE2_SPTR)pattern.data, pattern.len,
                                PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF, &code, &offset, context);
    }
    pcre2_compile_context_free(context);
    if (!p->code && code != PCRE2_ERROR_HEAP_FAILED)
        return pattern_failure(at, "the pattern is not valid", code);
    p->groups = p->code ? pcre2_match_data_create_from_pattern(p->code, NULL) : NULL;
    return p->groups ? NULL : val_out_of_memory();
}

static val search(script_pattern *p, const field_place *at, slice subject)
{
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    if (!context)
        return val_out_of_memory();
    pcre2_set_heap_limit(context, LIMIT_PATTERN_HEAP_KIB);
    int code = pcre2_match(p->code, (PCRE2_SPTR)subject.data, subject.len, 0, 0, p->groups, context);
    pcre2_match_context_free(context);
    p->subject = subject;
    p->matched = code >= 0;
    return code >= PCRE2_ERROR_NOMATCH ? NULL : pattern_failure(at, "the pattern needs to be simpler", code);
}

/* False if the pattern has no such group. One that took no part in the match is empty. */
static bool add_group(buf *out, const script_pattern *p, long number)
{
    if (!p->code || number < 0 || number >= (long)pcre2_get_ovector_count(p->groups))
        return false;
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(p->groups) + 2 * number;
    if (p->matched && span[0] < span[1])
        buf_add(out, p->subject.data + span[0], span[1] - span[0]);
    return true;
}

static bool add_named_group(buf *out, const script_pattern *p, const char *name)
{
    return p->code && add_group(out, p, pcre2_substring_number_from_name(p->code, (PCRE2_SPTR)name));
}

/* Conditions */

/* With no role, the latest that is not the system's. */
static val latest(val messages, const char *role)
{
    for (size_t i = val_len(messages); i > 0; i--) {
        val message = val_at(messages, i - 1);
        if (role ? message_is(message, role) : !message_is(message, "system"))
            return message;
    }
    return NULL;
}

static slice result_of(val message)
{
    slice text = val_slice(val_get(message, "content"));
    while (text.len > 0 && strchr(" \t\r\n", text.data[text.len - 1]))
        text.len--;
    return text;
}

static val apply(script_match *m, script_pattern *p, const field_place *at, val rule, slice subject)
{
    val pattern = val_get(rule, at->key);
    if (!pattern)
        return NULL;
    val failure = compile(p, at, val_slice(pattern));
    if (!failure && m->holds)
        failure = search(p, at, subject);
    m->holds = p->matched;
    return failure;
}

val script_match_open(script_match *m, const field_place *at, val rule, val messages)
{
    val last = latest(messages, NULL), tool = val_get(rule, "tool"), error = val_get(rule, "error");
    *m = (script_match){.messages = messages,
                        .user_text = val_slice(val_get(latest(messages, "user"), "content")),
                        .result_text = result_of(latest(messages, "tool"))};
    if (tool || error || val_get(rule, "result"))
        m->holds = message_is(last, "tool") && (!tool || val_equal(tool, val_get(last, "name"))) &&
                   (!error || val_is_true(error) == val_is_true(val_get(last, "error")));
    else
        m->holds = !val_get(rule, "user") || message_is(last, "user");
    val failure = apply(m, &m->user, FIELD_AT(at, "user"), rule, m->user_text);
    return failure ? failure : apply(m, &m->result, FIELD_AT(at, "result"), rule, m->result_text);
}

void script_match_close(script_match *m)
{
    pcre2_match_data_free(m->user.groups);
    pcre2_match_data_free(m->result.groups);
    pcre2_code_free(m->user.code);
    pcre2_code_free(m->result.code);
}

/* Placeholders */

typedef struct {
    size_t len; /* braces included; 0 if there is none here */
    char name[40];
    bool json;
} placeholder;

static placeholder placeholder_at(const char *text)
{
    placeholder p = {0};
    if (strncmp(text, "{{", 2) != 0)
        return p;
    const char *name = text + 2 + strspn(text + 2, " ");
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    const char *rest = name + len + strspn(name + len, " ");
    const char *filter = *rest == '|' ? rest + 1 + strspn(rest + 1, " ") : "";
    p.json = strncmp(filter, "json", 4) == 0;
    if (p.json)
        rest = filter + 4 + strspn(filter + 4, " ");
    if (len > 0 && len < sizeof p.name && strncmp(rest, "}}", 2) == 0) {
        memcpy(p.name, name, len);
        p.len = (size_t)(rest + 2 - text);
    }
    return p;
}

static void add_results(buf *out, val messages)
{
    size_t end = val_len(messages);
    while (end > 0 && !message_is(val_at(messages, end - 1), "tool"))
        end--;
    size_t start = end;
    while (start > 0 && message_is(val_at(messages, start - 1), "tool"))
        start--;
    for (size_t i = start; i < end; i++) {
        slice text = result_of(val_at(messages, i));
        buf_add_str(out, i > start ? "\n" : "");
        buf_add(out, text.data, text.len);
    }
}

static bool add_meaning(buf *out, const script_match *m, const char *name)
{
    if (strspn(name, "0123456789") == strlen(name))
        return add_group(out, m->result.code ? &m->result : &m->user, strtol(name, NULL, 10));
    if (add_named_group(out, &m->result, name) || add_named_group(out, &m->user, name))
        return true;
    if (strcmp(name, "user") == 0)
        buf_add(out, m->user_text.data, m->user_text.len);
    else if (strcmp(name, "result") == 0)
        buf_add(out, m->result_text.data, m->result_text.len);
    else if (strcmp(name, "results") == 0)
        add_results(out, m->messages);
    else
        return false;
    return true;
}

static val fill_text(const script_match *m, const field_place *at, slice text)
{
    buf out = {0};
    val filled = NULL;
    for (size_t i = 0; i < text.len && !filled;) {
        placeholder p = placeholder_at(text.data + i);
        if (p.len == 0)
            buf_add(&out, text.data + i++, 1);
        else if (!add_meaning(&out, m, p.name))
            filled = field_fail(at, "{{%s}} is no group of this rule's patterns, nor user, result or results",
                                p.name);
        else if (p.json && p.len != text.len)
            filled = field_fail(at, "{{%s|json}} must be the whole of its string", p.name);
        else if (p.json && m->messages &&
                 val_failed_as(filled = json_parse(at->arena, buf_slice(&out)), "json"))
            filled = field_fail(at, "{{%s}} is not JSON: %s", p.name, val_failure_message(filled));
        i += p.len;
    }
    at->arena->failed |= out.failed;
    if (!filled || out.failed)
        filled = out.failed ? val_out_of_memory() : val_text(at->arena, buf_slice(&out));
    buf_free(&out);
    return filled;
}

val script_fill(const script_match *m, const field_place *at, val v)
{
    arena *a = at->arena;
    if (val_kind_of(v) == VAL_STR)
        return fill_text(m, at, val_slice(v));
    val filled = val_kind_of(v) == VAL_LIST ? val_list(a, NULL, 0) : v;
    for (size_t i = 0; val_at(v, i) && !val_failed(filled); i++) {
        const char *key = val_key_at(v, i).data;
        val member = script_fill(m, at, val_at(v, i));
        filled = val_failed(member) ? member
                 : key              ? val_with(a, filled, key, member)
                                    : val_append(a, filled, member);
    }
    return filled;
}

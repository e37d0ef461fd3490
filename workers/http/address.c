#include "workers/http/address.h"

#include "engine/value/utf8.h"
#include "journal/base/limits.h"
#include "sdk/http/http.h"
#include "sdk/http/placeholders.h"
#include "sdk/http/url.h"

typedef struct {
    arena *arena;
    secrets *hidden;
    problem *why;
    bool failed;
} reading;

/* NULL if `name` is, or if it cannot be read. */
static val read_secret(reading *r, val name)
{
    const char *variable = val_str_or(name, NULL);
    if (!variable || r->failed)
        return NULL;
    slice value = secrets_read(variable);
    r->failed = value.len == 0 || http_header_value_flaw(value) || utf8_valid_len(value) < value.len;
    if (r->failed) {
        problem_set(r->why, "the variable %s %s", variable,
                    value.len == 0 ? "is not set; set it" : "must hold one line of text; correct it");
        return NULL;
    }
    r->arena->failed |= !secrets_add(r->hidden, r->arena, variable, value.data);
    /* Of a value such as "Basic abc", a server echoes the second word. */
    const char *space = memrchr(value.data, ' ', value.len);
    if (space && value.data + value.len - space > LIMIT_KEY_LEAST_BYTES)
        r->arena->failed |= !secrets_add(r->hidden, r->arena, variable, space);
    return val_strn(r->arena, value);
}

static val with_secrets(reading *r, val object, val names)
{
    for (size_t i = 0; i < val_len(names); i++)
        object = val_with(r->arena, object, val_key_at(names, i).data, read_secret(r, val_at(names, i)));
    return object;
}

static void read_url(reading *r, address *to, val settings)
{
    arena *a = r->arena;
    val variable = val_get(settings, "url_env");
    const char *url = val_slice(variable ? read_secret(r, variable) : val_get(settings, "url")).data;
    const char *flaw = variable && !r->failed && !a->failed ? url_flaw(url) : NULL;
    if (flaw)
        r->failed = !problem_set(r->why, "the URL in %s: %s", val_slice(variable).data, flaw);
    to->shown =
        variable ? arena_printf(a, "$%s", val_slice(variable).data) : arena_copy(a, url, strcspn(url, "?"));
    buf whole = {0};
    buf_add_str(&whole, url);
    url_add_query(&whole, a, strchr(url, '?') ? "&" : "?",
                  with_secrets(r, val_get(settings, "query"), val_get(settings, "query_env")));
    a->failed |= whole.failed;
    to->url = arena_copy(a, buf_slice(&whole).data, whole.len);
    buf_free(&whole);
}

/* Of two with one name, the earlier set wins. */
static const char **list_headers(arena *a, const val *sets, size_t set_count)
{
    val all = NULL;
    for (const val *set = sets; set < sets + set_count; set++)
        for (size_t i = 0; i < val_len(*set); i++)
            if (!http_find_header(all, val_key_at(*set, i).data))
                all = val_with(a, all, val_key_at(*set, i).data, val_at(*set, i));
    const char **lines = arena_array(a, val_len(all) + 1, sizeof(char *));
    for (size_t i = 0; lines && i < val_len(all); i++) {
        const char *name = val_key_at(all, i).data, *value = placeholder_text(a, val_at(all, i)).data;
        /* To libcurl, "Name:" removes a header and "Name;" sends an empty one. */
        lines[i] = val_is_null(val_at(all, i))   ? arena_printf(a, "%s:", name)
                   : value[strspn(value, " \t")] ? arena_printf(a, "%s: %s", name, value)
                                                 : arena_printf(a, "%s;", name);
    }
    return lines;
}

bool address_read(address *to, arena *a, val settings, val usual, secrets *hidden, problem *why)
{
    reading r = {a, hidden, why};
    read_url(&r, to, settings);
    val token = read_secret(&r, val_get(settings, "bearer_env"));
    val bearer =
        token ? val_object(a, "Authorization", val_strf(a, "Bearer %s", val_slice(token).data), NULL) : NULL;
    const val sets[] = {with_secrets(&r, bearer, val_get(settings, "headers_env")),
                        val_get(settings, "headers"), usual};
    to->headers = list_headers(a, sets, COUNT_OF(sets));
    return a->failed ? problem_set(why, "out of memory") : !r.failed;
}

effect_verdict address_judge_status(int status, bool once)
{
    if (status == 502 || status == 504) /* a gateway cannot know what the server behind it did */
        return EFFECT_UNKNOWN;
    bool not_begun = status == 408 || status == 429 || status == 503;
    return not_begun || (status >= 500 && !once) ? EFFECT_MAY_RETRY : EFFECT_FINAL;
}

effect_verdict address_judge_outcome(const http_outcome *outcome, bool sent)
{
    return sent ? EFFECT_UNKNOWN : outcome->ending == HTTP_UNUSABLE ? EFFECT_FINAL : EFFECT_MAY_RETRY;
}

const char *address_explain(arena *a, const http_call *call, slice body, const secrets *hidden)
{
    int status = http_status(call);
    const char *location = status / 100 == 3 ? http_header(call, "location") : NULL;
    if (location)
        return val_slice(secrets_hide(hidden, a,
                                      val_strf(a, "HTTP %d, a redirect to %s, which Pawl does not follow",
                                               status, location)))
            .data;
    /* Secrets are hidden before the cut, so that it leaves no half of one. */
    slice text = val_slice(secrets_hide(hidden, a, val_text(a, body)));
    while (text.len > 0 && strchr(" \t\r\n", text.data[text.len - 1]))
        text.len--;
    slice start = utf8_prefix(text, LIMIT_COMMAND_ERROR_BYTES);
    return val_slice(val_strf(a, "HTTP %d%s%.*s%s", status, text.len ? ": " : "", (int)start.len, start.data,
                              start.len < text.len ? "..." : ""))
        .data;
}

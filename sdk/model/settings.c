/* The keys of `model:`. Settings are stored with each run, so whatever would put a key in them is refused,
 * and no message here repeats a value that may be one. */
#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/model/model.h"
#include "sdk/model/script_rules.h"
#include "sdk/value/text.h"

#include <string.h>
#include <strings.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

typedef struct {
    const char *url, *variable, *header;
} service;

static const service OPENAI_SERVICE = {"https://api.openai.com/v1", "OPENAI_API_KEY", "authorization"};
static const service ANTHROPIC_SERVICE = {"https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "x-api-key"};

/* For every provider */

static val check_provider(const field_place *at, val v)
{
    static const char *const NAMES[] = {"openai", "anthropic", "custom", "script", NULL};
    val name = field_word(at, v, NAMES);
    if (val_failed_as(name, "invalid"))
        return field_expected(
            at, "openai (any chat-completions server, local ones too), anthropic, custom or script", v);
    return name;
}

static val check_dollars(const field_place *at, val v)
{
    int64_t micro_dollars = 0;
    if (val_kind_of(v) == VAL_STR && text_parse_money(val_slice(v), &micro_dollars))
        v = val_real(at->arena, (double)micro_dollars / 1e6);
    double dollars = val_real_or(v, -1);
    /* A price for one token, as some catalogues list it, would round to nothing and never trip a budget. */
    if (dollars > 0 && dollars < 1e-4)
        return field_fail(at, "that looks like the price of one token; give dollars a million tokens");
    if (val_failed(v) || (dollars >= 0 && dollars <= LIMIT_MODEL_PRICE))
        return v;
    return field_expected(at, "dollars a million tokens, such as 0.40", v);
}

static val check_price(const field_place *at, val v)
{
    static const field FIELDS[] = {{"input", check_dollars, "dollars a million tokens"},
                                   {"output", check_dollars, "dollars a million tokens"},
                                   {"cache_read", check_dollars},
                                   {"cache_write", check_dollars},
                                   {0}};
    return field_object(at, v, FIELDS);
}

static val check_count(const field_place *at, val v)
{
    return field_integer(at, v, 1, LIMIT_MODEL_TOKENS);
}

static val check_model(const field_place *at, val settings);

static val check_fallback(const field_place *at, val v)
{
    size_t depth = 0;
    for (const field_place *outer = at; outer->up; outer = outer->up)
        depth++;
    if (depth > LIMIT_MODEL_FALLBACKS)
        return field_fail(at, "a model can have at most %d fallbacks; remove some", LIMIT_MODEL_FALLBACKS);
    return check_model(at, v);
}

/* For servers */

static val check_url(const field_place *at, val v)
{
    v = field_line(at, v);
    if (val_failed(v))
        return v;
    const char *url = val_slice(v).data;
    size_t scheme = strncasecmp(url, "https://", 8) == 0 ? 8 : strncasecmp(url, "http://", 7) == 0 ? 7 : 0;
    size_t host = strcspn(url + scheme, "/?#"), end = strcspn(url, "?");
    if (memchr(url + scheme, '@', host))
        return field_fail(at, "a password here would be stored with every run; use api_key_env");
    if (scheme == 0)
        return field_fail(at, "it must start with http:// or https://, such as http://127.0.0.1:8080/v1");
    if (host == 0 || strpbrk(url, " #"))
        return field_fail(at, "expected an address with no space or #, such as http://127.0.0.1:8080/v1");
    const char *query = url + end;
    /* People paste the whole endpoint as often as its base. */
    static const char *const ENDINGS[] = {"/", "/chat/completions", "/messages", "/"};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        size_t len = strlen(ENDINGS[i]);
        while (end >= scheme + host + len && memcmp(url + end - len, ENDINGS[i], len) == 0)
            end -= len;
    }
    return val_strf(at->arena, "%.*s%s", (int)end, url, query);
}

static val check_variable(const field_place *at, val v)
{
    slice name = val_slice(v);
    if (name.len > 0 && strspn(name.data, LETTERS DIGITS "_") == name.len)
        return v;
    return field_fail(at, "expected the name of an environment variable, such as OPENAI_API_KEY, with no $; "
                          "the key itself goes in that variable");
}

static val check_header_name(const field_place *at, val v)
{
    slice name = val_slice(v);
    if (name.len == 0 || strspn(name.data, LETTERS DIGITS "-_.") != name.len)
        return field_expected(at, "the name of a header", v);
    char *lower = arena_copy(at->arena, name.data, name.len);
    for (char *c = lower; c && *c; c++)
        *c = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    return lower ? val_str(at->arena, lower) : val_out_of_memory();
}

static val add_header(const field_place *at, val headers, val value)
{
    arena *a = at->arena;
    val name = check_header_name(at, val_str(a, at->key));
    if (val_failed(name))
        return name;
    const char *key = val_slice(name).data;
    if (strstr(key, "authorization") || strstr(key, "api-key"))
        return field_fail(at,
                          "a key here would be stored with every run; use api_key_env and api_key_header");
    if (strcmp(key, "content-length") == 0 || strcmp(key, "transfer-encoding") == 0)
        return field_fail(at, "Pawl sets this header itself; remove it");
    if (val_kind_of(value) == VAL_INT || val_kind_of(value) == VAL_BOOL)
        value = json_text(a, value);
    value = val_is_null(value) ? value : field_line(at, value);
    return val_failed(value) ? value : val_with(a, headers, key, value);
}

static val check_headers(const field_place *at, val v)
{
    if (val_kind_of(v) != VAL_OBJECT)
        return field_fail(at, "expected an object of names and values");
    val headers = val_object(at->arena, NULL, NULL);
    for (size_t i = 0; i < val_len(v) && !val_failed(headers); i++)
        headers = add_header(FIELD_AT(at, val_key_at(v, i).data), headers, val_at(v, i));
    return headers;
}

static val check_body(const field_place *at, val v)
{
    if (val_kind_of(v) != VAL_OBJECT)
        return field_expected(at, "an object of members to add to each request", v);
    static const char *const LIMITS[] = {"max_tokens", "max_completion_tokens"};
    for (size_t i = 0; i < COUNT_OF(LIMITS); i++)
        if (val_get(v, LIMITS[i]))
            return field_fail(FIELD_AT(at, LIMITS[i]),
                              "budgets would not see it here; set max_tokens beside the model's name");
    return v;
}

static val check_temperature(const field_place *at, val v)
{
    v = field_unquoted(at, v);
    return val_real_or(v, -1) >= 0 ? v : field_expected(at, "a number from 0 up", v);
}

static val check_timeouts(const field_place *at, val v)
{
    static const field FIELDS[] = {{"connect", field_duration},
                                   {"first_byte", field_duration},
                                   {"idle", field_duration},
                                   {"total", field_duration},
                                   {0}};
    return field_object(at, v, FIELDS);
}

static val check_limit_field(const field_place *at, val v)
{
    static const char *const NAMES[] = {"max_tokens", "max_completion_tokens", NULL};
    return field_word(at, v, NAMES);
}

static val check_version(const field_place *at, val v)
{
    const char *text = val_slice(v).data;
    bool dated = val_len(v) == strlen("2023-06-01") && strspn(text, DIGITS "-") == val_len(v) &&
                 text[4] == '-' && text[7] == '-';
    return dated ? v : field_expected(at, "a version such as 2023-06-01", v);
}

static val check_schema_in(const field_place *at, val v)
{
    static const char *const NAMES[] = {"format", "prompt", NULL};
    return field_word(at, v, NAMES);
}

/* The tables */

// clang-format off
#define COMMON_FIELDS \
    {"provider", check_provider}, {"price", check_price}, {"max_tokens", check_count}, {"attempts", check_count}, \
    {"local", field_bool}, {"fallback", check_fallback}, {"context_window", check_count}, \
    {"max_result_chars", check_count}
#define SERVER_FIELDS \
    {"name", field_line, "the model's name, as its server knows it"}, {"base_url", check_url}, \
    {"api_key_env", check_variable}, {"api_key_header", check_header_name}, {"headers", check_headers}, \
    {"body", check_body}, {"temperature", check_temperature}, {"timeouts", check_timeouts}, \
    {"max_concurrent", check_count}, {"schema_in", check_schema_in}
// clang-format on

static const field OPENAI[] = {COMMON_FIELDS, SERVER_FIELDS, {"max_tokens_field", check_limit_field}, {0}};
static const field ANTHROPIC[] = {COMMON_FIELDS, SERVER_FIELDS, {"api_version", check_version}, {0}};
static const field CUSTOM[] = {COMMON_FIELDS,
                               {"client", field_line, "the name that pawl_add_model_client was given"},
                               {"name", field_line},
                               {"options", field_any},
                               {"max_concurrent", check_count},
                               {0}};
static const field SCRIPT[] = {COMMON_FIELDS,
                               {"name", field_line},
                               {"rules", script_check_rules, "a list such as [{say: Hello.}]"},
                               {0}};

static val or_else(arena *a, val settings, const char *key, val usual)
{
    return val_failed(settings) || val_get(settings, key) ? settings : val_with(a, settings, key, usual);
}

/* A provider's usual key goes only to that provider's own address. */
static val with_address(arena *a, val settings, const service *s)
{
    settings = or_else(a, or_else(a, settings, "base_url", val_str(a, s->url)), "api_key_header",
                       val_str(a, s->header));
    bool own = val_is_str(val_get(settings, "base_url"), s->url);
    return own ? or_else(a, settings, "api_key_env", val_str(a, s->variable)) : settings;
}

static val check_openai(const field_place *at, val v)
{
    arena *a = at->arena;
    v = with_address(a, field_object(at, v, OPENAI), &OPENAI_SERVICE);
    const char *url = val_slice(val_get(v, "base_url")).data;
    bool newer = strstr(url, "api.openai.com/") || strstr(url, ".openai.azure.com/");
    return or_else(a, v, "max_tokens_field", val_str(a, newer ? "max_completion_tokens" : "max_tokens"));
}

static val check_anthropic(const field_place *at, val v)
{
    arena *a = at->arena;
    v = with_address(a, field_object(at, v, ANTHROPIC), &ANTHROPIC_SERVICE);
    v = or_else(a, v, "api_version", val_str(a, "2023-06-01"));
    return or_else(a, v, "max_tokens", val_int(a, MODEL_USUAL_MAX_TOKENS));
}

static val check_by_provider(const field_place *at, val settings, val provider)
{
    if (val_is_str(provider, "script"))
        return or_else(at->arena, field_object(at, settings, SCRIPT), "name", provider);
    if (val_is_str(provider, "custom"))
        return or_else(at->arena, field_object(at, settings, CUSTOM), "name", val_get(settings, "client"));
    return val_is_str(provider, "openai") ? check_openai(at, settings) : check_anthropic(at, settings);
}

static val check_model(const field_place *at, val settings)
{
    if (val_kind_of(settings) != VAL_OBJECT)
        return field_expected(at, "an object such as {provider: openai, name: qwen3}", settings);
    if (val_get(settings, "api_key"))
        return field_fail(FIELD_AT(at, "api_key"),
                          "a key here would be stored with every run; put it in an environment variable, and "
                          "name that in api_key_env");
    if (val_is_null(val_get(settings, "provider"))) {
        const char *near = text_nearest_key("provider", settings);
        return field_fail(near ? FIELD_AT(at, near) : at,
                          "\"provider\" is missing; give openai, anthropic, custom or script");
    }
    val provider = check_provider(FIELD_AT(at, "provider"), val_get(settings, "provider"));
    if (val_failed(provider))
        return provider;
    settings = check_by_provider(at, settings, provider);
    int64_t answer = val_int_or(val_get(settings, "max_tokens"), 0);
    if (val_int_or(val_get(settings, "context_window"), INT64_MAX) <= answer)
        return field_fail(FIELD_AT(at, "context_window"),
                          "it leaves no room beside an answer of %lld tokens; lower max_tokens",
                          (long long)answer);
    return settings;
}

const char *model_usual_key(arena *a, val settings)
{
    const field_place at = {a};
    val provider = check_provider(&at, val_get(settings, "provider")), url = val_get(settings, "base_url");
    const service *s = val_is_str(provider, "openai")      ? &OPENAI_SERVICE
                       : val_is_str(provider, "anthropic") ? &ANTHROPIC_SERVICE
                                                           : NULL;
    bool own = s && (val_is_null(url) || val_is_str(check_url(&at, url), s->url));
    return own && val_is_null(val_get(settings, "api_key_env")) ? s->variable : NULL;
}

val model_check_settings(arena *a, val settings)
{
    val checked = check_model(&(field_place){a}, settings);
    a->failed |= checked == val_out_of_memory();
    return checked;
}

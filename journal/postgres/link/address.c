#include "journal/postgres/link/address.h"

#include <libpq-fe.h>
#include <stdlib.h>

enum { LEASE_MS = 12000, PATIENCE_MS = 15000, CONNECT_MS = 5000, LEAST_MS = 100, MOST_MS = 3600000 };
enum { SCHEMA_BYTES = 63 };

static const char DIGITS[] = "0123456789";
static const char *const DEFAULTS[][2] = {
    {"target_session_attrs", "read-write"},
    {"fallback_application_name", "pawl"},
    {"keepalives_idle", "10"},
    {"keepalives_interval", "2"},
    {"keepalives_count", "3"},
};

static bool take_time(int64_t *time_ms, const char *name, const char *text, problem *p)
{
    *time_ms = text[strspn(text, DIGITS)] ? 0 : strtoll(text, NULL, 10);
    return (*time_ms >= LEAST_MS && *time_ms <= MOST_MS) ||
           problem_set(p, "%s must be a number from %d to %d", name, LEAST_MS, MOST_MS);
}

static bool take_schema(pg_address *address, const char *name, problem *p)
{
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789");
    address->schema = name;
    return (len > 0 && len <= SCHEMA_BYTES && !name[len] && !strchr(DIGITS, *name)) ||
           problem_set(p, "schema must be 1 to %d of a-z, 0-9 and _, and not begin with a digit",
                       SCHEMA_BYTES);
}

static const char *value_of(const char *parameter, const char *name)
{
    size_t len = strlen(name);
    return strncmp(parameter, name, len) == 0 && parameter[len] == '=' ? parameter + len + 1 : NULL;
}

/* Leaves in `rest` the URL without our parameters, which libpq would refuse. */
static bool take_ours(pg_address *address, char *url, buf *rest, problem *p)
{
    char separator = '?';
    bool ok = buf_add_str(rest, strsep(&url, "?"));
    for (const char *parameter = NULL, *value = NULL; ok && (parameter = strsep(&url, "&"));) {
        if ((value = value_of(parameter, "schema"))) {
            ok = take_schema(address, value, p);
        } else if ((value = value_of(parameter, "lease_ms"))) {
            ok = take_time(&address->lease_ms, "lease_ms", value, p);
        } else if ((value = value_of(parameter, "patience_ms"))) {
            ok = take_time(&address->patience_ms, "patience_ms", value, p);
        } else if (*parameter) {
            ok = buf_printf(rest, "%c%s", separator, parameter);
            separator = '&';
        }
    }
    return rest->failed ? problem_set(p, "out of memory") : ok;
}

static size_t count_items(const char *list)
{
    size_t count = 1;
    for (; (list = strchr(list, ',')); list++)
        count++;
    return count;
}

static const char *item_at(arena *a, const char *list, size_t index)
{
    for (; index > 0 && strchr(list, ','); index--)
        list = strchr(list, ',') + 1;
    return arena_copy(a, list, strcspn(list, ","));
}

static bool is_for_each_host(const char *keyword)
{
    return strcmp(keyword, "host") == 0 || strcmp(keyword, "hostaddr") == 0 || strcmp(keyword, "port") == 0;
}

static bool check_option(pg_address *address, const PQconninfoOption *option, problem *p)
{
    if (!strstr(option->keyword, "password") && strcasestr(option->val, "password="))
        return problem_set(
            p,
            "a password is inside another part of the URL; begin the parameters with ? and join them with &");
    if (strcmp(option->keyword, "port") == 0 && option->val[strspn(option->val, ",0123456789")])
        return problem_set(p, "a port is not a number; write postgres://USER:PASSWORD@HOST:PORT/DATABASE");
    if (strcmp(option->keyword, "connect_timeout") == 0 && strtol(option->val, NULL, 10) > 0) {
        int64_t seconds = strtoll(option->val, NULL, 10);
        address->connect_ms = seconds < MOST_MS / 1000 ? seconds * 1000 : MOST_MS;
    }
    size_t count = is_for_each_host(option->keyword) ? count_items(option->val) : 1;
    if (count > 1 && address->host_count > 1 && count != address->host_count)
        return problem_set(p, "the numbers of hosts and of ports differ");
    address->host_count = count > 1 ? count : address->host_count;
    return true;
}

static bool take_options(pg_address *address, const PQconninfoOption *options, problem *p)
{
    arena *a = &address->arena;
    size_t room = COUNT_OF(DEFAULTS) + 1;
    for (const PQconninfoOption *option = options; option->keyword; option++, room++)
        if (option->val && !check_option(address, option, p))
            return false;
    address->keywords = arena_array(a, room, sizeof(char *));
    address->values = arena_array(a, address->host_count, sizeof(char **));
    for (size_t host = 0; host < address->host_count && !a->failed; host++) {
        const char **values = address->values[host] = arena_array(a, room, sizeof(char *));
        size_t at = 0;
        for (; values && at < COUNT_OF(DEFAULTS); at++) { /* first, since the last of a keyword counts */
            address->keywords[at] = DEFAULTS[at][0];
            values[at] = DEFAULTS[at][1];
        }
        for (const PQconninfoOption *option = options; values && option->keyword; option++) {
            if (!option->val)
                continue;
            address->keywords[at] = arena_str(a, option->keyword);
            values[at++] =
                is_for_each_host(option->keyword) ? item_at(a, option->val, host) : arena_str(a, option->val);
        }
    }
    return !a->failed || problem_set(p, "out of memory");
}

static bool has_stray_at_sign(const char *url)
{
    const char *start = strstr(url, "://") + strlen("://");
    const char *last = strrchr(start, '@');
    return last && last != start + strcspn(start, "@/?");
}

bool pg_address_parse(pg_address *address, const char *url, problem *p)
{
    *address = (pg_address){.schema = "pawl", LEASE_MS, PATIENCE_MS, CONNECT_MS, .host_count = 1};
    address->url = arena_str(&address->arena, url);
    char *copy = arena_str(&address->arena, url);
    if (address->arena.failed)
        return problem_set(p, "out of memory");
    if (has_stray_at_sign(url))
        return problem_set(p, "in a user's name, a password or a parameter, write @ as %%40, / as %%2F and ? "
                              "as %%3F");
    buf rest = {0};
    bool ok = take_ours(address, copy, &rest, p);
    PQconninfoOption *options = ok ? PQconninfoParse(rest.data, NULL) : NULL;
    if (ok && !options)
        problem_set(p, "the URL is malformed or has an unknown parameter; write "
                       "postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with %% as %%25");
    ok = options && take_options(address, options, p);
    PQconninfoFree(options);
    buf_free(&rest);
    return ok;
}

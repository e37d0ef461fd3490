#include "journal/location.h"

#include "journal/store.h"

#include <string.h>

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool location_is_postgres(const char *location)
{
    return begins_with(location, "postgres://") || begins_with(location, "postgresql://");
}

bool store_is_folder(const char *location)
{
    return location && *location && strcmp(location, "memory:") != 0 && !strstr(location, "://");
}

/* A name may be percent-encoded, so one that is could be anything. */
static bool may_be_secret(const char *parameter, size_t len)
{
    const char *equals = memchr(parameter, '=', len);
    size_t name_len = equals ? (size_t)(equals - parameter) : 0;
    const char *secret = strcasestr(parameter, "password");
    return !equals || memchr(parameter, '%', name_len) || (secret && secret < equals);
}

/* What follows a secret is left out with it, since it may be the rest of a password with a bare `&`. */
static size_t harmless_len(const char *text)
{
    size_t kept = strcspn(text, "?");
    while (text[kept] && !may_be_secret(text + kept + 1, strcspn(text + kept + 1, "&")))
        kept += 1 + strcspn(text + kept + 1, "&");
    return kept;
}

/* People paste passwords with a bare `@`, `/` or `?`, so all from the first `:` to the last `@` goes. */
const char *store_printable(arena *a, const char *location)
{
    const char *start = strstr(location, "://");
    if (!start)
        return arena_str(a, location);
    start += strlen("://");
    const char *end = start + harmless_len(start);
    const char *at = strrchr(start, '@');
    const char *colon = at ? memchr(start, ':', (size_t)(at - start)) : NULL;
    const char *named = strcasestr(start, "password=");
    if (named && at > named)
        return arena_printf(a, "%.*s", (int)((colon && colon < end ? colon : end) - location), location);
    if (!colon)
        return arena_printf(a, "%.*s", (int)(end - location), location);
    return arena_printf(a, "%.*s%.*s", (int)(colon - location), location, (int)harmless_len(at), at);
}

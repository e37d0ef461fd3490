#include "journal/location.h"

#include "journal/store.h"

#include <string.h>

static const char PASSWORD[] = "password=";

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool location_is_postgres(const char *location)
{
    return begins_with(location, "postgres://") || begins_with(location, "postgresql://");
}

/* A mistyped URL, or libpq's other syntax. As a folder it would hide runs from the workers, and show a
 * password in its name. */
static bool is_meant_for_postgres(const char *location)
{
    static const char *const STARTS[] = {"postgres:", "postgresql:", "postgres//", "postgresql//",
                                         "host=",     "hostaddr=",   "port=",      "dbname=",
                                         "user=",     "service=",    PASSWORD};
    for (size_t i = 0; i < COUNT_OF(STARTS); i++)
        if (begins_with(location, STARTS[i]))
            return true;
    return strstr(location, " password=") != NULL;
}

bool store_is_folder(const char *location)
{
    return location && *location && strcmp(location, "memory:") != 0 && !strstr(location, "://") &&
           !is_meant_for_postgres(location);
}

/* A name may be percent-encoded, so one that is could be anything. */
static bool may_be_secret(const char *parameter, size_t len)
{
    const char *equals = memchr(parameter, '=', len);
    size_t name_len = equals ? (size_t)(equals - parameter) : 0;
    const char *secret = strcasestr(parameter, "password");
    return !equals || memchr(parameter, '%', name_len) || (secret && secret < equals);
}

static bool names_the_place(const char *parameter)
{
    static const char *const NAMES[] = {"host=", "port=", "dbname=", "user=", "schema=", "sslmode="};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (begins_with(parameter, NAMES[i]))
            return true;
    return false;
}

/* What follows a secret may be the rest of a password with a bare `&`, so only what is surely not stays. */
static void add_without_secrets(buf *shown, const char *text)
{
    size_t len = strcspn(text, "?");
    buf_add(shown, text, len);
    bool is_past_secret = false;
    for (const char *separator = "?"; text[len];) {
        text += len + 1;
        len = strcspn(text, "&");
        is_past_secret |= may_be_secret(text, len);
        if (!is_past_secret || names_the_place(text)) {
            buf_printf(shown, "%s%.*s", separator, (int)len, text);
            separator = "&";
        }
    }
}

/* People paste passwords with a bare `@`, `/` or `?`, so all from the first `:` to the last `@` goes. An `@`
 * after a `?` or a parameter may be in that one's password, so then nothing past the first `:` is safe. */
static void add_place(buf *shown, const char *text)
{
    const char *at = strrchr(text, '@');
    const char *colon = at ? memchr(text, ':', (size_t)(at - text)) : NULL;
    const char *parameter = strcasestr(text, PASSWORD);
    if (at && (text + strcspn(text, "?") < at || (parameter && parameter < at))) {
        buf_add(shown, text, strcspn(text, ":?"));
        return;
    }
    buf_add(shown, text, colon ? (size_t)(colon - text) : 0);
    add_without_secrets(shown, colon ? at : text);
}

const char *store_printable(arena *a, const char *location)
{
    const char *start = strstr(location, "://");
    if (!start)
        return arena_str(a, location);
    start += strlen("://");
    buf shown = {0};
    buf_add(&shown, location, (size_t)(start - location));
    add_place(&shown, start);
    /* After a wrong separator, the parameter is still there, as part of the path or of another's value. */
    const char *stray = shown.failed ? NULL : strcasestr(shown.data, PASSWORD);
    if (stray)
        buf_truncate(&shown, (size_t)(stray - shown.data));
    const char *kept = shown.failed ? NULL : arena_str(a, shown.data);
    buf_free(&shown);
    return kept;
}

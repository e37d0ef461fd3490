#include "sdk/http/url.h"

#include "sdk/http/placeholders.h"
#include "sdk/value/text.h"

#include <strings.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static const char *literal_flaw(slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        if ((unsigned char)text.data[i] <= ' ' || strchr("#\\\x7F", text.data[i]))
            return "it cannot hold a space, a # or a \\; percent-encode it";
        if (text.data[i] == '{' || text.data[i] == '}')
            return "write a placeholder as {{name}}, and a brace itself as %7B or %7D";
    }
    return NULL;
}

const char *url_flaw(const char *url)
{
    size_t scheme = strncasecmp(url, "https://", 8) == 0 ? 8 : strncasecmp(url, "http://", 7) == 0 ? 7 : 0;
    size_t host = strcspn(url + scheme, "/?#");
    if (scheme == 0 || host == 0)
        return "it must start with http:// or https://, and a host";
    if (memchr(url + scheme, '@', host))
        return "it cannot hold a user or a password; use bearer_env or headers_env";
    if (strstr(url, "${"))
        return "${...} is not expanded; name the variable in url_env or query_env";
    if (memchr(url + scheme, '{', host))
        return "a placeholder may stand only after the host and its /";
    slice rest = slice_of(url), before, name;
    while (placeholder_next(&rest, &before, &name))
        if (literal_flaw(before))
            return literal_flaw(before);
    return literal_flaw(rest);
}

/* Some servers decode a slash before they resolve a path, and some drop what follows a semicolon. */
static bool climbs(slice text)
{
    size_t dots = 0, start = 0;
    for (size_t i = 0; i <= text.len; i++) {
        if (i < text.len && !strchr("/\\;", text.data[i])) {
            dots += text.data[i] == '.';
            continue;
        }
        if (dots == i - start && (dots == 2 || (dots == 1 && text.len == 1)))
            return true;
        dots = 0;
        start = i + 1;
    }
    return false;
}

static val add_value(buf *out, arena *a, slice name, val value)
{
    slice text = placeholder_text(a, value);
    if (val_is_null(value))
        return val_fail(a, "invalid", "the URL needs a value for %s", text_quote(a, name));
    if (!strchr(buf_slice(out).data, '?') && (text.len == 0 || climbs(text)))
        return val_fail(a, "invalid", "%s is part of the URL's path, and so cannot be %s",
                        text_quote(a, name), text_quote(a, text));
    url_add_encoded(out, text);
    return NULL;
}

val url_fill(arena *a, const char *url, val values)
{
    buf out = {0};
    val result = NULL;
    slice rest = slice_of(url), before, name;
    while (!result && placeholder_next(&rest, &before, &name)) {
        buf_add(&out, before.data, before.len);
        result = add_value(&out, a, name, val_getn(values, name));
    }
    buf_add(&out, rest.data, rest.len);
    a->failed |= out.failed;
    if (!result)
        result = out.failed ? val_out_of_memory() : val_strn(a, buf_slice(&out));
    buf_free(&out);
    return result;
}

void url_add_encoded(buf *out, slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] != '\0' && strchr(ALPHANUMERIC "-._~", text.data[i]))
            buf_add(out, text.data + i, 1);
        else
            buf_printf(out, "%%%02X", (unsigned char)text.data[i]);
}

void url_add_query(buf *out, arena *a, const char *first, val query)
{
    for (size_t i = 0; i < val_len(query); i++) {
        val member = val_at(query, i);
        val values = val_kind_of(member) == VAL_LIST ? member : VAL_LIST_OF(a, member);
        for (size_t j = 0; j < val_len(values); j++) {
            if (val_is_null(val_at(values, j)))
                continue;
            buf_add_str(out, first);
            url_add_encoded(out, val_key_at(query, i));
            buf_add_str(out, "=");
            url_add_encoded(out, placeholder_text(a, val_at(values, j)));
            first = "&";
        }
    }
}

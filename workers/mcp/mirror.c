#include "workers/mcp/mirror.h"

#include "sdk/http/http.h"
#include "sdk/http/placeholders.h"

#include <sodium.h>

static const char MARK[] = "x-mcp-header", OPENING[] = "=?base64?", CLOSING[] = "?=";

static size_t count_marks(val v)
{
    /* Under "properties", an object of this name is a property. */
    size_t count = val_get(v, MARK) && val_kind_of(val_get(v, MARK)) != VAL_OBJECT;
    for (size_t i = 0; val_at(v, i); i++)
        count += count_marks(val_at(v, i));
    return count;
}

static bool fits_header(val type)
{
    if (val_kind_of(type) != VAL_LIST)
        return val_is_str(type, "string") || val_is_str(type, "integer") || val_is_str(type, "boolean");
    for (size_t i = 0; i < val_len(type); i++)
        if (!fits_header(val_at(type, i)) && !val_is_str(val_at(type, i), "null"))
            return false;
    return true;
}

static val add_mark(arena *a, val marks, val property, val path)
{
    val mark = val_get(property, MARK);
    val header = val_strf(a, "Mcp-Param-%s", val_slice(mark).data);
    if (val_len(mark) == 0 || strlen(val_slice(mark).data) != val_len(mark) ||
        http_header_name_flaw(val_slice(header)))
        return val_fail(a, "invalid", "an %s is not the name of a header", MARK);
    if (http_find_header(marks, val_slice(header).data))
        return val_fail(a, "invalid", "two arguments have the %s %s", MARK, val_slice(mark).data);
    if (!fits_header(val_get(property, "type")))
        return val_fail(a, "invalid", "the %s %s is not on a string, an integer or a boolean", MARK,
                        val_slice(mark).data);
    return val_with(a, marks, val_slice(header).data, path);
}

static val gather(arena *a, val marks, val schema, val path)
{
    val properties = val_get(schema, "properties");
    for (size_t i = 0; val_kind_of(properties) == VAL_OBJECT && i < val_len(properties) && !val_failed(marks);
         i++) {
        val property = val_at(properties, i),
            inner = val_append(a, path, val_strn(a, val_key_at(properties, i)));
        marks =
            val_get(property, MARK) ? add_mark(a, marks, property, inner) : gather(a, marks, property, inner);
    }
    return marks;
}

val mirror_marks(arena *a, val schema)
{
    val marks = gather(a, NULL, schema, NULL);
    if (!val_failed(marks) && val_len(marks) != count_marks(schema))
        return val_fail(a, "invalid", "an %s is not on a plain property", MARK);
    return marks;
}

val mirror_headers(arena *a, val marks, val arguments)
{
    val headers = NULL;
    for (size_t i = 0; i < val_len(marks); i++) {
        val path = val_at(marks, i), value = arguments;
        for (size_t j = 0; j < val_len(path); j++)
            value = val_getn(value, val_slice(val_at(path, j)));
        headers = val_with(a, headers, val_key_at(marks, i).data, mirror_value(a, value));
    }
    return headers;
}

static bool is_plain(slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if ((unsigned char)text.data[i] < (i == 0 || i + 1 == text.len ? '!' : ' ') ||
            (unsigned char)text.data[i] > '~')
            return false;
    return strncmp(text.data, OPENING, strlen(OPENING)) != 0 ||
           strcmp(text.data + text.len - strlen(CLOSING), CLOSING) != 0;
}

val mirror_value(arena *a, val v)
{
    int64_t whole = 0;
    if (val_is_null(v))
        return NULL;
    slice text = placeholder_text(a, val_to_int(v, &whole) ? val_int(a, whole) : v);
    if (is_plain(text))
        return val_strn(a, text);
    size_t size = sodium_base64_encoded_len(text.len, sodium_base64_VARIANT_ORIGINAL);
    char *encoded = arena_alloc(a, size);
    if (!encoded)
        return val_out_of_memory();
    sodium_bin2base64(encoded, size, (const unsigned char *)text.data, text.len,
                      sodium_base64_VARIANT_ORIGINAL);
    return val_strf(a, "%s%s%s", OPENING, encoded, CLOSING);
}

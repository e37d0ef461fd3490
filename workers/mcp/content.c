#include "workers/mcp/content.h"

#include "engine/value/json.h"
#include "workers/mcp/mirror.h"

static const char *text_of(val object, const char *key)
{
    return val_slice(val_get(object, key)).data;
}

static val keep_tool(arena *a, val tool, bool mirrors)
{
    val schema = val_get(tool, "inputSchema"), marks = mirrors ? mirror_marks(a, schema) : NULL;
    if (val_failed(marks))
        return marks;
    if (val_is_str(val_get(val_get(tool, "execution"), "taskSupport"), "required"))
        return val_fail(a, "invalid", "it runs only as a task");
    return val_object(a, "description", val_get(tool, "description"), "inputSchema", schema, "annotations",
                      val_get(tool, "annotations"), "mirrored", marks, NULL);
}

val content_add_tools(arena *a, val listing, val page, bool mirrors)
{
    val tools = listing ? val_get(listing, "tools") : val_object(a, NULL, NULL),
        left_out = val_get(listing, "left_out");
    for (size_t i = 0; val_at(page, i); i++) {
        const char *name = text_of(val_at(page, i), "name");
        val kept = *name ? keep_tool(a, val_at(page, i), mirrors) : NULL;
        if (val_failed(kept))
            left_out = val_with(a, left_out, name, val_str(a, val_failure_message(kept)));
        else if (kept)
            tools = val_with(a, tools, name, kept);
    }
    return val_object(a, "tools", tools, "left_out", left_out, NULL);
}

/* True if it was text. */
static bool add_part(buf *out, val part)
{
    val resource = val_get(part, "resource"), holder = resource ? resource : part,
        text = val_get(holder, "text");
    if (val_kind_of(text) == VAL_STR) {
        buf_add(out, val_slice(text).data, val_len(text));
        return true;
    }
    static const char *const DETAILS[] = {"name", "uri", "mimeType", "description"};
    buf_printf(out, "[%s", text_of(part, "type"));
    for (size_t i = 0; i < COUNT_OF(DETAILS); i++)
        if (*text_of(holder, DETAILS[i]))
            buf_printf(out, ", %s", text_of(holder, DETAILS[i]));
    buf_add_str(out, val_get(holder, "data") || val_get(holder, "blob") ? ", not shown]" : "]");
    return false;
}

val content_text(arena *a, val result)
{
    val parts = val_get(result, "content"), structured = val_get(result, "structuredContent");
    buf out = {0};
    bool has_text = false;
    for (size_t i = 0; val_at(parts, i); i++) {
        buf_add_str(&out, i > 0 ? "\n" : "");
        has_text |= add_part(&out, val_at(parts, i));
    }
    /* Servers are asked to repeat it as text, and most do. */
    if (!has_text && !val_is_null(structured)) {
        buf_add_str(&out, out.len > 0 ? "\n" : "");
        json_write(&out, structured, JSON_COMPACT);
    }
    a->failed |= out.failed;
    val text = val_text(a, buf_slice(&out));
    buf_free(&out);
    return text;
}

/* NULL if the form cannot be filled in from its defaults. */
static val defaults_of(arena *a, val form)
{
    val fields = val_get(form, "properties"), required = val_get(form, "required"),
        filled = val_object(a, NULL, NULL);
    if (val_kind_of(fields) != VAL_OBJECT)
        return NULL;
    for (size_t i = 0; i < val_len(fields); i++)
        filled = val_with(a, filled, val_key_at(fields, i).data, val_get(val_at(fields, i), "default"));
    for (size_t i = 0; val_at(required, i); i++)
        if (!val_getn(filled, val_slice(val_at(required, i))))
            return NULL;
    return filled;
}

val content_answer(arena *a, val request, val settings)
{
    if (!val_is_str(val_get(request, "method"), "elicitation/create"))
        return NULL;
    val form = val_get(val_get(request, "params"), "requestedSchema");
    val filled = val_is_str(val_get(settings, "elicitation"), "defaults") ? defaults_of(a, form) : NULL;
    return val_object(a, "action", val_str(a, filled ? "accept" : "decline"), "content", filled, NULL);
}

#include "workers/model/wire/wire.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"

val wire_description(val tool)
{
    val description = val_get(tool, "description");
    return val_slice(description).len > 0 ? description : NULL;
}

val wire_parameters(arena *a, val tool)
{
    val schema = val_get(tool, "parameters");
    if (val_kind_of(schema) != VAL_OBJECT)
        schema = NULL;
    if (!val_get(schema, "type"))
        schema = val_with(a, schema, "type", val_str(a, "object"));
    return val_get(schema, "properties") ? schema
                                         : val_with(a, schema, "properties", val_object(a, NULL, NULL));
}

val wire_schema_plea(arena *a, val schema)
{
    return val_strf(
        a, "Give your final answer as JSON alone, with no code fence, that fits this JSON Schema: %s",
        val_slice(json_text(a, schema)).data);
}

int64_t wire_count(val usage, const char *key, int64_t other)
{
    int64_t count = val_int_or(val_get(usage, key), -1);
    return count >= 0 && count <= LIMIT_MODEL_TOKENS ? count : other;
}

val wire_merge(arena *a, val body, val more)
{
    if (!more || val_failed(body))
        return body;
    if (val_kind_of(body) == VAL_LIST && val_kind_of(more) == VAL_LIST) {
        for (size_t i = 0; i < val_len(more); i++)
            body = val_append(a, body, val_at(more, i));
        return body;
    }
    if (val_kind_of(body) != VAL_OBJECT || val_kind_of(more) != VAL_OBJECT)
        return val_is_null(more) ? NULL : more;
    for (size_t i = 0; i < val_len(more); i++) {
        const char *key = val_key_at(more, i).data;
        body = val_with(a, body, key, wire_merge(a, val_get(body, key), val_at(more, i)));
    }
    return body;
}

#include "workers/model/wire/output_schema.h"

#include "engine/value/json.h"

#include <string.h>

static bool listed(const char *const *words, const char *word)
{
    for (; *words; words++)
        if (strcmp(*words, word) == 0)
            return true;
    return false;
}

static bool has_type(val schema, const char *type)
{
    return val_is_str(val_get(schema, "type"), type) || val_holds_str(val_get(schema, "type"), type);
}

static bool is_definition(const char *reference)
{
    return strncmp(reference, "#/$defs/", strlen("#/$defs/")) == 0;
}

/* Arrays */

static val each_with_items(arena *a, val schemas)
{
    val filled = val_kind_of(schemas) == VAL_LIST ? val_list(a, NULL, 0) : schemas;
    for (size_t i = 0; val_at(schemas, i); i++) {
        const char *key = val_key_at(schemas, i).data;
        val each = output_schema_with_items(a, val_at(schemas, i));
        if (!key)
            filled = val_append(a, filled, each);
        else if (each != val_at(schemas, i))
            filled = val_with(a, filled, key, each);
    }
    return filled;
}

val output_schema_with_items(arena *a, val schema)
{
    static const char *const ONE[] = {"items", "additionalProperties", NULL};
    static const char *const MANY[] = {"properties", "$defs", "definitions", "prefixItems",
                                       "anyOf",      "oneOf", "allOf",       NULL};
    if (val_kind_of(schema) != VAL_OBJECT)
        return schema;
    val filled = schema;
    for (size_t i = 0; i < val_len(schema); i++) {
        const char *key = val_key_at(schema, i).data;
        val member = val_at(schema, i);
        val inner = listed(ONE, key)    ? output_schema_with_items(a, member)
                    : listed(MANY, key) ? each_with_items(a, member)
                                        : member;
        if (inner != member)
            filled = val_with(a, filled, key, inner);
    }
    bool bare = has_type(schema, "array") && !val_get(schema, "items");
    return bare ? val_with(a, filled, "items", val_object(a, NULL, NULL)) : filled;
}

/* Wrapping */

bool output_schema_needs_wrapping(val schema)
{
    return schema && (!val_is_str(val_get(schema, "type"), "object") || val_get(schema, "anyOf") ||
                      val_get(schema, "oneOf") || val_get(schema, "allOf"));
}

/* Makes pointers into the old root follow it. Those into $defs stay, since $defs stays at the root. */
static val repoint(arena *a, val v)
{
    val moved = val_kind_of(v) == VAL_LIST ? val_list(a, NULL, 0) : v;
    for (size_t i = 0; val_at(v, i); i++) {
        const char *key = val_key_at(v, i).data, *target = val_str_or(val_at(v, i), "");
        bool pointer =
            key && strcmp(key, "$ref") == 0 && (strcmp(target, "#") == 0 || strncmp(target, "#/", 2) == 0);
        val member = pointer && !is_definition(target) ? val_strf(a, "#/properties/value%s", target + 1)
                                                       : repoint(a, val_at(v, i));
        if (!key)
            moved = val_append(a, moved, member);
        else if (member != val_at(v, i))
            moved = val_with(a, moved, key, member);
    }
    return moved;
}

val output_schema_wrap(arena *a, val schema)
{
    val inner = repoint(a, schema), definitions = val_get(inner, "$defs");
    if (val_kind_of(inner) == VAL_OBJECT)
        inner = val_with(a, val_with(a, val_with(a, inner, "$defs", NULL), "$schema", NULL), "$id", NULL);
    return val_object(a, "type", val_str(a, "object"), "properties", val_object(a, "value", inner, NULL),
                      "required", VAL_LIST_OF(a, val_str(a, "value")), "additionalProperties",
                      val_bool(false), "$defs", definitions, NULL);
}

val output_schema_unwrap(arena *a, val answer)
{
    val wrapper = json_parse(a, val_slice(answer)), inner = val_get(wrapper, "value");
    return inner && val_len(wrapper) == 1 ? json_text(a, inner) : answer;
}

/* Narrowing */

static const char *const COMMON[] = {"type", "description", "title", "required",
                                     "enum", "const",       "$ref",  NULL};
static const char *const BOUNDS[] = {"pattern",  "multipleOf",       "minimum",
                                     "maximum",  "exclusiveMinimum", "exclusiveMaximum",
                                     "minItems", "maxItems",         NULL};
static const char *const NOTES[] = {"$schema", "$comment", NULL};
static const char *const FORMATS[] = {"date-time", "time", "date", "duration", "email",
                                      "hostname",  "ipv4", "ipv6", "uuid",     NULL};
/* These admit members or items that closing the schema would shut out. */
static const char *const OPENING[] = {"patternProperties", "prefixItems", "allOf", "if",
                                      "dependentSchemas",  NULL};

typedef struct {
    arena *arena;
    val root;
    bool strict; /* OpenAI: bounds are enforced, every member is required, and nothing is left to prose */
} dialect;

static val narrow(const dialect *d, val schema);

static val narrow_each(const dialect *d, val schemas)
{
    val narrowed = val_kind_of(schemas) == VAL_LIST ? val_list(d->arena, NULL, 0) : schemas;
    for (size_t i = 0; i < val_len(schemas); i++) {
        val each = narrow(d, val_at(schemas, i));
        const char *key = val_key_at(schemas, i).data;
        if (!each)
            return NULL;
        narrowed = key ? val_with(d->arena, narrowed, key, each) : val_append(d->arena, narrowed, each);
    }
    return narrowed;
}

static bool can_close(const dialect *d, val schema)
{
    val properties = val_get(schema, "properties"), required = val_get(schema, "required");
    val others = val_get(schema, "additionalProperties");
    if (others ? !val_equal(others, val_bool(false)) : val_len(properties) == 0)
        return false;
    for (size_t i = 0; i < val_len(required); i++)
        if (!val_getn(properties, val_slice(val_at(required, i))))
            return false;
    return !d->strict || val_len(required) == val_len(properties);
}

static bool can_express(const dialect *d, val schema)
{
    const char *target = val_str_or(val_get(schema, "$ref"), NULL);
    if (target)
        return (is_definition(target) && val_get(val_get(d->root, "$defs"), target + strlen("#/$defs/")) &&
                (!d->strict || val_len(schema) == 1)) ||
               (d->strict && val_len(schema) == 1 && strcmp(target, "#") == 0);
    val choices = val_get(schema, "enum"), constant = val_get(schema, "const");
    for (size_t i = 0; i < val_len(choices); i++)
        if (val_kind_of(val_at(choices, i)) >= VAL_LIST)
            return false;
    if (val_get(schema, "anyOf") || val_get(schema, "oneOf"))
        return !val_get(schema, "type") && !val_get(schema, "properties");
    if (val_kind_of(constant) >= VAL_LIST || (has_type(schema, "object") && !can_close(d, schema)) ||
        (has_type(schema, "array") && !val_get(schema, "items")))
        return false;
    return val_get(schema, "type") || (!d->strict && (choices || constant));
}

static bool is_enforced(const dialect *d, const char *key, val member)
{
    if (strcmp(key, "format") == 0)
        return listed(FORMATS, val_str_or(member, ""));
    return listed(COMMON, key) || (d->strict && listed(BOUNDS, key));
}

static val narrow(const dialect *d, val schema)
{
    arena *a = d->arena;
    if (!can_express(d, schema))
        return NULL;
    val narrowed = NULL, prose = NULL;
    for (size_t i = 0; i < val_len(schema); i++) {
        const char *key = val_key_at(schema, i).data;
        val member = val_at(schema, i);
        if (strcmp(key, "oneOf") == 0 && !d->strict && !val_get(schema, "anyOf"))
            key = "anyOf";
        if (listed(NOTES, key) || strcmp(key, "additionalProperties") == 0)
            continue;
        if (strcmp(key, "properties") == 0 || strcmp(key, "$defs") == 0 || strcmp(key, "anyOf") == 0) {
            member = narrow_each(d, member);
        } else if (strcmp(key, "items") == 0) {
            member = narrow(d, member);
        } else if (!is_enforced(d, key, member)) {
            if (d->strict || listed(OPENING, key))
                return NULL;
            prose = val_with(a, prose, key, member);
            continue;
        }
        if (!member)
            return NULL;
        narrowed = val_with(a, narrowed, key, member);
    }
    if (prose) {
        const char *description = val_str_or(val_get(schema, "description"), "");
        narrowed = val_with(a, narrowed, "description",
                            val_strf(a, "%s%sIt must also satisfy %s", description, *description ? "\n" : "",
                                     val_slice(json_text(a, prose)).data));
    }
    return has_type(schema, "object") ? val_with(a, narrowed, "additionalProperties", val_bool(false))
                                      : narrowed;
}

val output_schema_for_openai(arena *a, val schema)
{
    return narrow(&(dialect){a, schema, true}, schema);
}

/* Whether every reference in `v` is to one of the `settled` definitions. */
static bool rests_on(val v, val settled)
{
    const char *target = val_str_or(val_get(v, "$ref"), NULL);
    if (target && !(is_definition(target) && val_get(settled, target + strlen("#/$defs/"))))
        return false;
    for (size_t i = 0; val_at(v, i); i++)
        if (!rests_on(val_at(v, i), settled))
            return false;
    return true;
}

static bool is_recursive(arena *a, val definitions)
{
    val settled = NULL;
    for (size_t before = SIZE_MAX; val_len(settled) != before && !val_failed(settled);) {
        before = val_len(settled);
        for (size_t i = 0; i < val_len(definitions); i++) {
            const char *name = val_key_at(definitions, i).data;
            if (!val_get(settled, name) && rests_on(val_at(definitions, i), settled))
                settled = val_with(a, settled, name, val_null());
        }
    }
    return val_len(settled) < val_len(definitions);
}

val output_schema_for_anthropic(arena *a, val schema)
{
    return is_recursive(a, val_get(schema, "$defs")) ? NULL : narrow(&(dialect){a, schema, false}, schema);
}

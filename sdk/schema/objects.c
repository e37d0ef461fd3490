/* The keywords for objects. */
#include "sdk/schema/validator.h"

#include "sdk/value/text.h"

static const char *quote(const schema_visit *v, slice key)
{
    return text_quote(&v->validator->scratch, key);
}

/* `because` is the property that requires these; its data is NULL if they are always required. */
static bool has_all(const schema_visit *v, val names, slice because)
{
    bool fits = schema_spend(v, val_len(names));
    for (size_t i = 0; i < val_len(names) && schema_goes_on(v, fits); i++) {
        slice name = val_slice(val_at(names, i));
        if (val_getn(v->value, name))
            continue;
        fits = because.data ? SCHEMA_FAULT(v, "the property %s is missing, and %s needs it", quote(v, name),
                                           quote(v, because))
                            : SCHEMA_FAULT(v, "the required property %s is missing", quote(v, name));
    }
    return fits;
}

static bool report_not_allowed(const schema_visit *v, slice key)
{
    enum { SHOWN = 20 };
    buf *text = schema_begin_fault(v);
    if (!text)
        return false;
    val known = val_get(v->schema, "properties");
    const char *near = text_nearest_key(key.data, known);
    buf_printf(text, "the property %s is not allowed", quote(v, key));
    if (near) {
        buf_printf(text, " (did you mean %s?)", quote(v, slice_of(near)));
        return false;
    }
    for (size_t i = 0; i < val_len(known) && i < SHOWN; i++)
        buf_printf(text, "%s%s", i ? ", " : " (there are ", quote(v, val_key_at(known, i)));
    buf_add_str(text, val_len(known) > SHOWN ? " and more)" : val_len(known) > 0 ? ")" : "");
    return false;
}

static bool fits_name(const schema_visit *v, slice key)
{
    val schema = val_get(v->schema, "propertyNames");
    if (!schema)
        return true;
    arena brief = {0};
    val name = val_text(&brief, key);
    bool fits = val_failed(name)
                    ? schema_no_memory(v)
                    : schema_spend(v, key.len / 16) && schema_fits(v->validator, NULL, v->at, schema, name);
    arena_free(&brief);
    return fits ||
           SCHEMA_FAULT(v, "the property name %s must fit %s", quote(v, key), schema_excerpt(v, schema));
}

static bool fits_member(const schema_visit *v, size_t index)
{
    const schema_place at = schema_place_of(v->at, v->value, index);
    val member = val_at(v->value, index), by_pattern = val_get(v->schema, "patternProperties");
    val schema = val_getn(val_get(v->schema, "properties"), at.key);
    bool described = schema != NULL;
    bool fits = !schema || schema_fits(v->validator, v->out, &at, schema, member);
    for (size_t i = 0; i < val_len(by_pattern) && schema_goes_on(v, fits); i++) {
        if (schema_matches(v, val_key_at(by_pattern, i), at.key)) {
            described = true;
            fits &= schema_fits(v->validator, v->out, &at, val_at(by_pattern, i), member);
        }
    }
    schema = described ? NULL : val_get(v->schema, "additionalProperties");
    if (schema == val_bool(false))
        return report_not_allowed(v, at.key);
    return schema ? schema_fits(v->validator, v->out, &at, schema, member) : fits;
}

static bool fits_dependents(const schema_visit *v, slice key)
{
    bool fits = has_all(v, val_getn(val_get(v->schema, "dependentRequired"), key), key);
    val schema = val_getn(val_get(v->schema, "dependentSchemas"), key);
    if (schema && schema_goes_on(v, fits))
        fits &= schema_fits(v->validator, v->out, v->at, schema, v->value);
    return fits;
}

bool schema_fits_object(const schema_visit *v)
{
    bool fits = has_all(v, val_get(v->schema, "required"), (slice){0});
    fits &= schema_fits_count(v, val_len(v->value), "minProperties", "maxProperties", "properties");
    for (size_t i = 0; i < val_len(v->value) && schema_goes_on(v, fits); i++) {
        slice key = val_key_at(v->value, i);
        fits &= schema_spend(v, 1) && fits_name(v, key) && fits_member(v, i) && fits_dependents(v, key);
    }
    return fits;
}

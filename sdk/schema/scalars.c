/* The keywords for strings and numbers, and "const" and "enum". */
#include "sdk/schema/validator.h"

#include "engine/value/utf8.h"

bool schema_fits_string(const schema_visit *v)
{
    slice text = val_slice(v->value);
    bool fits = true;
    if (val_get(v->schema, "minLength") || val_get(v->schema, "maxLength"))
        fits = schema_spend(v, text.len / 16) &&
               schema_fits_count(v, utf8_count(text), "minLength", "maxLength", "characters");
    val pattern = val_get(v->schema, "pattern");
    if (pattern && schema_goes_on(v, fits) && !schema_matches(v, val_slice(pattern), text))
        return SCHEMA_FAULT(v, "%s does not match the pattern %s", schema_excerpt(v, v->value),
                            schema_excerpt(v, pattern));
    return fits;
}

static bool is_multiple(val v, val divisor)
{
    number_text rooms[2];
    decimal exact = val_decimal(v, &rooms[0]), exact_divisor = val_decimal(divisor, &rooms[1]);
    return decimal_is_multiple(&exact, &exact_divisor);
}

bool schema_fits_number(const schema_visit *v)
{
    static const struct {
        const char *keyword, *phrase;
        int lowest, highest; /* of the comparisons with the bound that are allowed */
    } bounds[] = {{"minimum", "at least", 0, 1},
                  {"maximum", "at most", -1, 0},
                  {"exclusiveMinimum", "more than", 1, 1},
                  {"exclusiveMaximum", "less than", -1, -1}};
    bool fits = true;
    for (size_t i = 0; i < COUNT_OF(bounds) && fits; i++) {
        val bound = val_get(v->schema, bounds[i].keyword);
        if (!bound)
            continue;
        int order = val_compare_numbers(v->value, bound);
        if (order < bounds[i].lowest || order > bounds[i].highest)
            fits = SCHEMA_FAULT(v, "must be %s %s, but is %s", bounds[i].phrase, schema_excerpt(v, bound),
                                schema_excerpt(v, v->value));
    }
    val divisor = val_get(v->schema, "multipleOf");
    if (divisor && !is_multiple(v->value, divisor))
        return SCHEMA_FAULT(v, "must be a multiple of %s, but is %s", schema_excerpt(v, divisor),
                            schema_excerpt(v, v->value));
    return fits;
}

static bool report_not_listed(const schema_visit *v, val allowed)
{
    enum { SHOWN = 20 };
    if (val_len(allowed) == 0)
        return SCHEMA_FAULT(v, "nothing is allowed here; remove it");
    buf *text = schema_begin_fault(v);
    if (!text)
        return false;
    for (size_t i = 0; i < val_len(allowed) && i < SHOWN; i++)
        buf_printf(text, "%s%s", i ? ", " : "must be one of ", schema_excerpt(v, val_at(allowed, i)));
    if (val_len(allowed) > SHOWN)
        buf_printf(text, " and %zu more", val_len(allowed) - SHOWN);
    buf_printf(text, ", but is %s", schema_excerpt(v, v->value));
    return false;
}

bool schema_fits_constants(const schema_visit *v)
{
    val only = val_get(v->schema, "const"), allowed = val_get(v->schema, "enum");
    if (only && !schema_equal(v, only, v->value))
        return SCHEMA_FAULT(v, "must be %s, but is %s", schema_excerpt(v, only), schema_excerpt(v, v->value));
    for (size_t i = 0; i < val_len(allowed) && schema_goes_on(v, true); i++)
        if (schema_equal(v, val_at(allowed, i), v->value))
            return true;
    return !allowed || report_not_listed(v, allowed);
}

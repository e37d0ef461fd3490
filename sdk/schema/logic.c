/* The keywords that apply other schemas to the same value. */
#include "sdk/schema/validator.h"

#include "sdk/schema/type.h"

static bool applies(const schema_visit *v, schema_report *out, val schema)
{
    return schema_fits(v->validator, out, v->at, schema, v->value);
}

/* NULL if `schema` has no "$ref", or if the validator has stopped. */
static val referred_by(const schema_visit *v, val schema)
{
    val reference = val_get(schema, "$ref");
    if (!reference || !schema_spend(v, 1 + val_len(reference) / 16))
        return NULL;
    val target = schema_resolve(&v->validator->scratch, v->validator->root, reference);
    if (!target)
        schema_no_memory(v);
    return target;
}

/* True only if `choice` cannot fit, as its type or a tag such as "kind": {"const": "card"} shows. */
static bool ruled_out(const schema_visit *v, val choice)
{
    for (; choice; choice = referred_by(v, choice)) {
        val properties = val_get(choice, "properties");
        if (!schema_spend(v, 1 + val_len(properties) / 4) ||
            !schema_type_allows(val_get(choice, "type"), v->value))
            return true;
        for (size_t i = 0; i < val_len(properties); i++) {
            val tag = val_get(val_at(properties, i), "const");
            val found = tag ? val_getn(v->value, val_key_at(properties, i)) : NULL;
            if (found && !schema_equal(v, tag, found))
                return true;
        }
    }
    return false;
}

static bool report_no_choice(const schema_visit *v, val choices)
{
    enum { EXPLAINED_CHOICES = 6, DEEPEST_EXPLANATION = 2 };
    buf *text = schema_begin_fault(v);
    if (!text)
        return false;
    buf_printf(text, "fits none of the %zu choices", val_len(choices));
    if (v->out->nesting == DEEPEST_EXPLANATION)
        return false;
    for (size_t i = 0; i < val_len(choices) && i < EXPLAINED_CHOICES; i++) {
        schema_report reason = {.room = 1, .nesting = v->out->nesting + 1};
        applies(v, &reason, val_at(choices, i));
        buf_printf(text, " (choice %zu, %s)", i + 1, buf_slice(&reason.text).data);
        text->failed |= reason.text.failed;
        buf_free(&reason.text);
    }
    return false;
}

static bool fits_choices(const schema_visit *v, val choices, bool only_one)
{
    /* Where one choice is plainly the one that was meant, its faults are the useful ones. */
    val meant = NULL;
    size_t possible = 0;
    for (size_t i = 0; v->out && i < val_len(choices) && possible < 2; i++) {
        if (!ruled_out(v, val_at(choices, i))) {
            meant = val_at(choices, i);
            possible++;
        }
    }
    if (possible == 1)
        return applies(v, v->out, meant);
    size_t fitting = 0; /* counted from 1 */
    for (size_t i = 0; i < val_len(choices) && (only_one || !fitting) && schema_goes_on(v, true); i++) {
        if (!applies(v, NULL, val_at(choices, i)))
            continue;
        if (fitting)
            return SCHEMA_FAULT(v, "must fit just one choice, but fits both choice %zu and choice %zu",
                                fitting, i + 1);
        fitting = i + 1;
    }
    return fitting || report_no_choice(v, choices);
}

bool schema_fits_logic(const schema_visit *v)
{
    val other = referred_by(v, v->schema);
    bool fits = !other || applies(v, v->out, other);
    other = val_get(v->schema, "allOf");
    for (size_t i = 0; i < val_len(other) && schema_goes_on(v, fits); i++)
        fits &= applies(v, v->out, val_at(other, i));
    other = val_get(v->schema, "anyOf");
    if (other && schema_goes_on(v, fits))
        fits &= fits_choices(v, other, false);
    other = val_get(v->schema, "oneOf");
    if (other && schema_goes_on(v, fits))
        fits &= fits_choices(v, other, true);
    other = val_get(v->schema, "not");
    if (other && schema_goes_on(v, fits) && applies(v, NULL, other))
        fits = SCHEMA_FAULT(v, "must not fit %s", schema_excerpt(v, other));
    other = val_get(v->schema, "if");
    if (other && schema_goes_on(v, fits)) {
        other = val_get(v->schema, applies(v, NULL, other) ? "then" : "else");
        fits &= !other || applies(v, v->out, other);
    }
    return fits;
}

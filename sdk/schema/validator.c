#include "sdk/schema/validator.h"

#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/schema/pattern.h"
#include "sdk/schema/schema.h"
#include "sdk/schema/type.h"
#include "sdk/value/text.h"

buf *schema_begin_fault(const schema_visit *v)
{
    schema_report *out = v->out;
    if (!out || v->validator->stopped != RUNNING || out->faults++ >= out->room)
        return NULL;
    buf_add_str(&out->text, out->faults > 1 ? "; " : "");
    schema_place_write(&out->text, v->at);
    buf_add_str(&out->text, ": ");
    return &out->text;
}

bool schema_fault(const schema_visit *v, const char *format, ...)
{
    buf *text = schema_begin_fault(v);
    if (text) {
        va_list args;
        va_start(args, format);
        buf_vprintf(text, format, args);
        va_end(args);
    }
    return false;
}

bool schema_no_memory(const schema_visit *v)
{
    v->validator->stopped = STOPPED_BY_MEMORY;
    return false;
}

static bool stop(const schema_visit *v, const char *cause)
{
    validator *state = v->validator;
    if (state->stopped == RUNNING) {
        state->stopped = STOPPED_BY_LIMIT;
        schema_place_write(&state->why_stopped, v->at);
        buf_printf(&state->why_stopped, ": cannot be checked within the limits: %s", cause);
    }
    return false;
}

bool schema_spend(const schema_visit *v, size_t work)
{
    v->validator->work -= (int64_t)work;
    if (v->validator->work < 0)
        return stop(v, "it takes too much work; use a smaller value or a simpler schema");
    return v->validator->stopped == RUNNING;
}

bool schema_equal(const schema_visit *v, val a, val b)
{
    return schema_spend(v, 1 + (val_size(a) < val_size(b) ? val_size(a) : val_size(b)) / 16) &&
           val_equal(a, b);
}

bool schema_matches(const schema_visit *v, slice source, slice text)
{
    validator *state = v->validator;
    if (!schema_spend(v, 1 + source.len / 16))
        return false;
    schema_pattern *pattern = map_get(&state->patterns, source);
    if (!pattern) {
        pattern = schema_pattern_compile(&state->scratch, source, NULL);
        if (!pattern || !map_put(&state->patterns, source, pattern)) {
            schema_pattern_free(pattern);
            return schema_no_memory(v);
        }
    }
    pattern_verdict verdict = schema_pattern_search(pattern, text, &state->work);
    if (verdict == PATTERN_TOO_COSTLY)
        return stop(v, "a pattern takes too much work on it; use shorter text or a simpler pattern");
    return verdict == PATTERN_NO_MEMORY ? schema_no_memory(v) : verdict == PATTERN_MATCHES;
}

const char *schema_excerpt(const schema_visit *v, val shown)
{
    return json_excerpt(&v->validator->scratch, shown);
}

bool schema_fits_count(const schema_visit *v, size_t count, const char *least, const char *most,
                       const char *unit)
{
    val low = val_get(v->schema, least), high = val_get(v->schema, most);
    if (low && (double)count < val_real_or(low, 0))
        return SCHEMA_FAULT(v, "the number of %s must be at least %s, but is %zu", unit,
                            schema_excerpt(v, low), count);
    if (high && (double)count > val_real_or(high, 0))
        return SCHEMA_FAULT(v, "the number of %s must be at most %s, but is %zu", unit,
                            schema_excerpt(v, high), count);
    return true;
}

static bool fits_type(const schema_visit *v)
{
    val types = val_get(v->schema, "type");
    if (schema_type_allows(types, v->value))
        return true;
    buf *text = schema_begin_fault(v);
    if (!text)
        return false;
    bool several = val_kind_of(types) == VAL_LIST;
    for (size_t i = 0; i < (several ? val_len(types) : 1); i++)
        buf_printf(text, "%s %s", i ? " or" : "expected",
                   schema_type_phrase(several ? val_at(types, i) : types));
    buf_printf(text, ", but found %s", text_describe(&v->validator->scratch, v->value));
    return false;
}

static bool fits_kind(const schema_visit *v)
{
    switch (val_kind_of(v->value)) {
    case VAL_INT:
    case VAL_REAL:
        return schema_fits_number(v);
    case VAL_STR:
        return schema_fits_string(v);
    case VAL_LIST:
        return schema_fits_list(v);
    case VAL_OBJECT:
        return schema_fits_object(v);
    default:
        return true;
    }
}

bool schema_fits(validator *state, schema_report *out, const schema_place *at, val schema, val value)
{
    const schema_visit v = {state, out, at, schema, value};
    /* A number may have any count of digits, and is read anew by each keyword. */
    if (!schema_spend(&v, 1 + (val_is_number(value) ? val_size(value) / 4 : 0)))
        return false;
    if (val_kind_of(schema) == VAL_BOOL)
        return val_is_true(schema) || SCHEMA_FAULT(&v, "nothing is allowed here; remove it");
    if (state->depth == LIMIT_SCHEMA_DEPTH)
        return stop(&v, "it is nested too deeply; use a flatter value");
    /* After either of these, whatever else is wrong would only distract. */
    if (!fits_type(&v) || !schema_fits_constants(&v))
        return false;
    state->depth++;
    bool fits = fits_kind(&v);
    if (schema_goes_on(&v, fits))
        fits &= schema_fits_logic(&v);
    state->depth--;
    return fits;
}

static val verdict(arena *a, const validator *state, const schema_report *report, bool fits)
{
    if (state->stopped == STOPPED_BY_MEMORY || state->scratch.failed || state->why_stopped.failed ||
        report->text.failed) {
        a->failed = true;
        return val_out_of_memory();
    }
    if (state->stopped == STOPPED_BY_LIMIT)
        return val_fail(a, "invalid", "%s%s%s", buf_slice(&report->text).data, report->faults ? "; " : "",
                        state->why_stopped.data);
    if (fits)
        return NULL;
    return val_fail(a, "invalid", "%s%s", buf_slice(&report->text).data,
                    report->faults > report->room ? "; and more" : "");
}

val schema_validate(arena *a, val schema, val v)
{
    validator state = {.root = schema,
                       .work = LIMIT_SCHEMA_WORK + LIMIT_SCHEMA_WORK_A_BYTE * (int64_t)val_size(v)};
    schema_report report = {.room = LIMIT_SCHEMA_ERRORS};
    bool fits = schema_fits(&state, &report, NULL, schema, v);
    val failure = verdict(a, &state, &report, fits);
    size_t cursor = 0;
    for (schema_pattern *pattern = NULL; (pattern = map_next(&state.patterns, &cursor));)
        schema_pattern_free(pattern);
    map_free(&state.patterns);
    buf_free(&state.why_stopped);
    buf_free(&report.text);
    arena_free(&state.scratch);
    return failure;
}

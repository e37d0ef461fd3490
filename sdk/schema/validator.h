/* The state of one validation, and what its parts share.
 *
 * 1. A part returns whether the value fits, and tells `out` what does not. With `out` NULL nobody listens.
 * 2. Once `stopped` is set every verdict is void, so that "not" cannot turn a limit into a pass.
 * 3. Every loop and every recursion spends work. */
#pragma once

#include "journal/base/map.h"
#include "sdk/schema/place.h"

typedef struct {
    val root;
    arena scratch;
    map patterns; /* compiled, by their source */
    int64_t work; /* left */
    size_t depth;
    enum { RUNNING, STOPPED_BY_LIMIT, STOPPED_BY_MEMORY } stopped;
    buf why_stopped;
} validator;

typedef struct {
    buf text;
    size_t faults;
    size_t room;    /* the faults that it will name */
    size_t nesting; /* how many explanations of choices it is inside */
} schema_report;

/* A schema, and the value that it is applied to. */
typedef struct {
    validator *validator;
    schema_report *out;
    const schema_place *at;
    val schema, value;
} schema_visit;

bool schema_fits(validator *state, schema_report *out, const schema_place *at, val schema, val value);
bool schema_fits_string(const schema_visit *v);
bool schema_fits_number(const schema_visit *v);
bool schema_fits_constants(const schema_visit *v);
bool schema_fits_list(const schema_visit *v);
bool schema_fits_object(const schema_visit *v);
bool schema_fits_logic(const schema_visit *v);

/* Whether to look further, given the verdict so far. */
static inline bool schema_goes_on(const schema_visit *v, bool fits)
{
    return v->validator->stopped == RUNNING && (fits || (v->out && v->out->faults <= v->out->room));
}

/* Counts a fault and writes its place. Returns where its cause goes, or NULL if it is not wanted. */
buf *schema_begin_fault(const schema_visit *v);
/* Both return false. The arguments of the macro are evaluated only if the fault is wanted. */
bool schema_fault(const schema_visit *v, const char *format, ...) PRINTF_LIKE(2, 3);
#define SCHEMA_FAULT(v, ...) ((v)->out && schema_fault(v, __VA_ARGS__))
bool schema_no_memory(const schema_visit *v);

/* False, with the validator stopped, if there is not that much left. */
bool schema_spend(const schema_visit *v, size_t work);
bool schema_equal(const schema_visit *v, val a, val b);
bool schema_matches(const schema_visit *v, slice pattern, slice text);
/* Holds `count` to the two keywords that bound it. `unit` is a plural noun. */
bool schema_fits_count(const schema_visit *v, size_t count, const char *least, const char *most,
                       const char *unit);
const char *schema_excerpt(const schema_visit *v, val shown);

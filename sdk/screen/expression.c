/* Finds the matches of a PCRE2 expression. While the text is growing, a hard partial match tells where one
 * could still begin. */
#include "journal/base/limits.h"
#include "sdk/screen/finder.h"

#include <stdatomic.h>
#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    EAGER_BYTES = 32, /* an open match that is longer is tried again only when it has grown by a quarter */
    BYTES_A_STEP = 8, /* running over characters is that much cheaper than trying an item */
};

typedef struct {
    finder base;
    pcre2_code *code;
    _Atomic(pcre2_code *) partial_code; /* a form's, once a stream has needed it */
    bool (*confirm)(slice match);
    bool streams;
    uint32_t least_bytes; /* of a text that can match, if that is known */
    int64_t steps_a_byte; /* 0 if its work is not counted */
} expression_finder;

typedef struct {
    int64_t spent; /* beyond what the text has earned, in bytes run over */
    size_t position;
} work_meter;

/* PCRE2's own match limit starts anew at each position, so it would allow quadratic time. */
static int count_work(pcre2_callout_block *block, void *context)
{
    work_meter *m = context;
    size_t position = block->current_position;
    m->spent += BYTES_A_STEP + (int64_t)(position > m->position ? position - m->position : 0);
    m->position = position;
    return m->spent > LIMIT_CHECK_STEPS * BYTES_A_STEP ? PCRE2_ERROR_CALLOUT : 0;
}

static const char *explain(int error)
{
    switch (error) {
    case PCRE2_ERROR_NOMEMORY:
        return FINDER_NO_MEMORY;
    case PCRE2_ERROR_CALLOUT:
    case PCRE2_ERROR_MATCHLIMIT:
        return "its pattern takes too many steps on this text; bound its repeats, or start it with \\b";
    case PCRE2_ERROR_HEAPLIMIT:
    case PCRE2_ERROR_DEPTHLIMIT:
    case PCRE2_ERROR_JIT_STACKLIMIT:
        return "its pattern takes too much memory on this text; bound its repeated groups";
    default:
        return "PCRE2 could not run its pattern; simplify it";
    }
}

/* Partial matching has machine code of its own, which most screens never need. It goes in a copy, since other
 * threads may be running the original. */
static const pcre2_code *code_for(const expression_finder *f, uint32_t options)
{
    if (f->steps_a_byte || !(options & PCRE2_PARTIAL_HARD))
        return f->code;
    pcre2_code *known = f->partial_code, *made = known ? NULL : pcre2_code_copy(f->code);
    if (!made)
        return known ? known : f->code;
    (void)pcre2_jit_compile(made, PCRE2_JIT_PARTIAL_HARD);
    if (atomic_compare_exchange_strong(&((expression_finder *)f)->partial_code, &known, made))
        return made;
    pcre2_code_free(made);
    return known;
}

static const char *match_all(const expression_finder *f, search *s, slice text, uint32_t options,
                             pcre2_match_data *data, pcre2_match_context *context, buf *found)
{
    const size_t *bounds = pcre2_get_ovector_pointer(data);
    const pcre2_code *code = code_for(f, options);
    for (uint32_t again = 0;;) {
        int result =
            pcre2_match(code, (PCRE2_SPTR)text.data, text.len, s->settled, options | again, data, context);
        if (result == PCRE2_ERROR_NOMATCH || result == PCRE2_ERROR_PARTIAL) {
            s->settled = result == PCRE2_ERROR_PARTIAL ? pcre2_get_startchar(data) : text.len;
            return NULL;
        }
        if (result < 0)
            return explain(result);
        const char *mark = f->steps_a_byte ? "matches the pattern" : (const char *)pcre2_get_mark(data);
        if (f->confirm && !f->confirm((slice){text.data + bounds[0], bounds[1] - bounds[0]})) {
            s->settled = bounds[0] + 1;
            continue;
        }
        finding_add(found, (finding){bounds[0], bounds[1], mark});
        s->settled = bounds[1];
        again = PCRE2_NOTEMPTY_ATSTART;
    }
}

static const char *advance(const finder *base, search *s, slice text, bool last, buf *found)
{
    const expression_finder *f = (const expression_finder *)base;
    size_t open = s->read - s->settled;
    if (!last && (!f->streams || text.len - s->read <= (open > EAGER_BYTES ? open / 4 : 0)))
        return NULL;
    s->read = text.len;
    if (last && text.len < f->least_bytes)
        return NULL;
    if (f->steps_a_byte && !s->state && !(s->state = calloc(1, sizeof(work_meter))))
        return FINDER_NO_MEMORY;
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    const char *failure = FINDER_NO_MEMORY;
    if (data && context) {
        pcre2_set_heap_limit(context, LIMIT_PATTERN_HEAP_KIB);
        pcre2_set_match_limit(context, UINT32_MAX);
        work_meter *meter = s->state;
        if (meter) {
            meter->spent -= (int64_t)(text.len - s->settled) * f->steps_a_byte * BYTES_A_STEP;
            meter->position = s->settled;
            pcre2_set_callout(context, count_work, meter);
        }
        failure =
            match_all(f, s, text, PCRE2_NO_UTF_CHECK | (last ? 0 : PCRE2_PARTIAL_HARD), data, context, found);
    }
    pcre2_match_context_free(context);
    pcre2_match_data_free(data);
    return failure;
}

static void destroy(finder *base)
{
    pcre2_code_free(((expression_finder *)base)->code);
    pcre2_code_free(((expression_finder *)base)->partial_code);
    free(base);
}

static expression_finder *compile(slice expression, uint32_t options, problem *p)
{
    expression_finder *f = malloc(sizeof *f);
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    pcre2_code *code = NULL;
    int error = PCRE2_ERROR_HEAP_FAILED;
    size_t offset = 0;
    if (f && context) {
        pcre2_set_parens_nest_limit(context, LIMIT_PATTERN_DEPTH); /* the compiler recurses on our stack */
        pcre2_set_newline(context, PCRE2_NEWLINE_LF);              /* a CRLF could be cut in two */
        code = pcre2_compile((PCRE2_SPTR)expression.data, expression.len, options, &error, &offset, context);
    }
    pcre2_compile_context_free(context);
    if (code) {
        *f = (expression_finder){{advance, destroy, .reads_unfolded = true}, code};
        return f;
    }
    free(f);
    PCRE2_UCHAR message[200] = "";
    pcre2_get_error_message(error, message, sizeof message);
    if (error == PCRE2_ERROR_HEAP_FAILED)
        problem_set(p, FINDER_NO_MEMORY);
    else
        problem_set(p, "bad pattern after %zu bytes: %s", offset, (const char *)message);
    return NULL;
}

finder *finder_of_form(const char *expression, bool (*confirm)(slice match), problem *p)
{
    expression_finder *f = compile(slice_of(expression), 0, p);
    if (!f)
        return NULL;
    f->confirm = confirm;
    f->streams = true;
    (void)pcre2_pattern_info(f->code, PCRE2_INFO_MINLENGTH, &f->least_bytes);
    /* PCRE2 interprets the expression where machine code cannot be made. */
    (void)pcre2_jit_compile(f->code, PCRE2_JIT_COMPLETE);
    return &f->base;
}

static bool mentions(slice expression, const char *item)
{
    return memmem(expression.data, expression.len, item, strlen(item)) != NULL;
}

finder *finder_of_pattern(slice expression, problem *p)
{
    /* The start optimisations search ahead where no callout counts it, once for every match. */
    const uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT |
                             PCRE2_NO_START_OPTIMIZE;
    expression_finder *f = compile(expression, options, p);
    if (!f)
        return NULL;
    /* These depend on where a search began, which in a stream depends on the pieces. */
    f->streams = !mentions(expression, "\\G") && !mentions(expression, "(*");
    f->steps_a_byte = LIMIT_CHECK_STEPS_A_BYTE + (int64_t)expression.len;
    return &f->base;
}

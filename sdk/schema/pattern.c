#include "sdk/schema/pattern.h"

#include "engine/value/utf8.h"
#include "journal/base/limits.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

struct schema_pattern {
    pcre2_code *code;
    pcre2_match_data *data;
    pcre2_match_context *context;
};

/* PCRE2 knows Unicode's general categories by their short names only. */
static const char *const CATEGORIES[][2] = {
    {"Letter", "L"},
    {"Cased_Letter", "L&"},
    {"Lowercase_Letter", "Ll"},
    {"Uppercase_Letter", "Lu"},
    {"Titlecase_Letter", "Lt"},
    {"Modifier_Letter", "Lm"},
    {"Other_Letter", "Lo"},
    {"Mark", "M"},
    {"Nonspacing_Mark", "Mn"},
    {"Spacing_Mark", "Mc"},
    {"Enclosing_Mark", "Me"},
    {"Number", "N"},
    {"Decimal_Number", "Nd"},
    {"digit", "Nd"},
    {"Letter_Number", "Nl"},
    {"Other_Number", "No"},
    {"Punctuation", "P"},
    {"Symbol", "S"},
    {"Currency_Symbol", "Sc"},
    {"Math_Symbol", "Sm"},
    {"Separator", "Z"},
    {"Space_Separator", "Zs"},
    {"Other", "C"},
    {"Control", "Cc"},
};

/* The entry for the name and closing brace that `text` starts with, or NULL. */
static const char *const *category_at(slice text)
{
    for (size_t i = 0; i < COUNT_OF(CATEGORIES); i++) {
        size_t len = strlen(CATEGORIES[i][0]);
        if (text.len > len && memcmp(text.data, CATEGORIES[i][0], len) == 0 && text.data[len] == '}')
            return CATEGORIES[i];
    }
    return NULL;
}

static void translate(buf *out, slice source)
{
    while (source.len > 0) {
        const char *c = source.data;
        bool property = source.len > 3 && c[0] == '\\' && (c[1] == 'p' || c[1] == 'P') && c[2] == '{';
        size_t len = property ? 3 : c[0] == '\\' && source.len > 1 ? 2 : 1;
        buf_add(out, c, len);
        source = slice_from(source, len);
        const char *const *category = property ? category_at(source) : NULL;
        if (category) {
            buf_add_str(out, category[1]);
            source = slice_from(source, strlen(category[0]));
        }
    }
}

static pcre2_code *compile(slice source, int *error)
{
    /* PCRE2's own match limit starts anew at each position, so callouts count the work instead. */
    const uint32_t options = PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS |
                             PCRE2_MATCH_UNSET_BACKREF | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    buf text = {0};
    translate(&text, source);
    pcre2_compile_context *context = text.failed ? NULL : pcre2_compile_context_create(NULL);
    pcre2_code *code = NULL;
    *error = PCRE2_ERROR_HEAP_FAILED;
    if (context) {
        size_t offset = 0;
        pcre2_set_parens_nest_limit(context, LIMIT_PATTERN_DEPTH); /* the compiler recurses on our stack */
        pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
        pcre2_set_compile_extra_options(context, PCRE2_EXTRA_ALT_BSUX);
        code = pcre2_compile((PCRE2_SPTR)buf_slice(&text).data, text.len, options, error, &offset, context);
    }
    pcre2_compile_context_free(context);
    buf_free(&text);
    return code;
}

schema_pattern *schema_pattern_compile(arena *a, slice source, problem *why)
{
    int error = PCRE2_ERROR_HEAP_FAILED;
    schema_pattern *pattern = ARENA_NEW(a, schema_pattern);
    if (pattern && (pattern->code = compile(source, &error))) {
        pattern->data = pcre2_match_data_create(1, NULL);
        pattern->context = pcre2_match_context_create(NULL);
        if (pattern->data && pattern->context) {
            pcre2_set_heap_limit(pattern->context, LIMIT_PATTERN_HEAP_KIB);
            pcre2_set_match_limit(pattern->context, UINT32_MAX);
            return pattern;
        }
        error = PCRE2_ERROR_HEAP_FAILED;
    }
    schema_pattern_free(pattern);
    a->failed |= error == PCRE2_ERROR_HEAP_FAILED;
    PCRE2_UCHAR message[200] = "";
    pcre2_get_error_message(error, message, sizeof message);
    problem_set(why, "%s", (const char *)message);
    return NULL;
}

typedef struct {
    int64_t work;
    size_t position;
} meter;

static int count_work(pcre2_callout_block *block, void *context)
{
    meter *m = context;
    size_t position = block->current_position;
    m->work -= 1 + (int64_t)(position > m->position ? position - m->position : 0);
    m->position = position;
    return m->work < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

pattern_verdict schema_pattern_search(schema_pattern *pattern, slice text, int64_t *work)
{
    buf repaired = {0}; /* a string may hold half of a surrogate pair, which PCRE2 refuses */
    if (utf8_valid_len(text) < text.len) {
        utf8_add_repaired(&repaired, text);
        text = buf_slice(&repaired);
    }
    meter m = {.work = *work - (int64_t)(text.len / 16)};
    pcre2_set_callout(pattern->context, count_work, &m);
    int result = repaired.failed ? PCRE2_ERROR_NOMEMORY
                                 : pcre2_match(pattern->code, (PCRE2_SPTR)text.data, text.len, 0,
                                               PCRE2_NO_UTF_CHECK, pattern->data, pattern->context);
    buf_free(&repaired);
    *work = m.work;
    if (result >= 0 || result == PCRE2_ERROR_NOMATCH)
        return result >= 0 ? PATTERN_MATCHES : PATTERN_DIFFERS;
    return result == PCRE2_ERROR_NOMEMORY ? PATTERN_NO_MEMORY : PATTERN_TOO_COSTLY;
}

void schema_pattern_free(schema_pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_context_free(pattern->context);
    pcre2_match_data_free(pattern->data);
    pcre2_code_free(pattern->code);
}

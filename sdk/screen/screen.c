/* Makes a screen from its checks, and gives verdicts and labels. */
#include "engine/value/utf8.h"
#include "journal/base/limits.h"
#include "journal/base/map.h"
#include "sdk/screen/forms.h"
#include "sdk/screen/scan.h"

#include <stdlib.h>

static bool add(screen *s, finder *f, problem *p)
{
    if (!f)
        return false;
    f->check = s->count;
    if (buf_add(&s->finders, &f, sizeof f))
        return true;
    f->destroy(f);
    return problem_set(p, FINDER_NO_MEMORY);
}

static bool add_form(screen *s, const char *form, problem *p)
{
    return add(s, finder_of_form(form, NULL, p), p);
}

static bool add_terms(screen *s, val terms, bool loose, const char *reason, problem *p)
{
    return val_len(terms) == 0 || add(s, finder_of_terms(terms, loose, reason, p), p);
}

/* A secret that was read from a file ends in a newline, which a leak would leave out. */
static slice trimmed(slice text)
{
    while (text.len > 0 && (uint8_t)text.data[0] <= ' ')
        text = slice_from(text, 1);
    while (text.len > 0 && (uint8_t)text.data[text.len - 1] <= ' ')
        text.len--;
    return text;
}

static bool add_credentials(screen *s, val check, problem *p)
{
    arena scratch = {0};
    val given = val_get(check, "literals"), secrets = NULL;
    for (size_t i = 0; i < val_len(given); i++) {
        slice secret = trimmed(val_slice(val_at(given, i)));
        if (secret.len >= LIMIT_SECRET_LEAST_BYTES)
            secrets = val_append(&scratch, secrets, val_bytes(&scratch, secret));
    }
    bool ok = val_failed(secrets) ? problem_set(p, "%s", val_failure_message(secrets))
                                  : add_terms(s, secrets, false, "holds a configured secret", p);
    arena_free(&scratch);
    return ok && add_form(s, FORM_KEYS, p) && add_form(s, FORM_JWT, p) && add_form(s, FORM_PRIVATE_KEY, p);
}

static bool add_identity(screen *s, val check, problem *p)
{
    return add_form(s, FORM_SSN, p) &&
           add_terms(s, val_get(check, "literals"), false, "holds a listed identity secret", p);
}

static bool add_internal(screen *s, val check, problem *p)
{
    slice prose = val_slice(val_get(check, "prose"));
    return add_terms(s, val_get(check, "literals"), true, "holds a listed internal term", p) &&
           (prose.len == 0 || add(s, finder_of_prose(prose, p), p));
}

static bool add_literals(screen *s, val check, problem *p)
{
    return add_terms(s, val_get(check, "literals"), false, "holds a listed text", p);
}

static bool add_pattern(screen *s, val check, problem *p)
{
    slice pattern = val_slice(val_get(check, "pattern"));
    if (pattern.len == 0)
        return problem_set(p, "it has no pattern; give one, as a string");
    return add(s, finder_of_pattern(pattern, p), p);
}

static const struct {
    const char *name;
    text_label label;
    bool (*add)(screen *s, val check, problem *p);
} KINDS[] = {
    {"credentials", LABEL_SECRET, add_credentials}, {"identity", LABEL_PERSONAL, add_identity},
    {"internal", LABEL_INTERNAL, add_internal},     {"literals", LABEL_PUBLIC, add_literals},
    {"pattern", LABEL_PUBLIC, add_pattern},
};

/* What is not text would silently match nothing. */
static bool is_well_formed(val check, problem *p)
{
    val literals = val_get(check, "literals"), prose = val_get(check, "prose");
    if (!val_is_null(literals) && val_kind_of(literals) != VAL_LIST)
        return problem_set(p, "its literals are %s; give a list", val_kind_name(val_kind_of(literals)));
    for (size_t i = 0; i < val_len(literals); i++) {
        val_kind kind = val_kind_of(val_at(literals, i));
        if (kind != VAL_STR && kind != VAL_BYTES)
            return problem_set(p, "literal %zu is %s; put it in quotes", i + 1, val_kind_name(kind));
    }
    if (!val_is_null(prose) && val_kind_of(prose) != VAL_STR)
        return problem_set(p, "its prose is %s; give a string", val_kind_name(val_kind_of(prose)));
    return true;
}

static bool add_check(screen *s, val check, problem *p)
{
    const char *kind = val_str_or(val_get(check, "kind"), "");
    const char *name = arena_str(&s->memory, val_str_or(val_get(check, "name"), kind));
    if (!name)
        return problem_set(p, FINDER_NO_MEMORY);
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (strcmp(kind, KINDS[i].name) != 0)
            continue;
        if (!is_well_formed(check, p) || !KINDS[i].add(s, check, p))
            return problem_wrap(p, "check \"%s\"", name);
        s->checks[s->count++] = (screen_check){name, KINDS[i].label};
        return true;
    }
    return problem_set(
        p, "check \"%s\": unknown kind \"%s\"; use credentials, identity, internal, literals or pattern",
        name, kind);
}

static bool fill(screen *s, val checks, problem *p)
{
    if (val_failed(checks))
        return problem_set(p, "%s", val_failure_message(checks));
    if (!val_is_null(checks) && val_kind_of(checks) != VAL_LIST)
        return problem_set(p, "the checks are %s; give a list", val_kind_name(val_kind_of(checks)));
    s->checks = arena_array(&s->memory, val_len(checks) + 1, sizeof *s->checks);
    if (!s->checks)
        return problem_set(p, FINDER_NO_MEMORY);
    for (size_t i = 0; i < val_len(checks); i++)
        if (!add_check(s, val_at(checks, i), p))
            return false;
    s->checks[s->count] = (screen_check){"label", LABEL_PERSONAL};
    return add_form(s, FORM_CONTACT, p) && add(s, finder_of_form(FORM_CARD, form_card_adds_up, p), p);
}

screen *screen_new(val checks, problem *p)
{
    screen *s = calloc(1, sizeof *s);
    if (!s)
        problem_set(p, FINDER_NO_MEMORY);
    else if (fill(s, checks, p))
        return s;
    screen_free(s);
    return NULL;
}

void screen_free(screen *s)
{
    if (!s)
        return;
    for (size_t i = 0; i < BUF_COUNT(&s->finders, finder *); i++) {
        finder *f = BUF_ITEMS(&s->finders, finder *)[i];
        f->destroy(f);
    }
    buf_free(&s->finders);
    arena_free(&s->memory);
    free(s);
}

static val distinct_matches(text_scan *scan, arena *a, slice text)
{
    scan_join(scan);
    map seen = {0};
    val matches = val_list(a, NULL, 0);
    for (size_t i = 0; i < BUF_COUNT(&scan->found, finding) && !val_failed(matches); i++) {
        finding *one = &BUF_ITEMS(&scan->found, finding)[i];
        slice match = {text.data + one->start, one->end - one->start};
        if (map_get(&seen, match))
            continue;
        val item = utf8_valid_len(match) == match.len ? val_strn(a, match) : val_bytes(a, match);
        matches = map_put(&seen, match, one) ? val_append(a, matches, item) : val_out_of_memory();
    }
    map_free(&seen);
    return matches;
}

val screen_run(const screen *s, size_t index, arena *a, slice text)
{
    INVARIANT(index < s->count);
    text_scan scan = scan_begin(s, index, index + 1);
    val verdict = NULL;
    if (!scan_advance(&scan, text, true)) {
        verdict = strcmp(scan.failure, FINDER_NO_MEMORY) == 0
                      ? val_out_of_memory()
                      : val_fail(a, "limit", "check \"%s\": %s", s->checks[index].name, scan.failure);
    } else if (scan.found.len > 0) {
        val reason = val_strf(a, "the text %s", BUF_ITEMS(&scan.found, finding)->reason);
        verdict = val_object(a, "reason", reason, "matches", distinct_matches(&scan, a, text), NULL);
    }
    scan_end(&scan);
    return verdict;
}

const char *screen_label(const screen *s, slice text)
{
    static const char *const NAMES[] = {"public", "internal", "personal", "secret"};
    text_label label = LABEL_PUBLIC;
    for (size_t i = 0; i <= s->count; i++) {
        if (s->checks[i].label <= label)
            continue;
        text_scan scan = scan_begin(s, i, i + 1);
        if (!scan_advance(&scan, text, true) || scan.found.len > 0) /* what cannot be ruled out counts */
            label = s->checks[i].label;
        bool starved = scan.failure && strcmp(scan.failure, FINDER_NO_MEMORY) == 0;
        scan_end(&scan);
        if (starved)
            return NULL;
    }
    return NAMES[label];
}

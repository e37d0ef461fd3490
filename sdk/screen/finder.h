/* A finder looks for one sort of thing in a view that may still be growing. A check is a few finders. Whole
 * texts and streams go through the same code, so the two cannot disagree.
 *
 * Any thread may use a finder, since what changes is in a search. Reasons are static phrases that follow "the
 * text".
 */
#pragma once

#include "engine/value/value.h"
#include "journal/base/problem.h"

typedef struct {
    size_t start, end;
    const char *reason;
    size_t check;
} finding;

/* Zeroed, it is at the start of a text. */
typedef struct {
    size_t read;    /* the length of the text when it was last looked at */
    size_t settled; /* whatever follows, no further match starts before this */
    void *state;    /* the finder's own; one allocation */
} search;

typedef struct finder finder;

struct finder {
    /* Appends to `found`, in order. Returns NULL, or why the search cannot be finished. */
    const char *(*advance)(const finder *f, search *s, slice text, bool last, buf *found);
    void (*destroy)(finder *f);
    bool reads_unfolded; /* folding can also hide a match from it, so it needs both views */
    size_t check;
};

#define FINDER_NO_MEMORY "out of memory"

/* Appends a finding that ends no sooner than those before it, joining it with those that it overlaps. */
void finding_add(buf *found, finding next);

/* Each gives NULL, with the problem set, if it cannot be made. */

/* One of Pawl's own expressions, on bytes. It takes linear time by construction, and gives its reason as a
 * (*MARK). `confirm`, unless NULL, has the last word on a match. */
finder *finder_of_form(const char *expression, bool (*confirm)(slice match), problem *p);
/* A user's expression, which gets work in proportion to the text. */
finder *finder_of_pattern(slice expression, problem *p);
/* `terms` is a list of strings. If `loose`, letter case and the amount of white space do not count. */
finder *finder_of_terms(val terms, bool loose, const char *reason, problem *p);
finder *finder_of_prose(slice prose, problem *p);

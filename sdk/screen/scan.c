#include "sdk/screen/scan.h"

#include <stdlib.h>

text_scan scan_begin(const screen *s, size_t first, size_t end)
{
    return (text_scan){s, first, end, .views[VIEW_FOLDED].folds = true, .failed_check = first};
}

static size_t finder_count(const text_scan *scan)
{
    return BUF_COUNT(&scan->screen->finders, finder *);
}

static size_t view_count(const text_scan *scan)
{
    return scan->views[VIEW_FOLDED].changed ? VIEWS : 1;
}

/* NULL if that finder has no work in this view. */
static const finder *finder_at(const text_scan *scan, size_t index, size_t view)
{
    const finder *f = BUF_ITEMS(&scan->screen->finders, finder *)[index];
    bool wanted = f->check >= scan->first && f->check < scan->end;
    return wanted && (view == VIEW_FOLDED || f->reads_unfolded) ? f : NULL;
}

static const char *run_finder(text_scan *scan, const finder *f, search *s, text_view *view, slice source,
                              bool last)
{
    if (!view_extend(view, source, last))
        return FINDER_NO_MEMORY;
    buf found = {0};
    const char *failure = f->advance(f, s, buf_slice(&view->text), last, &found);
    view_cursor cursor = {0};
    for (size_t i = 0; i < BUF_COUNT(&found, finding); i++) {
        finding one = BUF_ITEMS(&found, finding)[i];
        bool empty = one.start == one.end;
        one.start = view_start_in_source(view, source, &cursor, one.start);
        one.end = empty ? one.start : view_end_in_source(view, source, &cursor, one.end);
        one.check = f->check;
        buf_add(&scan->found, &one, sizeof one);
    }
    if (found.failed || scan->found.failed)
        failure = FINDER_NO_MEMORY;
    buf_free(&found);
    return failure;
}

bool scan_advance(text_scan *scan, slice source, bool last)
{
    if (!scan->searches)
        scan->searches = calloc(finder_count(scan), VIEWS * sizeof(search));
    if (!scan->searches || !view_extend(&scan->views[VIEW_FOLDED], source, last))
        scan->failure = FINDER_NO_MEMORY;
    for (size_t v = 0; v < view_count(scan); v++) {
        for (size_t i = 0; i < finder_count(scan) && !scan->failure; i++) {
            const finder *f = finder_at(scan, i, v);
            if (!f)
                continue;
            scan->failure =
                run_finder(scan, f, &scan->searches[i * VIEWS + v], &scan->views[v], source, last);
            scan->failed_check = f->check;
        }
    }
    return !scan->failure;
}

size_t scan_settled(text_scan *scan, slice source)
{
    size_t least = scan->views[VIEW_FOLDED].read;
    for (size_t v = 0; v < view_count(scan); v++) {
        size_t settled = SIZE_MAX;
        for (size_t i = 0; i < finder_count(scan); i++)
            if (finder_at(scan, i, v) && scan->searches[i * VIEWS + v].settled < settled)
                settled = scan->searches[i * VIEWS + v].settled;
        if (settled != SIZE_MAX)
            settled = view_start_in_source(&scan->views[v], source, &scan->settled[v], settled);
        if (settled < least)
            least = settled;
    }
    return least;
}

static int compare_findings(const void *left, const void *right)
{
    const finding *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->check > b->check) - (a->check < b->check);
}

void scan_join(text_scan *scan)
{
    finding *all = BUF_ITEMS(&scan->found, finding);
    size_t count = BUF_COUNT(&scan->found, finding), kept = 0;
    if (count > 1)
        qsort(all, count, sizeof *all, compare_findings);
    for (size_t i = 0; i < count; i++) {
        if (all[i].start == all[i].end)
            continue;
        if (kept == 0 || all[kept - 1].end <= all[i].start)
            all[kept++] = all[i];
        else if (all[kept - 1].end < all[i].end)
            all[kept - 1].end = all[i].end;
    }
    buf_truncate(&scan->found, kept * sizeof *all);
}

void scan_end(text_scan *scan)
{
    for (size_t i = 0; scan->searches && i < finder_count(scan) * VIEWS; i++)
        free(scan->searches[i].state);
    free(scan->searches);
    for (size_t v = 0; v < VIEWS; v++)
        buf_free(&scan->views[v].text);
    buf_free(&scan->found);
}

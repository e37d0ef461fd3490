/* The store keeps no log of changes, so they are found by comparing its unfinished runs with the last look.
 */
#include "engine/shared/status.h"
#include "sdk/report/events.h"

enum { PAGE_RUNS = 512 };

typedef struct {
    uint64_t number, position;
    run_status status;
    bool owned, cancelling;
} sighting;

typedef struct {
    pawl_host *host;
    arena *out;
    const survey *before;
    survey now;
    size_t compared; /* sightings of `before` */
    size_t limit;
    val changed, failure;
} surveying;

static size_t list_runs(surveying *w, arena *a, run_filter filter, run_info **runs)
{
    store_reader reader = {a};
    size_t count = 0;
    if (w->failure || store_list_runs(w->host->store, &reader, &filter, runs, &count) == STORE_OK)
        return count;
    w->failure = host_store_failure(w->out, reader.problem.message);
    return 0;
}

static bool has_room(const surveying *w)
{
    return w->before->taken && val_len(w->changed) <= w->limit;
}

static void note(surveying *w, const run_info *info)
{
    if (has_room(w))
        w->changed = val_with(w->out, w->changed, info->id, val_str(w->out, status_name(info->status)));
}

/* Those seen last time and passed over now have ended. Returns the last sighting of this run, if any. */
static const sighting *advance_to(surveying *w, arena *a, uint64_t number)
{
    while (w->compared < BUF_COUNT(&w->before->unfinished, sighting)) {
        const sighting *old = &BUF_ITEMS(&w->before->unfinished, sighting)[w->compared];
        if (old->number > number)
            break;
        w->compared++;
        if (old->number == number)
            return old;
        run_info *ended = NULL;
        if (has_room(w) && list_runs(w, a, (run_filter){.after = old->number - 1, .limit = 1}, &ended) > 0)
            note(w, ended);
    }
    return NULL;
}

static void compare(surveying *w, arena *a, const run_info *info)
{
    const sighting *old = advance_to(w, a, info->number);
    sighting seen = {info->number, info->position, info->status, info->owned, info->cancel_requested};
    if (!old || old->position != seen.position || old->status != seen.status || old->owned != seen.owned ||
        old->cancelling != seen.cancelling)
        note(w, info);
    w->now.counts[info->status]++;
    buf_add(&w->now.unfinished, &seen, sizeof seen);
}

val survey_take(pawl_host *h, arena *out, survey *s, size_t limit)
{
    surveying w = {h, out, s, {true, s->newest}, .limit = limit, val_object_of(out, NULL, NULL, 0)};
    arena a = {0};
    run_info *runs = NULL;
    if (list_runs(&w, &a, (run_filter){.newest_first = true, .limit = 1}, &runs) > 0)
        w.now.newest = runs->number;
    size_t count =
        s->taken ? list_runs(&w, &a, (run_filter){.after = s->newest, .limit = limit + 1}, &runs) : 0;
    for (size_t i = 0; i < count; i++)
        note(&w, &runs[i]);
    run_filter page = {(RUN_BIT(RUN_STATUS_COUNT) - 1) & ~RUN_ENDED, .limit = PAGE_RUNS};
    do {
        arena_free(&a);
        count = list_runs(&w, &a, page, &runs);
        for (size_t i = 0; i < count; i++)
            compare(&w, &a, &runs[i]);
        page.after = count > 0 ? runs[count - 1].number : 0;
    } while (count == PAGE_RUNS);
    advance_to(&w, &a, UINT64_MAX);
    arena_free(&a);
    if (!w.failure && (w.now.unfinished.failed || out->failed))
        w.failure = val_out_of_memory();
    survey_free(w.failure ? &w.now : s);
    if (!w.failure)
        *s = w.now;
    return w.failure ? w.failure : w.changed;
}

void survey_free(survey *s)
{
    buf_free(&s->unfinished);
    *s = (survey){0};
}

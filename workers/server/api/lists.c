/* Lists of runs, requests and sessions. */
#include "engine/shared/status.h"
#include "sdk/value/text.h"
#include "workers/server/api/api.h"

#include <pawl/agent.h>

enum { SEARCH_PAGE_RUNS = 500, SEARCH_NS = 250 * 1000 * 1000 };

typedef struct {
    exchange *exchange;
    unsigned statuses; /* RUN_BITs; 0 for any */
    pawl_runs_opts page;
    val found;
    val next; /* the last run that was looked at */
} search;

static bool mentions(val object, const char *key, const char *text)
{
    return !text || strcasestr(val_str_or(val_get(object, key), ""), text);
}

static bool is_wanted(const search *s, val run)
{
    static const char *const EXACT[] = {"workflow", "name", "parent"};
    for (size_t i = 0; i < COUNT_OF(EXACT); i++) {
        const char *wanted = route_text(s->exchange, EXACT[i]);
        if (wanted && !val_is_str(val_get(run, EXACT[i]), wanted))
            return false;
    }
    run_status status = RUN_QUEUED;
    if (s->statuses &&
        !(status_parse(val_str_or(val_get(run, "status"), ""), &status) && s->statuses & RUN_BIT(status)))
        return false;
    const char *text = route_text(s->exchange, "q");
    return mentions(run, "id", text) || mentions(run, "name", text);
}

/* The store has an index for one status, and for all that are unfinished. */
static val choose_statuses(search *s)
{
    arena *a = &s->exchange->arena;
    slice words = val_slice(val_get(s->exchange->parameters, "status"));
    while (words.len > 0) {
        const char *word = val_str_or(val_text(a, text_take_until(&words, ',')), "");
        run_status status = RUN_QUEUED;
        if (!status_parse(word, &status))
            return pawl_runs(s->exchange->server->host,
                             &(pawl_runs_opts){.status = word}); /* it lists them */
        s->page.status = s->statuses ? NULL : word;
        s->statuses |= RUN_BIT(status);
    }
    s->page.unfinished = s->statuses && !(s->statuses & RUN_ENDED);
    return NULL;
}

/* False once the page is full or the runs are all seen. */
static bool search_on(search *s)
{
    arena *a = &s->exchange->arena;
    pawl_frame *looking = pawl_frame_open();
    val runs = looking ? pawl_runs(s->exchange->server->host, &s->page) : val_out_of_memory();
    size_t seen = 0, limit = route_count(s->exchange, "limit");
    for (; seen < val_len(runs) && val_len(s->found) < limit; seen++) {
        val run = val_at(runs, seen);
        if (is_wanted(s, run))
            s->found = val_append(
                a, s->found,
                val_copy(a, val_with(a, run, "waiting", events_bare_waits(a, val_get(run, "waiting")))));
    }
    bool all_seen = seen == val_len(runs) && seen < s->page.limit;
    s->next = all_seen ? val_null() : val_copy(a, val_get(val_at(runs, seen - 1), "id"));
    if (val_failed(runs))
        s->found = val_copy(a, runs);
    pawl_frame_close(looking);
    s->page.before = val_str_or(s->next, NULL);
    s->page.limit = SEARCH_PAGE_RUNS;
    return s->page.before && !val_failed(s->found) && val_len(s->found) < limit;
}

val api_runs(exchange *x)
{
    search s = {x, .page = {.limit = route_count(x, "limit") + 1, .before = route_text(x, "before")},
                pawl_list(NULL, 0)};
    val failure = choose_statuses(&s);
    if (failure)
        return failure;
    uint64_t deadline_ns = uv_hrtime() + SEARCH_NS;
    while (search_on(&s) && uv_hrtime() < deadline_ns)
        continue;
    return val_failed(s.found) ? s.found : pawl_object("runs", s.found, "next", s.next, NULL);
}

static val stuck_runs(exchange *x)
{
    static const char *const STUCK[] = {"diverged", "quarantined"};
    val reports = pawl_list(NULL, 0);
    for (size_t i = 0; i < COUNT_OF(STUCK); i++) {
        val runs = pawl_runs(x->server->host,
                             &(pawl_runs_opts){.status = STUCK[i], .limit = route_count(x, "limit")});
        if (val_failed(runs))
            return runs;
        for (size_t k = 0; k < val_len(runs); k++) {
            val report = api_report(x, val_get(val_at(runs, k), "id"));
            if (val_failed(report))
                report = pawl_with(pawl_with(val_at(runs, k), "output", pawl_null()), "error", report);
            reports = pawl_append(reports, report);
        }
    }
    return reports;
}

val api_inbox(exchange *x)
{
    val all = pawl_requests(x->server->host, NULL);
    val stuck = val_failed(all) ? all : stuck_runs(x);
    if (val_failed(stuck))
        return stuck;
    val page = route_page(x, all), requests = pawl_list(NULL, 0);
    for (size_t i = 0; i < val_len(page); i++) {
        run_info info;
        val failure =
            host_find_run(x->server->host, &x->arena, val_str_or(val_get(val_at(page, i), "run"), ""), &info);
        if (strstr(val_failure_message(failure), "out of memory"))
            return failure;
        requests = pawl_append(requests,
                               pawl_with(val_at(page, i), "run_name", failure ? NULL : pawl_str(info.name)));
    }
    return pawl_object("requests", requests, "total", pawl_int((int64_t)val_len(all)), "runs", stuck, NULL);
}

val api_sessions(exchange *x)
{
    val all = pawl_sessions(x->server->host), wanted = pawl_list(NULL, 0);
    for (size_t i = 0; i < val_len(all); i++)
        if (mentions(val_at(all, i), "name", route_text(x, "q")))
            wanted = pawl_append(wanted, val_at(all, i));
    return val_failed(all) ? all
                           : pawl_object("sessions", route_page(x, wanted), "total",
                                         pawl_int((int64_t)val_len(wanted)), NULL);
}

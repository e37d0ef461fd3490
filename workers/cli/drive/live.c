#include "workers/cli/drive/live.h"

#include "journal/base/hash.h"
#include "journal/base/limits.h"
#include "workers/base/clock.h"
#include "workers/cli/view/standing.h"
#include "workers/host/watchdog.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BAR_COLUMNS = 24, BAR_EVERY_MS = 100, SHORT_WAIT_MS = 2000, UNTOLD_RETRY_MS = 10000, TOLD_RUNS = 5 };

struct live {
    const cli *cli;
    cli_driving driving;
    bool quiet;
    pthread_mutex_t lock;
    pen out, err;
    bool passing; /* the last line of `err` is a step's name or the bar, which the next line replaces */
    int64_t bar_drawn_ms;
    bool told_script;
    uint64_t told_waits; /* a checksum of what was said last */
    uint64_t told_retry; /* likewise, of the last retry's name and cause */
    size_t told_runs;
    size_t models; /* calls under way; the text of several would be a jumble */
    buf streamed;
    char turn[LIMIT_ID_BYTES + 1]; /* the run that is shown, if it is an agent's turn */
};

live *live_open(const cli *c, cli_driving driving)
{
    live *l = malloc(sizeof *l);
    if (l)
        *l = (live){.cli = c,
                    .driving = driving,
                    .quiet = cli_value(c, "quiet") || (c->json && driving != DRIVE_ALL),
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .out = pen_open(stdout),
                    .err = pen_open(stderr)};
    return l;
}

static void clear_line(live *l)
{
    if (l->passing)
        pen_erase(&l->err);
    l->passing = false;
    pen_flush(&l->err);
    pen_finish_line(&l->out);
    pen_flush(&l->out);
}

void live_pause(live *l)
{
    pthread_mutex_lock(&l->lock);
    clear_line(l);
    pthread_mutex_unlock(&l->lock);
}

void live_follow_one(live *l)
{
    pthread_mutex_lock(&l->lock);
    l->driving = DRIVE_ONE;
    pthread_mutex_unlock(&l->lock);
}

void live_close(live *l)
{
    clear_line(l);
    pen_close(&l->out);
    pen_close(&l->err);
    buf_free(&l->streamed);
    free(l);
}

static void put_rest(pen *p, ink tone, slice text)
{
    size_t width = pen_width(p) - 1;
    pen_fit(p, tone, text, width > p->column ? width - p->column : 0);
}

static void show_passing(live *l, ink tone, const char *lead, const char *text)
{
    clear_line(l);
    put_rest(&l->err, tone, slice_of(lead));
    put_rest(&l->err, tone, slice_of(text));
    pen_flush(&l->err);
    l->passing = true;
}

void live_progress(live *l, size_t done, size_t total, const char *summary)
{
    pthread_mutex_lock(&l->lock);
    int64_t now = clock_now_ms();
    /* The last few may be slow, so each of them is drawn. */
    if (!l->quiet && l->err.terminal && total > 0 &&
        (!l->passing || llabs(now - l->bar_drawn_ms) >= BAR_EVERY_MS || total - done < BAR_EVERY_MS)) {
        char bar[BAR_COLUMNS + 1] = "", lead[BAR_COLUMNS + 64];
        for (size_t i = 0; i < BAR_COLUMNS; i++)
            bar[i] = i < done * BAR_COLUMNS / total ? '#' : '-';
        (void)snprintf(lead, sizeof lead, "[%s] %zu/%zu  ", bar, done, total);
        show_passing(l, INK_PLAIN, lead, summary);
        l->bar_drawn_ms = now;
    }
    pthread_mutex_unlock(&l->lock);
}

static bool is_worth_telling(val entry, bool retries)
{
    int64_t until = val_int_or(val_get(entry, "until"), 0);
    val kind = val_get(entry, "kind");
    if (val_is_str(kind, "session"))
        return true;
    return (val_is_str(kind, "sleep") || (retries && val_is_str(kind, "retry"))) &&
           until - clock_now_ms() >= SHORT_WAIT_MS;
}

static void tell_waits(live *l, val report, bool retries)
{
    val waiting = val_get(report, "waiting"), told = NULL;
    for (size_t i = 0; i < val_len(waiting); i++)
        if (is_worth_telling(val_at(waiting, i), retries))
            told = pawl_append(told ? told : pawl_list(NULL, 0), val_at(waiting, i));
    uint64_t checksum = told ? hash_checksum(format_value(told), 0) : 0;
    if (!told || checksum == l->told_waits || (l->driving == DRIVE_MANY && l->told_runs++ >= TOLD_RUNS))
        return;
    l->told_waits = checksum;
    clear_line(l);
    for (size_t i = 0; i < val_len(told); i++) {
        if (l->driving == DRIVE_MANY)
            pen_put(&l->err, INK_DIM, "%s: ", format_member(report, "id"));
        standing_put_wait(l->cli, &l->err, val_at(told, i));
    }
    if (l->told_runs == TOLD_RUNS)
        standing_put_command(l->cli, &l->err, "For any others that wait:", "ls", NULL, "--status waiting");
}

void live_tell_waits(live *l, val report)
{
    pthread_mutex_lock(&l->lock);
    if (!cli_value(l->cli, "quiet"))
        tell_waits(l, report, true);
    pthread_mutex_unlock(&l->lock);
}

void live_begin(live *l, val report)
{
    pthread_mutex_lock(&l->lock);
    bool is_turn = val_is_str(val_get(report, "workflow"), PAWL_AGENT);
    (void)snprintf(l->turn, sizeof l->turn, "%s", is_turn ? format_member(report, "id") : "");
    buf_truncate(&l->streamed, 0);
    l->models = 0;
    pthread_mutex_unlock(&l->lock);
    live_tell_waits(l, report);
}

bool live_has_shown(live *l, val output)
{
    pthread_mutex_lock(&l->lock);
    bool shown = l->streamed.len > 0 && slice_equal(buf_slice(&l->streamed), val_slice(output));
    pthread_mutex_unlock(&l->lock);
    return shown;
}

static void stream(live *l, slice text)
{
    if (!l->out.terminal || l->models != 1)
        return;
    if (l->passing)
        clear_line(l);
    buf_add(&l->streamed, text.data, text.len);
    pen_block(&l->out, INK_PLAIN, text, 0);
    pen_flush(&l->out);
}

static slice retry_cause(const pawl_event *event)
{
    val error = val_get(event->value, "error");
    return format_value(val_failed(error) ? error : val_get(error, "message"));
}

static int64_t retry_wait_ms(const pawl_event *event)
{
    return val_int_or(val_get(event->value, "at"), 0) - clock_now_ms();
}

static void put_retry(pen *p, const pawl_event *event)
{
    pen_line(p, INK_WARN, "%s failed, and is retried in %s: %s", event->name,
             format_duration(retry_wait_ms(event)).text, retry_cause(event).data);
}

/* A call that keeps failing in one way says so once, unless its wait is long or its text was shown. */
static void narrate_retry(live *l, const pawl_event *event)
{
    uint64_t checksum = hash_checksum(retry_cause(event), hash_checksum(slice_of(event->name), 0));
    bool is_news = checksum != l->told_retry || event->attempt <= 1 || l->streamed.len > 0 ||
                   retry_wait_ms(event) >= UNTOLD_RETRY_MS;
    l->told_retry = checksum;
    buf_truncate(&l->streamed, 0);
    if (is_news) {
        clear_line(l);
        pen_pad(&l->err, 2);
        put_retry(&l->err, event);
    } else if (l->err.terminal) {
        show_passing(l, INK_DIM, "  waiting to retry ", event->name);
    }
}

static void narrate(live *l, const pawl_event *event)
{
    pen *p = &l->err;
    /* This process also drives the turn ahead in the session, whose text is not this turn's answer. */
    if (event->kind == PAWL_EVENT_DELTA && *l->turn && strcmp(event->run, l->turn) != 0)
        return;
    if (event->kind == PAWL_EVENT_MODEL_STARTED)
        buf_truncate(&l->streamed, 0);
    if (event->kind == PAWL_EVENT_MODEL_STARTED)
        l->models += event->attempt <= 1 || l->models == 0;
    if (event->kind == PAWL_EVENT_MODEL_ENDED)
        l->models -= l->models > 0;

    if (event->kind == PAWL_EVENT_DELTA) {
        stream(l, val_slice(event->value));
    } else if (event->kind == PAWL_EVENT_RESET && l->streamed.len > 0) {
        buf_truncate(&l->streamed, 0);
        clear_line(l);
        pen_line(p, INK_WARN, "  The text above is withdrawn.");
    } else if ((event->kind == PAWL_EVENT_STEP_STARTED || event->kind == PAWL_EVENT_MODEL_STARTED) &&
               p->terminal) {
        show_passing(l, INK_DIM, event->kind == PAWL_EVENT_STEP_STARTED ? "  running " : "  asking ",
                     event->name);
    } else if (event->kind == PAWL_EVENT_TOOL_STARTED) {
        clear_line(l);
        pen_put(p, INK_BOLD, "  %s ", event->name);
        put_rest(p, INK_DIM, format_value(event->value));
        pen_end(p);
    } else if (event->kind == PAWL_EVENT_TOOL_ENDED && val_failed(event->value)) {
        clear_line(l);
        pen_line(p, INK_WARN, "  %s: %s", event->name, val_failure_message(event->value));
    } else if (event->kind == PAWL_EVENT_PROGRESS) {
        clear_line(l);
        pen_line(p, INK_DIM, "  %s: %s", event->name, val_str_or(event->value, ""));
    } else if (event->kind == PAWL_EVENT_RETRYING) {
        narrate_retry(l, event);
    }
}

static void log_event(live *l, const pawl_event *event)
{
    const char *what = event->kind == PAWL_EVENT_RUN_STARTED  ? "started"
                       : event->kind == PAWL_EVENT_RUN_PARKED ? "parked"
                       : event->kind == PAWL_EVENT_RUN_ENDED  ? "ended"
                                                              : NULL;
    if (!what && (event->kind != PAWL_EVENT_RETRYING || l->cli->json))
        return;
    pen *p = &l->out;
    val report = what ? pawl_report(event->host, event->run) : NULL;
    if (l->cli->json) {
        pen_json_line(p, pawl_object("event", pawl_strf("run.%s", what), "time", pawl_int(clock_now_ms()),
                                     "run", pawl_str(event->run), "report", report, NULL));
        pen_flush(p);
        return;
    }
    pen_put(p, INK_DIM, "%s  ", format_time(clock_now_ms()).text);
    pen_put(p, INK_PLAIN, "%s  ", event->run);
    if (what) {
        const char *status = event->kind == PAWL_EVENT_RUN_STARTED ? what : format_member(report, "status");
        pen_put(p, INK_PLAIN, "%s  ", format_member(report, "name"));
        pen_put(p, format_ink(event->kind == PAWL_EVENT_RUN_STARTED ? "running" : status), "%s  ", status);
        if (event->kind == PAWL_EVENT_RUN_PARKED)
            standing_put_brief(l->cli, p, report);
        else if (event->kind == PAWL_EVENT_RUN_ENDED)
            pen_put(p, INK_PLAIN, "%s", val_failure_message(event->value));
        pen_end(p);
    } else {
        put_retry(p, event);
    }
    pen_flush(p);
}

static void hear(live *l, const pawl_event *event)
{
    if (event->kind == PAWL_EVENT_MODEL_STARTED && !l->told_script &&
        val_is_str(val_get(event->value, "provider"), "script")) {
        l->told_script = true;
        clear_line(l);
        pen_line(&l->err, INK_DIM, "Note: a script is answering in place of a model (provider: script).");
    }
    if (event->kind == PAWL_EVENT_WARNING) {
        clear_line(l);
        pen_line(&l->err, INK_WARN, "Warning: %s%s%s", event->run ? event->run : "", event->run ? ": " : "",
                 val_str_or(event->value, ""));
    } else if (event->kind == PAWL_EVENT_RUN_PARKED && l->driving != DRIVE_ALL &&
               !cli_value(l->cli, "quiet")) {
        bool retry_was_narrated = l->driving == DRIVE_ONE && !l->quiet;
        if (l->told_runs < TOLD_RUNS)
            tell_waits(l, pawl_report(event->host, event->run), !retry_was_narrated);
    } else if (!l->quiet && l->driving == DRIVE_ONE) {
        narrate(l, event);
    } else if (!l->quiet && l->driving == DRIVE_ALL) {
        log_event(l, event);
    }
}

void live_observe(const pawl_event *event, void *data)
{
    live *l = data;
    pthread_mutex_lock(&l->lock);
    hear(l, event);
    /* As a crash, it gets the run quarantined, and the others go on. */
    if (event->kind == PAWL_EVENT_WARNING && strcmp(event->name, WATCHDOG_EVENT) == 0 &&
        event->attempt == WATCHDOG_LAST_S) {
        pen_flush(&l->err);
        abort();
    }
    pthread_mutex_unlock(&l->lock);
}

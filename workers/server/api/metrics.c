/* Prometheus's text format. Gauges of runs describe the store, and counters this process. */
#include "engine/shared/status.h"
#include "workers/server/api/api.h"

static void add_heading(buf *out, const char *name, const char *help)
{
    const char *type = strstr(name, "_total") ? "counter" : "gauge";
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_metric(buf *out, const char *name, const char *help, long long value)
{
    add_heading(out, name, help);
    buf_printf(out, "%s %lld\n", name, value);
}

static void add_store(buf *out, const survey *seen, val requests, int64_t now_ms)
{
    add_heading(out, "pawl_runs", "Runs in the store that have not ended.");
    for (run_status status = 0; status < RUN_STATUS_COUNT; status++)
        if (!status_ended(status))
            buf_printf(out, "pawl_runs{status=\"%s\"} %" PRId64 "\n", status_name(status),
                       seen->counts[status]);
    add_metric(out, "pawl_requests_pending", "Requests that wait for a person.",
               (long long)val_len(requests));
    add_metric(out, "pawl_requests_oldest_seconds", "How long the oldest of them has waited.",
               (now_ms - val_int_or(val_get(val_at(requests, 0), "created"), now_ms)) / 1000);
}

static void add_work(buf *out, tally *t)
{
    add_metric(out, "pawl_runs_started_total", "Runs that this process began.",
               t->events[PAWL_EVENT_RUN_STARTED]);
    add_heading(out, "pawl_runs_ended_total", "Runs that this process ended.");
    for (run_status status = 0; status < RUN_STATUS_COUNT; status++)
        if (status_ended(status))
            buf_printf(out, "pawl_runs_ended_total{status=\"%s\"} %lld\n", status_name(status),
                       (long long)t->ended[status]);
    add_metric(out, "pawl_steps_total", "Steps and programs that ended.", t->events[PAWL_EVENT_STEP_ENDED]);
    add_metric(out, "pawl_model_attempts_total", "Requests to models.", t->events[PAWL_EVENT_MODEL_STARTED]);
    add_metric(out, "pawl_tool_calls_total", "Calls of tools.", t->events[PAWL_EVENT_TOOL_STARTED]);
    add_metric(out, "pawl_retries_total", "Attempts that failed and will be made again.",
               t->events[PAWL_EVENT_RETRYING]);
    add_metric(out, "pawl_warnings_total", "Warnings, such as of a store that cannot be written.",
               t->events[PAWL_EVENT_WARNING]);
}

static void add_server(buf *out, server *s)
{
    add_heading(out, "pawl_http_responses_total", "Responses, by class of status.");
    static const int CLASSES[] = {2, 4, 5};
    for (size_t i = 0; i < COUNT_OF(CLASSES); i++)
        buf_printf(out, "pawl_http_responses_total{class=\"%dxx\"} %lld\n", CLASSES[i],
                   (long long)s->tally.responses[CLASSES[i]]);
    add_metric(out, "pawl_http_connections", "Open connections.", s->tally.connections);
    add_metric(out, "pawl_http_streams", "Event streams, and chats that wait for their answer.",
               s->tally.streams);
    add_metric(out, "process_start_time_seconds", "When the server started.", s->started_ms / 1000);
    size_t resident = 0;
    if (uv_resident_set_memory(&resident) == 0)
        add_metric(out, "process_resident_memory_bytes",
                   "Memory, with the pages of the store that were read.", (long long)resident);
}

val api_metrics(exchange *x)
{
    server *s = x->server;
    survey seen = {0};
    val taken = survey_take(s->host, &x->arena, &seen, 0);
    val requests = val_failed(taken) ? taken : pawl_requests(s->host, NULL);
    add_store(&x->out, &seen, requests, host_now(s->host));
    add_work(&x->out, &s->tally);
    add_server(&x->out, s);
    survey_free(&seen);
    x->type = "text/plain; version=0.0.4; charset=utf-8";
    return val_failed(requests) ? requests : NULL;
}

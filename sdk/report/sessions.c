/* Sessions, as callers see them. */
#include "engine/shared/sessions.h"
#include "engine/value/pack.h"
#include "journal/base/limits.h"
#include "sdk/host/mask.h"

#include <pawl/agent.h>
#include <stdlib.h>
#include <string.h>

static val describe(arena *a, const store_row *row)
{
    val fields[SESSION_FIELDS] = {0};
    val_unpack_fields(a, row->body, fields, SESSION_FIELDS);
    val line = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(fields[SESSION_LINE]); i++)
        line = val_append(a, line, val_at(val_at(fields[SESSION_LINE], i), 0));
    return val_object(a, "name", val_str(a, row->key + strlen(SESSION_ROWS)), "turns", val_int(a, row->count),
                      "created", fields[SESSION_CREATED], "updated", fields[SESSION_UPDATED], "last_run",
                      val_len(fields[SESSION_LAST]) > 0 ? val_at(fields[SESSION_LAST], 0) : val_null(),
                      "line", line, NULL);
}

static int by_use(const void *x, const void *y)
{
    int64_t a = val_int_or(val_get(*(const val *)x, "updated"), 0);
    int64_t b = val_int_or(val_get(*(const val *)y, "updated"), 0);
    return (a < b) - (a > b);
}

pawl_val pawl_sessions(pawl_host *h)
{
    arena *a = NULL;
    val failure = host_enter(h, __func__, &a);
    if (failure)
        return failure;
    store_reader reader = {a};
    store_row *rows = NULL;
    size_t count = 0;
    if (store_list_rows(h->store, &reader, SESSION_ROWS, 0, &rows, &count) == STORE_FAILED)
        return host_store_failure(a, reader.problem.message);
    val *all = arena_array(a, count + 1, sizeof *all);
    if (!all)
        return val_out_of_memory();
    for (size_t i = 0; i < count; i++)
        all[i] = describe(a, &rows[i]);
    qsort(all, count, sizeof *all, by_use);
    return val_unless_starved(a, val_list(a, all, count));
}

static val read_runs(pawl_host *h, arena *a, const char *name)
{
    store_reader reader = {a};
    store_row *rows = NULL;
    size_t count = 0;
    const char *prefix = arena_printf(a, TURN_ROWS "%s/", name);
    if (!prefix || store_list_rows(h->store, &reader, prefix, 0, &rows, &count) == STORE_FAILED)
        return host_store_failure(a, prefix ? reader.problem.message : NULL);
    val runs = val_list(a, NULL, 0);
    for (size_t i = 0; i < count; i++)
        runs = val_append(a, runs, record_field(a, rows[i].body, 0));
    return runs;
}

static val read_messages(pawl_host *h, arena *a, const digest *head)
{
    store_reader reader = {a};
    store_blob *blobs = NULL;
    size_t count = 0;
    if (!digest_is_zero(head) && store_read_blobs(h->store, &reader, head, &blobs, &count) != STORE_OK)
        return host_store_failure(a, reader.problem.message);
    val messages = val_list(a, NULL, 0);
    for (size_t i = 0; i < count; i++)
        messages = val_append(a, messages, val_with(a, record_field(a, blobs[i].body, 0), "extra", NULL));
    return messages;
}

pawl_val pawl_session(pawl_host *h, const char *name)
{
    arena *a = NULL;
    val failure = host_enter(h, __func__, &a);
    if (failure)
        return failure;
    store_reader reader = {a};
    store_row row = {0};
    const char *key =
        name && strlen(name) <= LIMIT_ID_BYTES ? arena_printf(a, SESSION_ROWS "%s", name) : NULL;
    store_result result = key ? store_get_row(h->store, &reader, key, &row) : STORE_NOT_FOUND;
    if (result == STORE_NOT_FOUND || (result == STORE_OK && row.version == 0))
        return val_unless_starved(a,
                                  val_fail(a, "not_found", "there is no session \"%s\"", name ? name : ""));
    if (result != STORE_OK)
        return host_store_failure(a, reader.problem.message);
    row.key = key;
    val session = describe(a, &row);
    val runs = read_runs(h, a, name);
    val messages = val_failed(runs) ? runs : read_messages(h, a, &row.pin);
    if (!val_failed(messages))
        messages = mask_for_run(h, a, &(run_info){val_str_or(val_get(session, "last_run"), "-")}, messages);
    return val_unless_starved(a, val_failed(messages)
                                     ? messages
                                     : val_with(a, val_with(a, session, "runs", runs), "messages", messages));
}

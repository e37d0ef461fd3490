/* Removing a damaged run. Its own records cannot say what it holds or who waits for it, so that is found from
 * the other side, and is put right in the same write. */
#include "sdk/upkeep/discard.h"
#include "engine/shared/message.h"
#include "engine/shared/queues.h"
#include "engine/shared/sessions.h"
#include "engine/value/pack.h"
#include "sdk/host/host.h"

#include <pawl/upkeep.h>

enum { MOST_WOKEN = 64 };

typedef struct {
    pawl_host *host;
    arena arena;
    store_reader reader;
    run_info run; /* only its id, if its head is damaged */
    buf commands, changes;
    bool unreadable;
} removal;

static void post(removal *r, store_command command)
{
    buf_add(&r->commands, &command, sizeof command);
}

static void change(removal *r, row_change one)
{
    buf_add(&r->changes, &one, sizeof one);
}

static size_t list_rows(removal *r, const char *prefix, size_t limit, store_row **rows)
{
    size_t count = 0;
    r->unreadable |=
        prefix && store_list_rows(r->host->store, &r->reader, prefix, limit, rows, &count) == STORE_FAILED;
    return count;
}

static void leave_sessions(removal *r)
{
    arena *a = &r->arena;
    store_row *rows = NULL;
    for (size_t i = 0, count = list_rows(r, SESSION_ROWS, 0, &rows); i < count; i++) {
        val fields[SESSION_FIELDS] = {0}, line = NULL;
        val_unpack_fields(a, rows[i].body, fields, SESSION_FIELDS);
        for (size_t place = 0; place < val_len(fields[SESSION_LINE]); place++)
            if (!val_is_str(val_at(val_at(fields[SESSION_LINE], place), 0), r->run.id))
                line = val_append(a, line, val_at(fields[SESSION_LINE], place));
        if (val_len(line) == val_len(fields[SESSION_LINE]))
            continue;
        if (line)
            post(r, message_wake(val_str_or(val_at(val_at(line, 0), 0), "-")));
        fields[SESSION_LINE] = line;
        rows[i].body = record_body(a, fields, SESSION_FIELDS);
        change(r, (row_change){ROW_PUT, ROW_REQUIRE_VERSION, rows[i]});
    }
}

static const char *run_of_key(const store_row *row)
{
    return strrchr(row->key, '/') + 1;
}

static void leave_queues(removal *r, const char *space, bool holds)
{
    arena *a = &r->arena;
    store_row *rows = NULL, *line = NULL;
    for (size_t i = 0, count = list_rows(r, space, 0, &rows); i < count; i++) {
        if (strcmp(run_of_key(&rows[i]), r->run.id) != 0)
            continue;
        const char *name = rows[i].key + strlen(space);
        int len = (int)strcspn(name, "/");
        change(r, (row_change){ROW_DELETE, ROW_REQUIRE_VERSION, rows[i]});
        if (holds)
            change(r,
                   (row_change){ROW_ADD, .row = {arena_printf(a, QUEUE_ROWS "%.*s", len, name), .count = 1}});
        size_t waiting = list_rows(r, arena_printf(a, QUEUE_LINE_ROWS "%.*s/", len, name), MOST_WOKEN, &line);
        for (size_t place = 0; place < waiting; place++)
            post(r, message_wake(run_of_key(&line[place])));
    }
}

/* The call counts as having had a `once` effect, since nobody can now tell that it had none. */
static void fail_call_in(removal *r, const run_info *parent)
{
    arena *a = &r->arena, history = {0};
    tree t = {.whole = true};
    size_t cursor = 0, count = 0;
    store_reader reader = {&history};
    store_record *records = NULL;
    store_result read = store_read(r->host->store, &reader, parent->id, 1, 0, &records, &count);
    tree_result loaded = read == STORE_OK ? tree_load(&t, records, count) : TREE_MALFORMED;
    /* Unlike a damaged parent, one that cannot be read just now would wait for ever. */
    if (read == STORE_FAILED) {
        r->unreadable = true;
        r->reader.problem = reader.problem;
    }
    for (const node *n = NULL; loaded == TREE_OK && (n = map_next(&t.nodes, &cursor));) {
        if (n->end || !val_is_str(node_note_value(&history, n, "child"), r->run.id))
            continue;
        outcome lost = {val_fail(a, "store", "child run %s was damaged, and has been discarded", r->run.id),
                        ENDED_ONCE};
        post(r, message_note(a, parent->id, n->id, "done", val_bytes(a, record_end_body(a, 0, &lost))));
    }
    a->failed |= history.failed || loaded == TREE_NO_MEMORY;
    tree_free(&t);
    arena_free(&history);
}

static void tell_family(removal *r)
{
    run_info *runs = NULL;
    size_t count = 0;
    run_filter filter = {(RUN_BIT(RUN_STATUS_COUNT) - 1) & ~RUN_ENDED, .root = r->run.root};
    r->unreadable |= store_list_runs(r->host->store, &r->reader, &filter, &runs, &count) != STORE_OK;
    for (size_t i = 0; i < count; i++) {
        if (runs[i].parent && strcmp(runs[i].parent, r->run.id) == 0)
            post(r, message_cancel(&r->arena, runs[i].id, "its parent was damaged, and has been discarded"));
        else if (!runs[i].damage &&
                 (!r->run.root || (r->run.parent && strcmp(runs[i].id, r->run.parent) == 0)))
            fail_call_in(r, &runs[i]);
    }
}

static val discard(removal *r, const char *id)
{
    arena *a = &r->arena;
    val failure = host_find_run(r->host, a, id, &r->run);
    if (failure && !val_failed_as(failure, "store"))
        return failure;
    if (failure || r->run.damage)
        r->run = (run_info){failure ? id : r->run.id};
    leave_sessions(r);
    leave_queues(r, QUEUE_HELD_ROWS, true);
    leave_queues(r, QUEUE_LINE_ROWS, false);
    tell_family(r);
    if (r->unreadable || a->failed || r->commands.failed || r->changes.failed)
        return host_store_failure(a, r->unreadable ? r->reader.problem.message : NULL);
    store_submission with = {BUF_ITEMS(&r->commands, store_command), BUF_COUNT(&r->commands, store_command),
                             BUF_ITEMS(&r->changes, row_change), BUF_COUNT(&r->changes, row_change)};
    store_op op = {OP_DISCARD, .discard = {r->run.id, with}, a};
    host_write(r->host, &(store_op *){&op}, 1);
    if (op.result == STORE_CONFLICT && op.rows)
        return val_fail(a, "too_late", "a session or queue of run %s has just changed; try again", r->run.id);
    if (op.result == STORE_CONFLICT && r->run.owned)
        return val_fail(a, "refused", "run %s is being driven; cancel it, or stop the process that has it",
                        r->run.id);
    if (op.result == STORE_CONFLICT)
        return val_fail(a, "refused",
                        "run %s is not damaged; cancel it if it has not ended, and gc will remove it",
                        r->run.id);
    if (op.result == STORE_NOT_FOUND)
        return val_fail(a, "not_found", "no run has the id \"%s\"", r->run.id);
    return op.result == STORE_OK ? val_str(a, r->run.id) : host_store_failure(a, op.why);
}

val discard_run(pawl_host *h, const char *run)
{
    arena *out = NULL;
    val result = host_enter(h, __func__, &out);
    if (result)
        return result;
    removal r = {h};
    r.reader.arena = &r.arena;
    result = val_copy(out, discard(&r, run));
    buf_free(&r.commands);
    buf_free(&r.changes);
    arena_free(&r.arena);
    return result;
}

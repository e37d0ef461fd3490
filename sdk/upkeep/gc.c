/* Removing families that have ended: by age, or with their session. The store checks each family again as it
 * purges it, so one that was retried meanwhile stays. */
#include "engine/shared/sessions.h"
#include "engine/shared/status.h"
#include "journal/base/limits.h"
#include "sdk/host/host.h"
#include "sdk/value/reserved.h"

#include <pawl/upkeep.h>

enum { FAMILIES_AT_ONCE = 256 };

typedef struct {
    pawl_host *host;
    arena *out;
    pawl_gc_opts opts;
    int64_t cutoff_ms;
    arena lasting, page;
    map last_turns; /* the ids of runs; a session is masked by the checks of its last turn */
    buf purges;     /* of store_op */
    int64_t families, runs, kept, damaged;
} sweep;

static val note_last_turns(sweep *s)
{
    store_reader reader = {&s->lasting};
    store_row *rows = NULL;
    size_t count = 0;
    if (store_list_rows(s->host->store, &reader, SESSION_ROWS, 0, &rows, &count) == STORE_FAILED)
        return host_store_failure(s->out, reader.problem.message);
    for (size_t i = 0; i < count; i++) {
        slice id = val_slice(val_at(record_field(&s->lasting, rows[i].body, SESSION_LAST), 0));
        if (s->lasting.failed || !map_put(&s->last_turns, id, s))
            return val_out_of_memory();
    }
    return NULL;
}

static void count_removed(sweep *s, const char *root, size_t runs)
{
    s->families++;
    s->runs += (int64_t)runs;
    if (s->opts.removed)
        s->opts.removed(root, runs, s->opts.data);
}

/* With `first`, the family is passed over unless that is its oldest run, so that it is met only once. */
static val consider(sweep *s, const char *root, const run_info *first)
{
    store_reader reader = {&s->page};
    run_info *members = NULL;
    size_t count = 0;
    if (store_list_runs(s->host->store, &reader, &(run_filter){.root = root}, &members, &count) != STORE_OK)
        return host_store_failure(s->out, reader.problem.message);
    if (count == 0 || (first && members->number != first->number))
        return NULL;
    bool needed = false, damaged = false;
    for (size_t i = 0; i < count; i++) {
        damaged |= members[i].damage != NULL;
        needed |= !status_ended(members[i].status) || members[i].updated_ms > s->cutoff_ms ||
                  map_get(&s->last_turns, slice_of(members[i].id));
    }
    store_op purge = {OP_PURGE_FAMILY, .family = {root, s->cutoff_ms}, &s->page};
    if (damaged)
        s->damaged++;
    else if (needed)
        s->kept++;
    else if (s->opts.dry_run)
        count_removed(s, root, count);
    else if (!buf_add(&s->purges, &purge, sizeof purge))
        return val_out_of_memory();
    return NULL;
}

static val purge_considered(sweep *s)
{
    store_op *ops[FAMILIES_AT_ONCE] = {0};
    size_t count = BUF_COUNT(&s->purges, store_op);
    INVARIANT(count <= FAMILIES_AT_ONCE);
    for (size_t i = 0; i < count; i++)
        ops[i] = &BUF_ITEMS(&s->purges, store_op)[i];
    host_write(s->host, ops, count);
    val failure = NULL;
    for (size_t i = 0; i < count; i++) {
        if (ops[i]->result == STORE_OK)
            count_removed(s, ops[i]->family.root, ops[i]->family.run_count);
        if (ops[i]->result == STORE_FAILED && !failure)
            failure = host_store_failure(s->out, ops[i]->why);
        s->kept += ops[i]->result == STORE_CONFLICT;
        s->damaged += ops[i]->result == STORE_DAMAGED;
    }
    buf_truncate(&s->purges, 0);
    arena_free(&s->page);
    return failure;
}

static val finish(sweep *s, val failure)
{
    arena *a = s->out;
    map_free(&s->last_turns);
    buf_free(&s->purges);
    arena_free(&s->page);
    arena_free(&s->lasting);
    return failure ? failure
                   : val_object(a, "families", val_int(a, s->families), "runs", val_int(a, s->runs), "kept",
                                val_int(a, s->kept), "damaged", val_int(a, s->damaged), NULL);
}

/* A child stands for its family only if the root was discarded. */
static bool may_head_a_family(sweep *s, const run_info *run)
{
    run_info root;
    return !run->parent ||
           store_get_run(s->host->store, &(store_reader){&s->page}, run->root, &root) == STORE_NOT_FOUND;
}

static val sweep_all(sweep *s, unsigned statuses)
{
    run_filter filter = {statuses, .limit = FAMILIES_AT_ONCE};
    val failure = note_last_turns(s);
    for (size_t count = filter.limit; count == filter.limit && !failure;) {
        store_reader reader = {&s->page};
        run_info *runs = NULL;
        if (store_list_runs(s->host->store, &reader, &filter, &runs, &count) != STORE_OK)
            return host_store_failure(s->out, reader.problem.message);
        for (size_t i = 0; i < count && !failure; i++) {
            filter.after = runs[i].number;
            if (runs[i].damage)
                s->damaged += !runs[i].parent;
            else if (runs[i].updated_ms <= s->cutoff_ms && may_head_a_family(s, &runs[i]))
                failure = consider(s, runs[i].root, &runs[i]);
        }
        failure = failure ? failure : purge_considered(s);
    }
    return failure;
}

pawl_val pawl_gc(pawl_host *h, const pawl_gc_opts *opts)
{
    static const int64_t usual_age_ms = INT64_C(30) * 24 * 60 * 60 * 1000;
    opts = opts ? opts : &(const pawl_gc_opts){0};
    sweep s = {h};
    val failure = host_enter(h, __func__, &s.out);
    if (failure || (failure = RESERVED_FAILURE(s.out, opts)))
        return failure;
    if (opts->older_than_ms < -1)
        return val_fail(s.out, "invalid", "pawl_gc needs an age of -1 or more");
    run_status status = RUN_COMPLETED;
    if (opts->status && !(status_parse(opts->status, &status) && status_ended(status)))
        return val_fail(s.out, "invalid",
                        "only runs that have ended are removed, so the status must be completed, failed or "
                        "cancelled, not \"%s\"",
                        opts->status);
    s.opts = *opts;
    int64_t age_ms = opts->older_than_ms ? opts->older_than_ms : usual_age_ms;
    s.cutoff_ms = age_ms < 0 ? INT64_MAX : host_now(h) - age_ms;
    return finish(&s, sweep_all(&s, opts->status ? RUN_BIT(status) : RUN_ENDED));
}

/* The turns are listed after the session is read, so its version vouches for them too. */
static val delete_session(sweep *s, const char *name, store_row **turns, size_t *count)
{
    arena *a = &s->lasting;
    store_reader reader = {a};
    store_row row;
    const char *key = arena_printf(a, SESSION_ROWS "%s", name),
               *prefix = arena_printf(a, TURN_ROWS "%s/", name);
    if (a->failed)
        return val_out_of_memory();
    store_result found =
        strlen(name) > LIMIT_ID_BYTES ? STORE_NOT_FOUND : store_get_row(s->host->store, &reader, key, &row);
    if (found == STORE_NOT_FOUND)
        return val_fail(s->out, "not_found", "there is no session \"%s\"", name);
    if (found == STORE_FAILED ||
        store_list_rows(s->host->store, &reader, prefix, 0, turns, count) == STORE_FAILED)
        return host_store_failure(s->out, reader.problem.message);
    val holder = found == STORE_OK ? val_at(val_at(record_field(a, row.body, SESSION_LINE), 0), 0) : NULL;
    if (holder)
        return val_fail(s->out, "refused", "session \"%s\" is in use by run %s; let that end, or cancel it",
                        name, val_str_or(holder, ""));
    row_change *changes = arena_array(a, *count + 1, sizeof *changes);
    if (!changes)
        return val_out_of_memory();
    changes[0] =
        (row_change){ROW_DELETE, found == STORE_OK ? ROW_REQUIRE_VERSION : ROW_ALWAYS, {key, row.version}};
    for (size_t i = 0; i < *count; i++)
        changes[i + 1] = (row_change){ROW_DELETE, .row = {(*turns)[i].key}};
    store_op op = host_submit(s->host, a, (store_submission){.changes = changes, *count + 1});
    if (op.result == STORE_CONFLICT)
        return val_fail(s->out, "refused", "session \"%s\" has just been used; try again", name);
    return op.result == STORE_OK ? NULL : host_store_failure(s->out, op.why);
}

static val sweep_turns(sweep *s, const store_row *turns, size_t count)
{
    map met = {0};
    val failure = note_last_turns(s);
    for (size_t i = 0; i < count && !failure; i++) {
        store_reader reader = {&s->lasting};
        run_info run;
        const char *id = val_str_or(record_field(&s->lasting, turns[i].body, 0), "-");
        store_result found = store_get_run(s->host->store, &reader, id, &run);
        s->damaged += found == STORE_DAMAGED;
        if (found == STORE_FAILED || s->lasting.failed)
            failure = host_store_failure(s->out, found == STORE_FAILED ? reader.problem.message : NULL);
        else if (found == STORE_OK && !map_get(&met, slice_of(run.root)))
            failure =
                map_put(&met, slice_of(run.root), s) ? consider(s, run.root, NULL) : val_out_of_memory();
        if (!failure && (i + 1 == count || BUF_COUNT(&s->purges, store_op) == FAMILIES_AT_ONCE))
            failure = purge_considered(s);
    }
    map_free(&met);
    return failure;
}

pawl_val pawl_forget(pawl_host *h, const char *session)
{
    sweep s = {h, .cutoff_ms = INT64_MAX};
    val failure = host_enter(h, __func__, &s.out);
    if (failure)
        return failure;
    store_row *turns = NULL;
    size_t count = 0;
    failure = delete_session(&s, session ? session : "", &turns, &count);
    return finish(&s, failure ? failure : sweep_turns(&s, turns, count));
}

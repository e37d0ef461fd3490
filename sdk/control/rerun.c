/* Going over a run again: pawl_retry, pawl_rerun and pawl_replay. Each works on its whole history. */
#include "engine/scope/undo.h"
#include "engine/shared/message.h"
#include "engine/shared/status.h"
#include "engine/tree/rewind.h"
#include "sdk/host/host.h"
#include "sdk/value/reserved.h"

#include <pawl/agent.h>
#include <string.h>

typedef struct {
    pawl_host *host;
    pawl_rerun_opts opts;
    int64_t from;
    const char *flaw; /* in the options */
    arena arena;
    run_info info;
    claimed_run history;
    tree tree;
    buf records, blobs;
} revisit;

static val revisit_run(pawl_host *h, const char *function, const char *run_id, revisit *v,
                       val (*work)(revisit *v))
{
    arena *out = NULL;
    val result = host_enter(h, function, &out);
    if (result || (result = reserved_failure(out, function, v->flaw)))
        return result;
    v->host = h;
    if (!(result = host_find_run(h, &v->arena, run_id, &v->info)) &&
        !(result = host_load_history(h, &v->arena, &v->info, &v->tree, &v->history)))
        result = work(v);
    result = val_copy(out, result);
    tree_free(&v->tree);
    buf_free(&v->records);
    buf_free(&v->blobs);
    arena_free(&v->arena);
    return result;
}

static val queued_from(arena *a, const char *id, uint64_t from)
{
    return val_object(a, "id", val_str(a, id), "from", val_int(a, (int64_t)from), NULL);
}

static val refuse_child(revisit *v)
{
    return val_fail(&v->arena, "refused",
                    "run %s is a child, whose parent has had its result; go back in run %s", v->info.id,
                    v->info.root);
}

static val requeue(revisit *v, uint64_t replay_from)
{
    arena *a = &v->arena;
    slice detail = detail_pack(a, &(run_detail){detail_unpack(a, v->info.detail).spent});
    a->failed |= v->records.failed;
    return host_requeue(v->host, a, &v->info,
                        (store_commit){.records = BUF_ITEMS(&v->records, store_record),
                                       BUF_COUNT(&v->records, store_record),
                                       .progress = true,
                                       .replay_from = replay_from,
                                       detail});
}

static val retry(revisit *v)
{
    arena *a = &v->arena;
    const run_info *info = &v->info;
    rewinding w = {&v->tree, a, v->opts.repeat_once};
    if (info->status != RUN_FAILED && info->status != RUN_QUARANTINED)
        return val_fail(a, "refused", "run %s is %s; only a failed or quarantined run can be retried",
                        info->id, status_name(info->status));
    if (v->history.record_count != info->position)
        return val_fail(a, "too_late", "run %s was retried by someone else", info->id);
    uint64_t replay_from = 0;
    if (v->tree.root->end) {
        if (info->parent)
            return refuse_child(v);
        rewind_to_failure(&w);
        if (w.refusal)
            return w.refusal;
        int64_t now_ms = host_now(v->host);
        store_record rewind = {RECORD_REWIND, now_ms,
                               record_body(a, (const val[]){w.dropped, w.reopened}, 2)};
        buf_add(&v->records, &rewind, sizeof rewind);
        tree_summarise(&v->tree, a, now_ms, &v->records);
        replay_from = info->position + 2;
    }
    val failure = requeue(v, replay_from);
    return failure ? failure : queued_from(a, info->id, w.from);
}

pawl_val pawl_retry(pawl_host *h, const char *run_id, const pawl_retry_opts *opts)
{
    return revisit_run(h, __func__, run_id,
                       &(revisit){.opts.repeat_once = opts && opts->repeat_once, .flaw = RESERVED_FLAW(opts)},
                       retry);
}

/* The new run keeps the conversations alive too, so that purging the old one takes nothing from it. */
static void keep_threads(revisit *v)
{
    arena *a = &v->arena;
    for (size_t i = 0; i < BUF_COUNT(&v->records, store_record); i++) {
        const store_record *record = &BUF_ITEMS(&v->records, store_record)[i];
        const char *tag =
            record->type == RECORD_NOTE ? val_str_or(record_field(a, record->body, NOTE_TAG), "") : "";
        val head = NULL;
        if (record->type == RECORD_END)
            head = record_field(a, record->body, END_THREAD);
        else if (strcmp(tag, "locked") == 0 || strncmp(tag, "thread:", strlen("thread:")) == 0)
            head = record_field(a, record->body, NOTE_VALUE);
        store_blob blob = {0};
        if (val_len(head) != sizeof blob.id)
            continue;
        memcpy(&blob.id, val_slice(head).data, sizeof blob.id);
        buf_add(&v->blobs, &blob, sizeof blob);
    }
}

/* A resume reads only the last iteration of a loop, so that one must hand on what the others left. */
static void carry_on(arena *a, const node *before, outcome *o)
{
    outcome last = {0};
    if (!before || !before->end || !record_outcome(a, before->end->record.body, &last))
        return;
    spend_add(&last.spent, spend_of(val_at(last.carried, 0)));
    bool once = (last.flags & ENDED_ONCE) || val_is_true(val_at(last.carried, 1));
    o->carried = VAL_LIST_OF(a, spend_value(a, last.spent), val_bool(once));
    o->thread = last.thread;
}

/* NULL if the call can have the given result. */
static val make_outcome(arena *a, const node *n, val result, outcome *o)
{
    outcome old = {0};
    if (n->end)
        record_outcome(a, n->end->record.body, &old);
    *o = (outcome){result, old.flags & (ENDED_ONCE | ENDED_HALTED)};
    if (CALL_TRAITS[n->kind].repeats)
        carry_on(a, LIST_ITEM(n->link.prev, node, link), o);
    if (n->kind == CALL_STEP && old.undo && !val_failed(result))
        o->undo = undo_entry(a, n->id, val_str_or(val_at(val_at(old.undo, 0), 1), ""), result);
    if (n->kind == CALL_MODEL && val_kind_of(result) == VAL_STR)
        o->result =
            val_object(a, "message", val_object(a, "role", val_str(a, "assistant"), "content", result, NULL),
                       "finish", val_str(a, "stop"), NULL);
    else if (n->kind == CALL_MODEL || n->kind == CALL_ROUND)
        return val_fail(a, "invalid",
                        "a model call takes its answer as a string, and a round takes no result");
    return val_refused(o->result) ? o->result : NULL;
}

/* The note tells a replay that the call has no calls of its own to check. */
static void add_given(revisit *v, const node *n, const outcome *given)
{
    arena *a = &v->arena;
    int64_t now_ms = host_now(v->host);
    const val note[] = {val_int(a, (int64_t)n->id), val_str(a, "given")};
    const store_record ending[] = {{RECORD_NOTE, now_ms, record_body(a, note, COUNT_OF(note))},
                                   {RECORD_END, now_ms, record_end_body(a, n->id, given)}};
    if (!node_counts(n))
        buf_add(&v->records, &n->begin->record, sizeof(store_record));
    buf_add(&v->records, ending, sizeof ending);
}

static val start_copy(revisit *v, const char *id)
{
    keep_threads(v);
    store_command start = {COMMAND_START,
                           id,
                           .workflow = v->info.workflow,
                           v->info.name,
                           .records = BUF_ITEMS(&v->records, store_record),
                           BUF_COUNT(&v->records, store_record),
                           BUF_ITEMS(&v->blobs, store_blob),
                           BUF_COUNT(&v->blobs, store_blob)};
    v->arena.failed |= v->records.failed || v->blobs.failed;
    store_op op = host_submit(v->host, &v->arena, (store_submission){&start, 1});
    if (op.result == STORE_EXISTS)
        return val_fail(&v->arena, "invalid", "there is a run %s already; choose another id", id);
    return op.result == STORE_OK ? NULL : host_store_failure(&v->arena, op.why);
}

/* A turn's response checks are in its outermost scope, which only the run's budget is around. */
static bool is_or_skips_a_check(const revisit *v, const node *n)
{
    bool outermost = strcmp(v->info.workflow, PAWL_AGENT) == 0;
    for (const node *up = n; up->parent; up = up->parent) {
        if (up->kind == CALL_CHECK)
            return true;
        outermost = outermost && (up == n || up->kind == CALL_BUDGET || up->parent->kind == CALL_BUDGET) &&
                    (up->kind != CALL_BUDGET || !up->parent->parent);
    }
    return outermost && n->kind != CALL_APPROVAL;
}

static val rerun(revisit *v)
{
    arena *a = &v->arena;
    val result = v->opts.result;
    node *n = v->from > 0 ? tree_find(&v->tree, (uint64_t)v->from) : NULL;
    if (v->info.parent)
        return refuse_child(v);
    if (!n || !node_counts(n))
        return val_fail(a, "invalid", "run %s has no call at position %lld that still counts", v->info.id,
                        (long long)v->from);
    if (result && is_or_skips_a_check(v, n))
        return val_fail(a, "refused",
                        "a result for call %lld would take the place of a check; give it for "
                        "the model's call, a handler or a step",
                        (long long)v->from);
    val id = host_run_id(v->host, a, v->opts.id);
    outcome given = {0};
    val failure = val_failed(id) ? id : result ? make_outcome(a, n, result, &given) : NULL;
    if (failure)
        return failure;
    rewinding w = {&v->tree, a, v->opts.repeat_once};
    rewind_to_call(&w, n, result != NULL);
    if (w.refusal)
        return w.refusal;
    tree_copy_history(&v->tree, &v->records);
    if (result)
        add_given(v, n, &given);
    failure = start_copy(v, val_str_or(id, ""));
    return failure ? failure : queued_from(a, val_str_or(id, ""), w.from);
}

pawl_val pawl_rerun(pawl_host *h, const char *run_id, int64_t from, const pawl_rerun_opts *opts)
{
    return revisit_run(h, __func__, run_id,
                       &(revisit){.opts = opts ? *opts : (pawl_rerun_opts){0}, from, RESERVED_FLAW(opts)},
                       rerun);
}

static val replay(revisit *v)
{
    arena *a = &v->arena;
    if (!app_workflow(&v->host->app, v->info.workflow))
        return app_lacks(&v->host->app, a, v->info.workflow);
    int64_t calls = (int64_t)v->tree.nodes.count - 1;
    tree_free(&v->tree);
    val warnings = val_list(a, NULL, 0);
    val failure = driver_check(&v->host->pump.world, a, &v->history, &warnings);
    if (failure)
        return failure;
    return val_object(a, "id", val_str(a, v->info.id), "calls", val_int(a, calls), "warnings", warnings,
                      NULL);
}

pawl_val pawl_replay(pawl_host *h, const char *run_id)
{
    return revisit_run(h, __func__, run_id, &(revisit){0}, replay);
}

#include "journal/rules.h"

#include "journal/base/saturating.h"

#include <inttypes.h>

run_state state_of_start(const store_command *command, slice root, uint64_t number, int64_t now_ms)
{
    const store_past *past = command->past;
    slice id = slice_of(command->run);
    return (run_state){
        .id = id,
        .workflow = slice_of(command->workflow),
        .name = slice_of(command->name ? command->name : command->workflow),
        .parent = slice_of(command->parent ? command->parent : ""),
        .root = root,
        .number = number,
        .status = past ? past->status : RUN_QUEUED,
        .replay_from = past ? past->replay_from : 1,
        .created_ms = past ? past->created_ms : now_ms,
        .updated_ms = past ? past->updated_ms : now_ms,
        .chain = hash_digest(&id, 1),
    };
}

run_state state_of_copy(const run_info *info, uint64_t nobody)
{
    slice id = slice_of(info->id);
    run_state s = {
        .id = id,
        .workflow = slice_of(info->workflow),
        .name = slice_of(info->name),
        .parent = slice_of(info->parent ? info->parent : ""),
        .root = slice_of(info->root),
        .number = info->number,
        .cancel_requested = info->cancel_requested,
        .crashes = info->crashes,
        .epoch = info->epoch,
        .replay_from = info->replay_from,
        .inbox_read = info->inbox_read,
        .inbox_written = info->inbox_read,
        .created_ms = info->created_ms,
        .chain = hash_digest(&id, 1),
    };
    state_set_status(&s, info->status, nobody, info->wake_ms, info->updated_ms);
    return s;
}

void state_set_status(run_state *s, run_status status, uint64_t owner, int64_t wake_ms, int64_t now_ms)
{
    s->status = status;
    s->owner = status == RUN_RUNNING ? owner : 0;
    s->wake_ms = status == RUN_QUEUED || status == RUN_RUNNING || state_has_ended(s) ? 0 : wake_ms;
    s->updated_ms = now_ms;
}

/* Claims */

bool state_is_due(const run_state *s, const store_claim *claim, int64_t now_ms)
{
    return s->status == RUN_QUEUED || (s->wake_ms > 0 && s->wake_ms <= now_ms) ||
           (RUN_BIT(s->status) & claim->also_statuses);
}

void state_claim(run_state *s, uint64_t owner, int64_t now_ms)
{
    s->epoch++;
    if (s->status == RUN_RUNNING && s->crashes < UINT32_MAX)
        s->crashes++;
    state_set_status(s, RUN_RUNNING, owner, 0, now_ms);
}

/* Commits */

store_result state_check_commit(const run_state *s, const store_commit *commit, uint64_t owner, problem *p)
{
    if (!owner || s->owner != owner || s->epoch != commit->epoch || s->position != commit->position)
        return STORE_FENCED;
    if (commit->inbox_read >= s->inbox_read && commit->inbox_read <= s->inbox_written)
        return STORE_OK;
    problem_set(
        p, "run %s: a commit has read %" PRIu64 " commands, but that must be from %" PRIu64 " to %" PRIu64,
        commit->run, commit->inbox_read, s->inbox_read, s->inbox_written);
    return STORE_FAILED;
}

bool state_is_changed_by(const run_state *s, const store_commit *commit)
{
    return commit->record_count > 0 || commit->blob_count > 0 || commit->status != RUN_RUNNING ||
           commit->inbox_read != s->inbox_read || (commit->progress && s->crashes > 0) ||
           (commit->replay_from && commit->replay_from != s->replay_from) || commit->detail.data;
}

void state_commit(run_state *s, const store_commit *commit, int64_t now_ms)
{
    if (commit->progress)
        s->crashes = 0;
    if (commit->replay_from)
        s->replay_from = commit->replay_from;
    bool mail_wakes =
        !(RUN_BIT(commit->status) & (RUN_ENDED | RUN_BIT(RUN_RUNNING) | RUN_BIT(RUN_QUARANTINED)));
    state_set_status(s, mail_wakes && state_has_mail(s) ? RUN_QUEUED : commit->status, s->owner,
                     commit->wake_ms, now_ms);
}

/* Commands */

store_result command_verdict(const store_command *command, bool has_ended, bool cancel_requested)
{
    if (has_ended)
        return STORE_ENDED;
    if (cancel_requested && (command->type == COMMAND_CANCEL || command->unless_cancelled))
        return STORE_CANCELLED;
    return STORE_OK;
}

void state_receive(run_state *s, const store_command *command, int64_t now_ms)
{
    s->cancel_requested |= command->type == COMMAND_CANCEL;
    s->updated_ms = now_ms;
    if (s->status != RUN_RUNNING && s->status != RUN_QUARANTINED)
        state_set_status(s, RUN_QUEUED, 0, 0, now_ms);
}

/* Descriptions */

static const char *copy_name(arena *a, slice name, bool *whole)
{
    const char *copy = arena_copy(a, name.data, name.len);
    *whole &= copy != NULL;
    return copy ? copy : "";
}

bool state_describe(const run_state *s, arena *a, run_info *info)
{
    bool whole = true;
    *info = (run_info){
        .number = s->number,
        .status = s->status,
        .cancel_requested = s->cancel_requested,
        .crashes = s->crashes,
        .epoch = s->epoch,
        .position = s->position,
        .replay_from = s->replay_from,
        .inbox_read = s->inbox_read,
        .created_ms = s->created_ms,
        .updated_ms = s->updated_ms,
        .wake_ms = s->wake_ms,
        .chain = s->chain,
        .detail = {"", 0},
        .owner = s->owner,
    };
    info->id = copy_name(a, s->id, &whole);
    info->workflow = copy_name(a, s->workflow, &whole);
    info->name = slice_equal(s->name, s->workflow) ? info->workflow : copy_name(a, s->name, &whole);
    info->parent = s->parent.len ? copy_name(a, s->parent, &whole) : NULL;
    info->root = slice_equal(s->root, s->id) ? info->id : copy_name(a, s->root, &whole);
    return whole;
}

/* Shared rows */

row_outcome row_outcome_of(const row_change *change, bool exists, uint64_t version, int64_t count)
{
    int64_t amount = change->row.count;
    if (change->guard != ROW_ALWAYS && version != change->row.version)
        return (row_outcome){change->guard == ROW_REQUIRE_VERSION ? STORE_CONFLICT : STORE_OK};
    if (change->action == ROW_TAKE && (!exists || count <= 0 || count < amount))
        return (row_outcome){STORE_CONFLICT};
    if (change->action == ROW_CREATE ? exists : !exists && change->action != ROW_PUT)
        return (row_outcome){STORE_OK};
    if (change->action == ROW_DELETE)
        return (row_outcome){STORE_OK, true};
    return (row_outcome){STORE_OK, true, version + 1,
                         change->action == ROW_ADD    ? add_saturating(count, amount)
                         : change->action == ROW_TAKE ? count - amount
                                                      : amount};
}

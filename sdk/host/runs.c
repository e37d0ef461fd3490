/* Finding, loading, naming and queueing a host's runs. */
#include "engine/shared/message.h"
#include "journal/base/limits.h"
#include "sdk/flow/id.h"
#include "sdk/host/host.h"

#include <string.h>

static store_op queueing(arena *a, const run_info *info, uint64_t epoch, store_commit change)
{
    change.run = info->id;
    change.epoch = epoch;
    change.position = info->position;
    change.inbox_read = info->inbox_read;
    change.status = RUN_QUEUED;
    return (store_op){OP_COMMIT, .commit = change, a};
}

/* The claim and the commit share a batch, so a crash leaves the run either as it was or queued. */
val host_requeue(pawl_host *h, arena *a, const run_info *info, store_commit change)
{
    store_op claim = {OP_CLAIM,
                      .claim = {.run = info->id, .also_statuses = RUN_BIT(info->status), .limit = 1}, a};
    store_op commit = queueing(a, info, info->epoch + 1, change);
    if (a->failed)
        return val_out_of_memory();
    host_write(h, (store_op *const[]){&claim, &commit}, 2);
    if (commit.result == STORE_OK)
        return NULL;
    if (claim.result == STORE_OK && claim.claim.run_count > 0 && !claim.claim.runs->damage) {
        const run_info *taken = &claim.claim.runs->info;
        store_op back = queueing(a, taken, taken->epoch, (store_commit){0});
        host_write(h, &(store_op *){&back}, 1);
    }
    if (commit.result == STORE_FENCED)
        return val_fail(a, "too_late", "run %s was retried by someone else", info->id);
    return host_store_failure(a, commit.why);
}

val host_find_run(pawl_host *h, arena *a, const char *id, run_info *info)
{
    if (!id || !*id)
        return val_fail(a, "invalid", "a run's id is needed");
    store_reader reader = {a};
    store_result result =
        strlen(id) > LIMIT_ID_BYTES ? STORE_NOT_FOUND : store_get_run(h->store, &reader, id, info);
    if (result == STORE_OK)
        return NULL;
    run_info *found = NULL;
    size_t count = 0;
    if (result == STORE_NOT_FOUND && strlen(id) <= LIMIT_ID_BYTES)
        result =
            store_list_runs(h->store, &reader, &(run_filter){.id_prefix = id, .limit = 2}, &found, &count);
    if (result != STORE_OK && result != STORE_NOT_FOUND)
        return host_store_failure(a, reader.problem.message);
    if (count == 0)
        return val_fail(a, "not_found", "no run has the id \"%s\"", id);
    if (count > 1)
        return val_fail(a, "ambiguous", "more than one run's id starts with \"%s\", such as %s and %s", id,
                        found[0].id, found[1].id);
    *info = found[0];
    return NULL;
}

val host_list_family(pawl_host *h, arena *a, const char *root, run_info **members, size_t *count)
{
    store_reader reader = {a};
    run_filter filter = {(RUN_BIT(RUN_STATUS_COUNT) - 1) & ~RUN_ENDED, .root = root};
    if (store_list_runs(h->store, &reader, &filter, members, count) != STORE_OK)
        return host_store_failure(a, reader.problem.message);
    return NULL;
}

val host_load_history(pawl_host *h, arena *a, const run_info *info, tree *t, claimed_run *records)
{
    store_reader reader = {a};
    store_record *all = NULL;
    size_t count = 0;
    if (store_read(h->store, &reader, info->id, 1, 0, &all, &count) != STORE_OK)
        return host_store_failure(a, reader.problem.message);
    if (records)
        *records = (claimed_run){*info, all, count};
    t->whole = true;
    tree_result result = tree_load(t, all, count);
    if (result == TREE_MALFORMED)
        return val_fail(a, "store", "the records of run %s do not fit together", info->id);
    if (result == TREE_NEWER)
        return val_fail(a, "store", "run %s " OF_NEWER_PAWL, info->id);
    return result == TREE_OK ? NULL : val_out_of_memory();
}

/* Ids in order of time go to the end of the store's index, which keeps a commit to few pages. */
static val new_id(pawl_host *h, arena *a)
{
    enum { TIME_CHARS = 9, BITS = 5, MASK = 31 };
    char id[DERIVED_ID_LEN];
    uint64_t now_ms = (uint64_t)host_now(h);
    uint64_t bits = h->ops->random(h);
    for (size_t i = 0; i < TIME_CHARS; i++)
        id[i] = ID_ALPHABET[now_ms >> (BITS * (TIME_CHARS - 1 - i)) & MASK];
    for (size_t i = TIME_CHARS; i < sizeof id; i++, bits >>= BITS)
        id[i] = ID_ALPHABET[bits & MASK];
    return val_strn(a, (slice){id, sizeof id});
}

val host_run_id(pawl_host *h, arena *a, const char *given)
{
    if (!given)
        return new_id(h, a);
    if (!flow_id_is_valid(given))
        return val_fail(a, "invalid", "\"%.*s\" cannot be a run's id: use " FLOW_ID_RULE, LIMIT_ID_BYTES,
                        given);
    return val_str(a, given);
}

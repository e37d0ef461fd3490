/* Conformance: random batches from several owners, who sometimes die, against model.c.
 * PAWL_SEED=N runs one seed; PAWL_SEEDS=N runs the first N. */
#include "tests/store/kit.h"
#include "tests/store/model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_SEEDS = 8, SEEDS_ON_A_SERVER = 1 };
enum { BATCHES = 700, LARGEST_BATCH = 12, BODIES = 8, MANY_ROOTS = 40 };

static model m;
static uint64_t dice, seed;
static store *owners[OWNERS];
static slice bodies[BODIES];
static store_blob blobs[BLOBS];
static size_t outcomes[OP_PURGE + 1][STORE_FAILED + 1];

static int below(int bound)
{
    return (int)(next_random(&dice) % (uint64_t)bound);
}

static bool one_in(int times)
{
    return below(times) == 0;
}

/* Room for a list that is empty more often than not. */
static void *few(size_t *count, size_t item_bytes)
{
    *count = one_in(3) ? 1 + (size_t)below(3) : 0;
    return arena_array(&fx.arena, *count, item_bytes);
}

static const store_record *some_records(size_t *count)
{
    store_record *records = few(count, sizeof *records);
    for (size_t i = 0; i < *count; i++)
        records[i] = (store_record){(uint8_t)below(256), fx.now_ms - below(5), bodies[below(BODIES)]};
    return records;
}

static const store_blob *some_blobs(size_t *count)
{
    store_blob *chosen = few(count, sizeof *chosen);
    for (size_t i = 0; i < *count; i++) {
        chosen[i] = blobs[below(1 + below(BLOBS))];
        if (one_in(5))
            chosen[i] = (store_blob){chosen[i].id};
    }
    return chosen;
}

static store_command any_command(void)
{
    int run = below(RUNS);
    bool starts = m.runs[run].exists ? one_in(10) || m.runs[run].unread_count > MOST_MAIL / 4 : !one_in(10);
    if (!starts)
        return (store_command){one_in(6) ? COMMAND_CANCEL : COMMAND_MESSAGE, name_of(run),
                               bodies[below(BODIES)], one_in(3)};
    store_command command = {COMMAND_START, name_of(run), .workflow = name_of(below(WORKFLOWS))};
    command.parent = one_in(2) ? name_of(below(RUNS)) : NULL;
    command.records = some_records(&command.record_count);
    command.blobs = some_blobs(&command.blob_count);
    return command;
}

static store_submission any_submission(void)
{
    store_submission made;
    store_command *commands = few(&made.command_count, sizeof *commands);
    row_change *changes = few(&made.change_count, sizeof *changes);
    for (size_t i = 0; i < made.command_count; i++)
        commands[i] = any_command();
    for (size_t i = 0; i < made.change_count; i++) {
        int index = below(ROWS);
        changes[i].action = (row_action)below(ROW_TAKE + 1);
        changes[i].guard = (row_guard)below(ROW_SKIP_UNLESS_VERSION + 1);
        changes[i].row = (store_row){name_of(index), m.rows[index].version + one_in(6), below(9)};
        changes[i].row.body = bodies[below(BODIES)];
        if (one_in(3))
            changes[i].row.pin = blobs[below(BLOBS)].id;
        changes[i].purge_with = one_in(2) ? name_of(below(RUNS)) : NULL;
    }
    made.commands = commands;
    made.changes = changes;
    return made;
}

static store_commit any_commit(int owner)
{
    int index = below(RUNS);
    for (int tries = 0; tries < RUNS && !(m.runs[index].exists && m.runs[index].owner == owner); tries++)
        index = below(RUNS);
    const model_run *run = &m.runs[index];
    store_submission rest = any_submission();
    store_commit commit = {name_of(index),
                           run->epoch - one_in(30),
                           run->position,
                           .commands = rest.commands,
                           .command_count = rest.command_count,
                           .changes = rest.changes,
                           .change_count = rest.change_count};
    commit.position += one_in(30);
    commit.records = some_records(&commit.record_count);
    commit.blobs = some_blobs(&commit.blob_count);
    commit.inbox_read =
        run->inbox_read + (one_in(3) ? (size_t)below((int)run->unread_count + 1) : run->unread_count);
    commit.require_empty_inbox = one_in(4);
    commit.progress = one_in(4);
    commit.status = one_in(2) ? RUN_RUNNING : (run_status)below(RUN_STATUS_COUNT);
    commit.wake_ms = one_in(3) ? 0 : fx.now_ms + below(40) - 5;
    commit.replay_from = one_in(6) ? 1 + (uint64_t)below((int)run->position + 1) : 0;
    commit.detail = one_in(3) ? bodies[below(BODIES)] : (slice){0};
    return commit;
}

/* Up to three of the first `among` names, and then names that nothing has. */
static const char *const *some_names(int among, size_t count)
{
    const char **names = arena_array(&fx.arena, count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = i < 3 ? name_of(below(among)) : "nothing";
    return names;
}

static store_claim any_claim(void)
{
    store_claim claim = {.limit = (size_t)below(4)};
    claim.run = one_in(5) ? name_of(below(RUNS)) : NULL;
    if (one_in(3)) {
        claim.workflow_count = (size_t)below(3);
        claim.workflows = some_names(WORKFLOWS, claim.workflow_count);
    }
    if (one_in(3)) {
        claim.root_count = one_in(2) ? MANY_ROOTS : (size_t)below(4);
        claim.roots = some_names(RUNS, claim.root_count);
    }
    if (one_in(3))
        claim.also_statuses = (unsigned)below(1 << RUN_STATUS_COUNT) & ~RUN_BIT(RUN_RUNNING);
    return claim;
}

static store_op any_op(int owner)
{
    int kind = below(10);
    if (kind < 3)
        return (store_op){OP_SUBMIT, .submit = any_submission()};
    if (kind < 5)
        return (store_op){OP_CLAIM, .claim = any_claim()};
    if (kind < 9)
        return (store_op){OP_COMMIT, .commit = any_commit(owner)};
    return (store_op){OP_PURGE, .purge = name_of(below(RUNS))};
}

static void check_info(const run_info *found)
{
    const model_run *run = &m.runs[index_of(found->id)];
    assert_true(run->exists);
    assert_null(found->damage);
    assert_int_equal(index_of(found->workflow), run->workflow);
    assert_int_equal(index_of(found->parent), run->parent);
    assert_int_equal(index_of(found->root), run->root);
    assert_int_equal(found->status, run->status);
    assert_int_equal(found->owned, run->owner != NONE);
    assert_int_equal(found->cancel_requested, run->cancelled);
    assert_int_equal(found->crashes, run->crashes);
    assert_int_equal(found->epoch, run->epoch);
    assert_int_equal(found->position, run->position);
    assert_int_equal(found->replay_from, run->replay_from);
    assert_int_equal(found->inbox_read, run->inbox_read);
    assert_int_equal(found->wake_ms, run->wake_ms);
    assert_digest_equal(found->chain, run->chain);
    assert_slice_equal(found->detail, run->detail);
}

static void check_inbox(const model_run *run, size_t skipped, const inbox_entry *inbox, size_t count)
{
    assert_int_equal(count, run->unread_count - skipped);
    for (size_t i = 0; i < count; i++)
        assert_slice_equal(inbox[i].body, run->unread[skipped + i]);
}

/* Of the runs that are due by time, a full claim may take the earliest in place of the oldest. */
static void check_claim(const store_claim *claim, int owner)
{
    uint64_t last_order = 0;
    for (size_t i = 0; i < claim->run_count; i++) {
        const claimed_run *taken = &claim->runs[i];
        const model_run *run = &m.runs[index_of(taken->info.id)];
        assert_true(model_is_due(&m, index_of(taken->info.id), claim, fx.now_ms) && run->order > last_order);
        last_order = run->order;
        model_take(&m, index_of(taken->info.id), owner);
        check_info(&taken->info);
        check_inbox(run, 0, taken->inbox, taken->inbox_count);
        assert_int_equal(taken->record_count, run->position + 1 - run->replay_from);
    }
    assert_true(claim->run_count <= claim->limit);
    for (int i = 0; i < RUNS; i++) {
        if (model_is_due(&m, i, claim, fx.now_ms))
            assert_true(claim->run_count == claim->limit &&
                        (m.runs[i].order > last_order || m.runs[i].wake_ms));
        if (model_matches(&m, i, claim) && m.runs[i].wake_ms)
            assert_in_range(claim->next_wake_ms, 1, m.runs[i].wake_ms);
    }
}

static void check_op(const store_op *op, int owner)
{
    outcomes[op->type][op->result]++;
    if (op->type == OP_SUBMIT) {
        assert_int_equal(op->result, model_submit(&m, &op->submit));
    } else if (op->type == OP_PURGE) {
        assert_int_equal(op->result, model_purge(&m, index_of(op->purge)));
    } else if (op->type == OP_CLAIM) {
        assert_ok(op->result);
        check_claim(&op->claim, owner);
    } else {
        const store_commit *commit = &op->commit;
        const model_run *run = &m.runs[index_of(commit->run)];
        assert_int_equal(op->result, model_commit(&m, owner, commit));
        if (op->result != STORE_OK && op->result != STORE_CONFLICT)
            return;
        assert_int_equal(commit->stored_status, run->status);
        check_inbox(run, (size_t)(commit->inbox_read - run->inbox_read), commit->inbox, commit->inbox_count);
    }
}

static void check_list(run_filter filter)
{
    run_info *found = NULL;
    size_t count = 0;
    size_t listed = 0;
    assert_ok(store_list_runs(fx.store, &fx.reader, &filter, &found, &count));
    for (uint64_t step = 1; step <= m.starts && (!filter.limit || listed < filter.limit); step++) {
        for (int i = 0; i < RUNS; i++) {
            const model_run *run = &m.runs[i];
            if (run->order != (filter.newest_first ? m.starts + 1 - step : step) ||
                (filter.statuses && !(filter.statuses & RUN_BIT(run->status))) ||
                (filter.root && index_of(filter.root) != run->root))
                continue;
            assert_true(listed < count);
            assert_string_equal(found[listed].id, name_of(i));
            check_info(&found[listed++]);
        }
    }
    assert_int_equal(count, listed);
}

static void check_reads(int owner)
{
    check_list((run_filter){0});
    run_filter filter = {(unsigned)below(1 << RUN_STATUS_COUNT)};
    filter.root = one_in(2) ? name_of(below(RUNS)) : NULL;
    filter.newest_first = one_in(2);
    filter.limit = (size_t)below(4);
    check_list(filter);
    const char *with_mail = ids_with_mail();
    for (int i = 0; i < RUNS; i++) {
        const model_run *run = &m.runs[i];
        assert_int_equal(strstr(with_mail, name_of(i)) != NULL, run->unread_count > 0 && run->owner == owner);
        if (run->exists && one_in(4)) {
            digest chain = hash_digest(&(slice){name_of(i), 1}, 1);
            const store_record *records = read_all(name_of(i), (size_t)run->position);
            for (size_t at = 0; at < run->position; at++)
                chain = store_chain(&chain, &records[at]);
            assert_digest_equal(chain, run->chain);
        }
    }
    for (int i = 0; i < ROWS; i++) {
        store_row found = row(name_of(i));
        assert_int_equal(found.version, m.rows[i].version);
        assert_int_equal(found.count, m.rows[i].count);
        assert_slice_equal(found.body, m.rows[i].body);
    }
    for (int i = 0; i < BLOBS; i++)
        assert_int_equal(try_blobs(&blobs[i]), live_blobs(&m) & 1U << i ? STORE_OK : STORE_NOT_FOUND);
}

static void replace_owner(int owner)
{
    store *heir = another_owner();
    close_store(owners[owner]);
    fx.store = owners[owner] = heir;
    for (int i = 0; i < RUNS; i++)
        if (m.runs[i].owner == owner)
            m.runs[i].owner = NONE;
}

static void run_batch(void)
{
    store_op ops[LARGEST_BATCH];
    store_op *batch[LARGEST_BATCH];
    int owner = below(OWNERS);
    size_t count = 1 + (size_t)below(one_in(4) ? LARGEST_BATCH : 3);
    become(owners[owner]);
    if (one_in(40))
        replace_owner(owner);
    fx.now_ms += below(4) - 1;
    for (size_t i = 0; i < count; i++) {
        ops[i] = any_op(owner);
        ops[i].arena = &fx.arena;
        batch[i] = &ops[i];
    }
    store_write(fx.store, batch, count, fx.now_ms);
    for (size_t i = 0; i < count; i++)
        check_op(&ops[i], owner);
    check_reads(owner);
}

/* It leaves the store empty for the next seed, and shows that no count of references has drifted. */
static void purge_everything(void)
{
    store *last = another_owner();
    for (int i = 0; i < OWNERS; i++)
        close_store(owners[i]);
    become(last);
    claim_ids((store_claim){.also_statuses = ~RUN_BIT(RUN_RUNNING), .limit = RUNS});
    for (int i = 0; i < RUNS; i++) {
        if (m.runs[i].exists) {
            leave(name_of(i), RUN_CANCELLED, 0);
            assert_applied(purge_op(name_of(i)));
        }
    }
    for (int i = 0; i < ROWS; i++)
        assert_ok(change((row_change){ROW_DELETE, .row.key = name_of(i)}));
    assert_nothing_is_stored();
}

static void run_seed(void)
{
    const size_t sizes[BODIES] = {0, 3, 60, 300, 511, 512, 1200, 5000};
    dice = seed;
    m = (model){.blobs = blobs};
    for (size_t i = 0; i < BODIES; i++)
        bodies[i] = i ? long_body(i, sizes[i]) : (slice){"", 0};
    for (int i = 0; i < BLOBS; i++)
        blobs[i] = blob(i < 2 ? NULL : &blobs[below(i)], i < BODIES ? bodies[i] : long_body(9, (size_t)i));
    for (int i = 0; i < OWNERS; i++)
        owners[i] = i ? another_owner() : fx.store;
    arena lasting = fx.arena;
    for (int i = 0; i < BATCHES; i++) {
        fx.arena = (arena){0};
        run_batch();
        arena_free(&fx.arena);
    }
    fx.arena = lasting;
    purge_everything();
}

static void name_the_seed(void)
{
    if (seed)
        print_error("To see the last failure again, set PAWL_SEED=%" PRIu64 "\n", seed);
}

static void the_store_agrees_with_the_model(NO_STATE)
{
    const char *one = getenv("PAWL_SEED");
    const char *many = one ? one : getenv("PAWL_SEEDS");
    uint64_t last = many ? strtoull(many, NULL, 10) : fx.schema ? SEEDS_ON_A_SERVER : USUAL_SEEDS;
    name_the_seed();
    memset(outcomes, 0, sizeof outcomes);
    for (seed = one ? last : 1; seed <= last; seed++)
        run_seed();
    seed = 0;
    for (store_result result = STORE_OK; result <= STORE_CONFLICT && !one; result++)
        assert_true(outcomes[OP_SUBMIT][result] > 0);
    assert_true(outcomes[OP_COMMIT][STORE_OK] > BATCHES / 4 && outcomes[OP_COMMIT][STORE_CONFLICT] > 0 &&
                outcomes[OP_COMMIT][STORE_FENCED] > 0 && outcomes[OP_PURGE][STORE_OK] > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {STORE_TEST(the_store_agrees_with_the_model)};
    int failed = run_on_every_backend(tests, COUNT_OF(tests));
    name_the_seed();
    return failed;
}

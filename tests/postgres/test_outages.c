/* Lost connections, restarts and failover: nothing is lost, nothing is recorded twice, and nothing hangs. */
#include "tests/postgres/proxy.h"
#include "tests/store/cluster.h"

#include <pthread.h>
#include <stdatomic.h>

static const row_change ONE_MORE = {ROW_ADD, .row = {"n/1", .count = 1}};

static void prepare(const char *location)
{
    become(open_store(location, NULL));
    assert_ok(change((row_change){ROW_PUT, .row.key = "n/1"}));
    start("reader");
    start_and_take("a");
}

/* A commit without records, so that no position keeps it from taking effect twice. */
static store_op *unrepeatable(void)
{
    store_op *op = commit_op("a", RUN_RUNNING);
    static const store_command message = {COMMAND_MESSAGE, "reader"};
    op->commit.commands = &message;
    op->commit.changes = &ONE_MORE;
    op->commit.command_count = op->commit.change_count = 1;
    return op;
}

static void assert_done_times(size_t times)
{
    const inbox_entry *inbox = NULL;
    size_t count = 0;
    assert_ok(store_read_inbox(fx.store, &fx.reader, "reader", &inbox, &count));
    assert_int_equal(count, times);
    assert_int_equal(row("n/1").count, times);
}

static void a_commit_takes_effect_once_wherever_it_is_cut(NO_STATE)
{
    prepare(proxy_start("lease_ms=600000"));
    for (commit_cut how = CUT_BEFORE; how <= CUT_AFTER; how++) {
        proxy_cut_commit(how, false);
        assert_applied(unrepeatable());
        if (how == CUT_LATE)
            proxy_deliver_late();
        assert_int_equal(proxy_cuts(), how);
        assert_done_times(how);
    }
    assert_int_equal(store_stand(fx.store).term, 0);
}

static void a_claim_whose_answer_is_lost_still_returns_its_runs(NO_STATE)
{
    prepare(proxy_start("lease_ms=600000"));
    proxy_cut_commit(CUT_AFTER, false);
    assert_string_equal(claim_ids((store_claim){.limit = 9}), "reader");
    assert_int_equal(proxy_cuts(), 1);
    assert_int_equal(fx.last->claim.runs->info.epoch, info("reader").epoch);
}

static void a_commit_that_is_never_answered_is_settled(NO_STATE)
{
    assert_ok(change((row_change){ROW_PUT, .row.key = "n/1"}));
    become(open_store(proxy_start("patience_ms=2000"), NULL));
    proxy_cut_commit(CUT_SILENT, false);
    assert_ok(change(ONE_MORE));
    assert_int_equal(proxy_cuts(), 1);
    assert_int_equal(row("n/1").count, 1);
}

static void writes_and_reads_survive_cuts_all_along_their_bytes(NO_STATE)
{
    enum { STRIDE = 47 }; /* less than the answers to a batch's last statements */
    prepare(proxy_start("lease_ms=3600000"));
    assert_applied(unrepeatable());
    for (unsigned round = 0; proxy_cuts() == round; round++) {
        proxy_cut_after(1 + round * STRIDE);
        assert_applied(unrepeatable());
        proxy_cut_after(0);
        assert_done_times(round + 2);
    }
    assert_true(proxy_cuts() > 20);
}

static void a_write_that_cannot_be_settled_says_so_and_its_repeat_is_fenced(NO_STATE)
{
    prepare(proxy_start("lease_ms=600000&patience_ms=1500&connect_timeout=2"));
    store_op *op = unrepeatable();
    proxy_cut_commit(CUT_DURING, true);
    assert_int_equal(apply(op), STORE_FAILED);
    assert_says(op->why, "may or may not have taken effect");
    assert_true(store_stand(fx.store).away);
    proxy_partition(false);
    await(!store_stand(fx.store).away);
    assert_int_equal(apply(op), STORE_FENCED);
    assert_done_times(1);
}

static void a_batch_takes_two_round_trips_however_large_it_is(NO_STATE)
{
    enum { RUNS = 200 };
    store_op *ops[RUNS];
    become(open_store(proxy_start("lease_ms=3600000"), NULL));
    for (size_t i = 0; i < RUNS; i++)
        ops[i] = start_op(text("%zu", i), "flow", NULL);
    store_write(fx.store, ops, RUNS, fx.now_ms);
    claim_ids((store_claim){.limit = RUNS});
    for (size_t i = 0; i < RUNS; i++) {
        ops[i] = append_op(text("%zu", i), body("a step"));
        ops[i]->commit.changes = &ONE_MORE;
        ops[i]->commit.change_count = 1;
    }
    unsigned before = proxy_round_trips();
    store_write(fx.store, ops, RUNS, fx.now_ms);
    assert_int_equal(proxy_round_trips() - before, 2);
    read_all(text("%d", RUNS - 1), 1);
}

static atomic_bool stop;
static atomic_size_t done;

/* Returns NULL unless a write failed. */
static void *repeat(void *op)
{
    while (!stop) {
        store_write(fx.store, (store_op *[]){op}, 1, 0);
        if (((store_op *)op)->result != STORE_OK)
            return op;
        done++;
    }
    return NULL;
}

static void write_through(const char *order)
{
    pthread_t thread;
    void *failed = NULL;
    arena results = {0};
    store_op *op = unrepeatable();
    op->arena = &results;
    stop = false;
    size_t before = done;
    assert_int_equal(pthread_create(&thread, NULL, repeat, op), 0);
    await(done > before + 5);
    cluster_order(&fx.arena, "%s", order);
    stop = true;
    pthread_join(thread, &failed);
    assert_string_equal(failed ? op->why : "ok", "ok");
    arena_free(&results);
    assert_applied(unrepeatable());
    assert_done_times(++done);
    assert_int_equal(store_stand(fx.store).term, 0);
}

static void writes_go_on_through_a_crash_of_the_database_and_hints_come_again(NO_STATE)
{
    store *sender = fx.store;
    done = 0;
    prepare(text("%s&lease_ms=600000&patience_ms=120000", fx.location));
    write_through("restart");
    await(strcmp(sql("SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'WITH old%%'"), "1") == 0);
    store_clear_hint(fx.store);
    store *listener = become(sender);
    start("news");
    assert_true(hint_comes(listener));
}

static void a_worker_hears_at_once_that_the_database_is_away_and_back(NO_STATE)
{
    prepare(text("%s&lease_ms=600000&patience_ms=600000", fx.location));
    store_clear_hint(fx.store);
    cluster_order(&fx.arena, "stop");
    store_result result = find_run("a");
    bool away = store_stand(fx.store).away;
    cluster_order(&fx.arena, "start");
    assert_true(result == STORE_FAILED && away && hint_is_pending(fx.store));
    assert_says(fx.reader.problem.message, "PostgreSQL cannot be reached");
    await(!store_stand(fx.store).away);
    append("a", body("still mine"));
}

static void wait_for_standbys(const char *names)
{
    cluster_order(&fx.arena, "sql ALTER SYSTEM SET synchronous_standby_names = '%s'", names);
    cluster_order(&fx.arena, "sql SELECT pg_reload_conf()");
}

static const char *waiting_session(void)
{
    return sql("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND usename = 'pawl'");
}

/* PostgreSQL then answers that the commit has succeeded, with only a warning. */
static void a_commit_whose_wait_for_a_standby_is_cancelled_is_not_yet_done(NO_STATE)
{
    pthread_t thread;
    arena results = {0};
    store_op op = {OP_SUBMIT, .submit = {.changes = &ONE_MORE, 1}, &results};
    assert_ok(change((row_change){ROW_PUT, .row.key = "n/1"}));
    become(open_store(text("%s&patience_ms=600000", fx.location), NULL));
    stop = false;
    done = 0;
    wait_for_standbys("absent");
    assert_int_equal(pthread_create(&thread, NULL, repeat, &op), 0);
    const char *first = NULL;
    await(*(first = waiting_session()));
    size_t before = done;
    sql("SELECT pg_cancel_backend(%s)", first);
    const char *next = NULL;
    await(done > before || (*(next = waiting_session()) && strcmp(next, first) != 0));
    size_t after = done;
    stop = true;
    wait_for_standbys("");
    pthread_join(thread, NULL);
    assert_int_equal(after, before);
    assert_int_equal(row("n/1").count, before + 1);
    arena_free(&results);
}

static void writes_go_on_when_a_standby_is_promoted(NO_STATE)
{
    const char *both = cluster_order(&fx.arena, "standby");
    done = 0;
    close_store(fx.store);
    prepare(text("%s?schema=%s&lease_ms=600000&patience_ms=120000", both, fx.schema));
    write_through("promote");
    assert_string_equal(verify(&(store_check){0}), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROXY_TEST(a_commit_takes_effect_once_wherever_it_is_cut),
        PROXY_TEST(a_claim_whose_answer_is_lost_still_returns_its_runs),
        PROXY_TEST(a_commit_that_is_never_answered_is_settled),
        PROXY_TEST(writes_and_reads_survive_cuts_all_along_their_bytes),
        PROXY_TEST(a_write_that_cannot_be_settled_says_so_and_its_repeat_is_fenced),
        PROXY_TEST(a_batch_takes_two_round_trips_however_large_it_is),
        STORE_TEST(writes_go_on_through_a_crash_of_the_database_and_hints_come_again),
        STORE_TEST(a_worker_hears_at_once_that_the_database_is_away_and_back),
        STORE_TEST(a_commit_whose_wait_for_a_standby_is_cancelled_is_not_yet_done),
        STORE_TEST(writes_go_on_when_a_standby_is_promoted),
    };
    return run_on_postgres(tests, COUNT_OF(tests));
}

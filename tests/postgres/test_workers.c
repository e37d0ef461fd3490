/* Many handles at once: leases, takeovers and races. */
#include "tests/postgres/proxy.h"

#include <pthread.h>
#include <stdatomic.h>

#define SHORT_LEASE "lease_ms=2400"

enum { THREADS = 4, ROUNDS = 25 };

static const store_claim ANY = {.limit = 100};

static void an_owner_that_makes_no_call_keeps_its_lease(NO_STATE)
{
    store *rival = become(open_store(text("%s&" SHORT_LEASE, fx.location), NULL));
    start_and_take("a");
    store *owner = become(rival);
    store_owner *owners = NULL;
    size_t count = 0;
    await(store_list_owners(rival, &fx.reader, &owners, &count) == STORE_OK && count > 0 &&
          owners->seen_ms > owners->since_ms + 2400) assert_string_equal(claim_ids(ANY), "");
    become(owner);
    append("a", body("still mine"));
    assert_int_equal(store_stand(owner).term, 0);
}

static void an_owner_that_is_cut_off_knows_before_it_is_replaced_and_has_not_crashed(NO_STATE)
{
    store *heir = become(open_store(proxy_start(SHORT_LEASE), NULL));
    start_and_take("taken");
    start_and_take("left");
    store_op *late = append_op("taken", body("late"));
    store_op *too_late = append_op("left", body("late"));
    store *lost = become(heir);
    store_clear_hint(lost);
    proxy_partition(true);
    await(*claim_ids((store_claim){.run = "taken", .limit = 1}));
    assert_true(hint_is_pending(lost));
    assert_int_equal(store_stand(lost).term, 1);
    assert_int_equal(info("taken").crashes, 1);
    proxy_partition(false);
    await(!store_stand(lost).away);
    become(lost);
    assert_int_equal(apply(late), STORE_FENCED);
    assert_int_equal(apply(too_late), STORE_FENCED);
    assert_string_equal(claim_ids(ANY), "left");
    assert_int_equal(info("left").crashes + info("taken").crashes, 0);
    become(heir);
    append("taken", body("mine"));
}

/* Its session holds the run's lock, and is not idle, so no timeout of the server ends it. */
static void a_commit_that_is_held_up_past_a_takeover_has_no_effect(NO_STATE)
{
    store *heir =
        become(open_store(proxy_start(SHORT_LEASE "&patience_ms=3600000&connect_timeout=3600"), NULL));
    start_and_take("a");
    proxy_cut_commit(CUT_LATE, true);
    assert_int_equal(apply(append_op("a", body("late"))), STORE_FAILED);
    assert_int_equal(store_stand(become(heir)).term, 1);
    await(*claim_ids(ANY));
    proxy_deliver_late();
    append("a", body("mine"));
    assert_slice_equal(read_all("a", 1)->body, body("mine"));
}

static void a_lease_that_the_database_has_ended_is_never_renewed(NO_STATE)
{
    start_and_take("a");
    sql("UPDATE owners SET expires = now()");
    assert_false(info("a").owned);
    await(apply(claim_op(ANY)) == STORE_OK);
    assert_int_equal(store_stand(fx.store).term, 1);
    assert_int_equal(fx.last->claim.run_count, 1);
}

typedef struct {
    store *store;
    int index;
    void (*round)(store *s, int index, int round, arena *a);
} racer;

static pthread_barrier_t together;
static atomic_int wins, failures;

static void *race_one(void *data)
{
    const racer *r = data;
    for (int round = 0; round < ROUNDS; round++) {
        arena a = {0};
        pthread_barrier_wait(&together);
        r->round(r->store, r->index, round, &a);
        arena_free(&a);
    }
    return NULL;
}

static void race(void (*round)(store *s, int index, int round, arena *a))
{
    pthread_t threads[THREADS];
    racer racers[THREADS];
    wins = failures = 0;
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        racers[i] = (racer){another_owner(), i, round};
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, race_one, &racers[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        close_store(racers[i].store);
    pthread_barrier_destroy(&together);
    assert_int_equal(failures, 0);
}

static store_result write_one(store *s, store_op *op)
{
    store_write(s, &op, 1, 0);
    if (op->result >= STORE_DAMAGED)
        print_error("%s\n", op->why);
    failures += op->result >= STORE_DAMAGED;
    return op->result;
}

static void start_or_create(store *s, int index, int round, arena *a)
{
    (void)index;
    const char *name = arena_printf(a, "n/%d", round);
    store_command command = {COMMAND_START, name, .workflow = "flow"};
    row_change creation = {ROW_PUT, ROW_REQUIRE_VERSION, {name}};
    wins += write_one(s, &(store_op){OP_SUBMIT, .submit = {&command, 1}, a}) == STORE_OK;
    wins += write_one(s, &(store_op){OP_SUBMIT, .submit = {NULL, 0, &creation, 1}, a}) == STORE_OK;
}

static void of_those_who_create_the_same_run_or_row_one_wins(NO_STATE)
{
    race(start_or_create);
    assert_int_equal(wins, 2 * ROUNDS);
}

static void create_unless_the_other_exists(store *s, int index, int round, arena *a)
{
    row_change changes[] = {{ROW_DELETE, ROW_REQUIRE_VERSION, {arena_printf(a, "%d/%d", round, index % 2)}},
                            {ROW_PUT, ROW_REQUIRE_VERSION, {arena_printf(a, "%d/%d", round, !(index % 2))}}};
    wins += write_one(s, &(store_op){OP_SUBMIT, .submit = {NULL, 0, changes, 2}, a}) == STORE_OK;
}

static void a_row_that_was_seen_missing_stays_missing_until_the_commit(NO_STATE)
{
    race(create_unless_the_other_exists);
    assert_int_equal(wins, ROUNDS);
}

static void claim_some(store *s, int index, int round, arena *a)
{
    (void)index, (void)round;
    store_op op = {OP_CLAIM, .claim = {.limit = 2}, a};
    write_one(s, &op);
    wins += (int)op.claim.run_count;
}

static void workers_that_claim_together_take_different_runs_and_none_goes_without(NO_STATE)
{
    enum { RUNS = 2 * THREADS * ROUNDS };
    store_op *ops[RUNS];
    for (int i = 0; i < RUNS; i++)
        ops[i] = start_op(text("%d", i), "flow", NULL);
    store_write(fx.store, ops, RUNS, 0);
    race(claim_some);
    assert_int_equal(wins, RUNS);
    assert_string_equal(list_ids((run_filter){RUN_BIT(RUN_QUEUED)}), "");
}

/* What follows a purge is locked later, so these lock the two rows in opposite orders. */
static void add_crosswise(store *s, int index, int round, arena *a)
{
    row_change changes[] = {{ROW_ADD, .row = {"n/1", .count = 1}}, {ROW_ADD, .row = {"n/2", .count = 1}}};
    store_op *ops[] = {&(store_op){OP_SUBMIT, .submit = {NULL, 0, &changes[index % 2], 1}, a},
                       &(store_op){OP_PURGE, .purge = "nothing", a},
                       &(store_op){OP_SUBMIT, .submit = {NULL, 0, &changes[!(index % 2)], 1}, a}};
    if (index > 1 || round % 3 > 0)
        return;
    store_write(s, ops, COUNT_OF(ops), 0);
    failures += ops[0]->result != STORE_OK || ops[2]->result != STORE_OK;
    wins++;
}

static void batches_that_deadlock_are_tried_again(NO_STATE)
{
    assert_ok(change((row_change){ROW_PUT, .row.key = "n/1"}));
    assert_ok(change((row_change){ROW_PUT, .row.key = "n/2"}));
    int total = 0;
    await(strcmp(sql("SELECT sum(deadlocks) FROM pg_stat_database"), "0") != 0)
    {
        race(add_crosswise);
        total += wins;
    }
    assert_true(total > 0 && row("n/1").count == total && row("n/2").count == total);
}

static store_blob shared[2];

static void keep_and_purge(store *s, int index, int round, arena *a)
{
    const char *id = arena_printf(a, "%d.%d", round, index);
    store_command command = {COMMAND_START,      id,
                             .workflow = "flow", .blobs = shared,
                             .blob_count = 2,    .past = &(store_past){RUN_COMPLETED, .replay_from = 1}};
    failures += write_one(s, &(store_op){OP_SUBMIT, .submit = {&command, 1}, a}) != STORE_OK;
    failures += store_read_kept(s, &(store_reader){a}, id, &(store_blob *){NULL}, &(size_t){0}) != STORE_OK;
    failures += write_one(s, &(store_op){OP_PURGE, .purge = id, a}) != STORE_OK;
}

static void a_blob_that_many_keep_and_free_at_once_is_neither_lost_nor_left(NO_STATE)
{
    shared[0] = blob(NULL, body("definition"));
    shared[1] = blob(&shared[0], body("message"));
    race(keep_and_purge);
    assert_nothing_is_stored();
}

static void open_a_new_store(store *s, int index, int round, arena *a)
{
    (void)s, (void)index;
    problem p;
    if (round % 8 > 0)
        return;
    store *made =
        store_open(arena_printf(a, "%s_%d", fx.location, round), &(store_options){.create = true}, &p);
    if (made)
        start_or_create(made, index, round, a);
    else
        print_error("%s\n", p.message);
    failures += !made;
    store_close(made);
}

static void workers_that_start_together_make_one_store(NO_STATE)
{
    race(open_a_new_store);
    assert_int_equal(wins, 2 * (1 + (ROUNDS - 1) / 8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(batches_that_deadlock_are_tried_again),
        STORE_TEST(an_owner_that_makes_no_call_keeps_its_lease),
        PROXY_TEST(an_owner_that_is_cut_off_knows_before_it_is_replaced_and_has_not_crashed),
        PROXY_TEST(a_commit_that_is_held_up_past_a_takeover_has_no_effect),
        STORE_TEST(a_lease_that_the_database_has_ended_is_never_renewed),
        STORE_TEST(of_those_who_create_the_same_run_or_row_one_wins),
        STORE_TEST(a_row_that_was_seen_missing_stays_missing_until_the_commit),
        STORE_TEST(workers_that_claim_together_take_different_runs_and_none_goes_without),
        STORE_TEST(a_blob_that_many_keep_and_free_at_once_is_neither_lost_nor_left),
        STORE_TEST(workers_that_start_together_make_one_store),
    };
    return run_on_postgres(tests, COUNT_OF(tests));
}

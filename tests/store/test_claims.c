/* Conformance: who owns a run, and which runs a claim takes. */
#include "tests/store/kit.h"

#define NAMES(...) (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))

static const store_claim ANY = {.limit = 100};

static void a_claim_takes_the_oldest_runs_up_to_its_limit(NO_STATE)
{
    for (int i = 1; i <= 5; i++)
        make_run(text("%d", i), i % 2 ? "zebra" : "ant", NULL, RUN_QUEUED, 0);
    assert_string_equal(claim_ids((store_claim){.limit = 0}), "");
    assert_string_equal(claim_ids((store_claim){.limit = 3}), "1 2 3");
    assert_string_equal(claim_ids((store_claim){.limit = SIZE_MAX}), "4 5");
    assert_string_equal(claim_ids(ANY), "");
    assert_int_equal(info("1").status, RUN_RUNNING);
    assert_true(info("1").owned);
}

static void every_claim_raises_the_epoch(NO_STATE)
{
    start("a");
    for (int i = 0; i < 3; i++) {
        uint64_t before = info("a").epoch;
        assert_true(take("a")->info.epoch > before);
        leave("a", RUN_QUEUED, 0);
    }
    assert_int_equal(info("a").crashes, 0);
}

static void a_claim_returns_the_records_from_replay_from(NO_STATE)
{
    start_and_take("a");
    for (int i = 1; i <= 4; i++)
        append("a", body(text("%d", i)));
    for (uint64_t from = 1; from <= 5; from++) {
        store_op *op = commit_op("a", RUN_RUNNING);
        op->commit.replay_from = from;
        assert_applied(op);
        leave("a", RUN_QUEUED, 0);
        claimed_run *run = take("a");
        assert_int_equal(run->info.replay_from, from);
        assert_int_equal(run->record_count, 5 - from);
        for (size_t i = 0; i < run->record_count; i++)
            assert_slice_equal(run->records[i].body, body(text("%d", (int)(from + i))));
    }
    read_all("a", 4);
}

static void a_live_owner_keeps_its_runs(NO_STATE)
{
    start_and_take("a");
    assert_string_equal(claim_ids(ANY), "");
    become(another_owner());
    assert_string_equal(claim_ids(ANY), "");
    assert_string_equal(claim_ids((store_claim){.run = "a", .limit = 1}), "");
    assert_true(info("a").owned);
}

static void lose_the_owner(void)
{
    close_store(become(another_owner()));
}

static void a_dead_owner_loses_its_runs_at_once(NO_STATE)
{
    start_and_take("a");
    store_op *late = append_op("a", body("late"));
    lose_the_owner();
    assert_int_equal(info("a").status, RUN_RUNNING);
    assert_false(info("a").owned);
    assert_string_equal(claim_ids((store_claim){NAMES("other"), .limit = 1}), "");
    assert_string_equal(claim_ids(ANY), "a");
    assert_int_equal(apply(late), STORE_FENCED);
    append("a", body("mine"));
}

static void crashes_count_until_a_commit_makes_progress(NO_STATE)
{
    start_and_take("a");
    for (uint32_t crashes = 1; crashes <= 3; crashes++) {
        lose_the_owner();
        assert_int_equal(take("a")->info.crashes, crashes);
        append("a", body("an intent"));
    }
    store_op *op = commit_op("a", RUN_RUNNING);
    op->commit.progress = true;
    assert_applied(op);
    assert_int_equal(info("a").crashes, 0);
}

static void a_parked_run_falls_due_at_its_time(NO_STATE)
{
    make_run("late", "flow", NULL, RUN_WAITING, 3000);
    make_run("soon", "flow", NULL, RUN_IN_DOUBT, 2000);
    make_run("never", "flow", NULL, RUN_WAITING, 0);
    make_run("ended", "flow", NULL, RUN_COMPLETED, 1500);
    fx.now_ms = 1999;
    assert_string_equal(claim_ids(ANY), "");
    assert_int_equal(fx.last->claim.next_wake_ms, 2000);
    assert_string_equal(claim_ids((store_claim){.run = "late", .limit = 1}), "");
    assert_int_equal(fx.last->claim.next_wake_ms, 3000);
    fx.now_ms = 2000;
    assert_string_equal(claim_ids(ANY), "soon");
    assert_int_equal(fx.last->claim.next_wake_ms, 3000);
    fx.now_ms = INT64_MAX;
    assert_string_equal(claim_ids(ANY), "late");
    assert_int_equal(fx.last->claim.next_wake_ms, 0);
}

static void a_full_claim_reports_the_timers_that_it_left(NO_STATE)
{
    make_run("a", "flow", NULL, RUN_WAITING, 100);
    make_run("b", "flow", NULL, RUN_WAITING, 200);
    assert_string_equal(claim_ids((store_claim){.limit = 1}), "a");
    assert_in_range(fx.last->claim.next_wake_ms, 1, fx.now_ms);
}

static void a_claim_takes_only_its_workflows(NO_STATE)
{
    make_run("1", "mail", NULL, RUN_QUEUED, 0);
    make_run("2", "mailer", NULL, RUN_QUEUED, 0);
    make_run("3", "mai", NULL, RUN_WAITING, 5);
    make_run("4", "mail", NULL, RUN_WAITING, 5);
    make_run("5", "mailer", NULL, RUN_WAITING, 9000);
    assert_string_equal(claim_ids((store_claim){(const char *[]){"mail"}, 0, .limit = 9}), "");
    assert_string_equal(claim_ids((store_claim){NAMES("mail"), .run = "2", .limit = 9}), "");
    assert_string_equal(claim_ids((store_claim){NAMES("none", "mail"), .limit = 9}), "1 4");
    assert_int_equal(fx.last->claim.next_wake_ms, 0);
}

static void a_claim_takes_only_its_families_however_many_it_names(NO_STATE)
{
    const char *roots[100];
    for (size_t i = 0; i < 150; i++)
        start(text("stranger%zu", i));
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        roots[i] = text("root%zu", i);
    make_run("root0", "flow", NULL, RUN_WAITING, 0);
    for (size_t count = 1; count <= COUNT_OF(roots); count += 33) {
        make_run(text("q%zu", count), "flow", "root0", RUN_QUEUED, 0);
        make_run(text("t%zu", count), "flow", "root0", RUN_WAITING, 5);
        assert_string_equal(claim_ids((store_claim){.roots = roots, .root_count = count, .limit = 9}),
                            text("q%zu t%zu", count, count));
    }
}

static void other_statuses_are_due_only_when_asked_for(NO_STATE)
{
    make_run("diverged", "flow", NULL, RUN_DIVERGED, 0);
    make_run("quarantined", "flow", NULL, RUN_QUARANTINED, 0);
    make_run("failed", "flow", NULL, RUN_FAILED, 0);
    start("queued");
    store_claim diverged = {.also_statuses = RUN_BIT(RUN_DIVERGED) | RUN_BIT(RUN_QUEUED), .limit = 9};
    assert_string_equal(claim_ids(diverged), "diverged queued");
    assert_string_equal(claim_ids((store_claim){.run = "failed", .limit = 1}), "");
    store_claim retry = {.run = "failed", .also_statuses = RUN_BIT(RUN_FAILED), .limit = 1};
    assert_string_equal(claim_ids(retry), "failed");
    assert_string_equal(list_ids((run_filter){RUN_ENDED}), "");
}

static void other_statuses_are_found_in_a_family_among_many_strangers(NO_STATE)
{
    for (int i = 0; i < 5; i++)
        make_run(text("stranger%d", i), "flow", NULL, RUN_DIVERGED, 0);
    make_run("top", "flow", NULL, RUN_WAITING, 0);
    make_run("child", "flow", "top", RUN_DIVERGED, 0);
    store_claim family = {NULL, 0, NAMES("top"), .also_statuses = RUN_BIT(RUN_DIVERGED), .limit = 9};
    assert_string_equal(claim_ids(family), "child");
}

static void a_hint_follows_a_command_a_run_given_up_and_a_death(NO_STATE)
{
    store *listener = another_owner();
    assert_true(store_hint_fd(listener) >= 0);
    start("a");
    assert_true(hint_comes(listener));
    store_clear_hint(listener);
    take("a");
    append("a", body("a step"));
    assert_string_equal(claim_ids(ANY), "");
    assert_false(hint_is_pending(listener));
    leave("a", RUN_WAITING, 0);
    assert_true(hint_comes(listener));
    store_clear_hint(listener);
    assert_false(hint_is_pending(listener));
    close_store(fx.store);
    assert_true(hint_comes(listener));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_claim_takes_the_oldest_runs_up_to_its_limit),
        STORE_TEST(every_claim_raises_the_epoch),
        STORE_TEST(a_claim_returns_the_records_from_replay_from),
        STORE_TEST(a_live_owner_keeps_its_runs),
        STORE_TEST(a_dead_owner_loses_its_runs_at_once),
        STORE_TEST(crashes_count_until_a_commit_makes_progress),
        STORE_TEST(a_parked_run_falls_due_at_its_time),
        STORE_TEST(a_full_claim_reports_the_timers_that_it_left),
        STORE_TEST(a_claim_takes_only_its_workflows),
        STORE_TEST(a_claim_takes_only_its_families_however_many_it_names),
        STORE_TEST(other_statuses_are_due_only_when_asked_for),
        STORE_TEST(other_statuses_are_found_in_a_family_among_many_strangers),
        STORE_TEST(a_hint_follows_a_command_a_run_given_up_and_a_death),
    };
    return run_on_every_backend(tests, COUNT_OF(tests));
}

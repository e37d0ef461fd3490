/* Conformance: the rows that runs share. */
#include "tests/store/kit.h"

static store_result set(row_action action, const char *key, int64_t count)
{
    return change((row_change){action, .row = {key, .count = count}});
}

static const char *list_keys(const char *prefix, size_t limit)
{
    store_row *rows = NULL;
    size_t count = 0;
    const char *keys = "";
    assert_ok(store_list_rows(fx.store, &fx.reader, prefix, limit, &rows, &count));
    for (size_t i = 0; i < count; i++)
        keys = text("%s%s=%d ", keys, rows[i].key, (int)rows[i].count);
    return keys;
}

static void each_change_raises_a_rows_version(NO_STATE)
{
    assert_int_equal(row("r/1").version, 0);
    assert_says(fx.reader.problem.message, "r/1");
    assert_ok(change((row_change){ROW_PUT, .row = {"r/1", .count = -5, .body = long_body(1, 900)}}));
    assert_ok(set(ROW_ADD, "r/1", 8));
    assert_ok(set(ROW_TAKE, "r/1", 1));
    assert_ok(set(ROW_CREATE, "r/1", 99));
    assert_int_equal(row("r/1").version, 3);
    assert_int_equal(row("r/1").count, 2);
    assert_slice_equal(row("r/1").body, long_body(1, 900));
    assert_ok(set(ROW_DELETE, "r/1", 0));
    assert_int_equal(row("r/1").version, 0);
}

static void adding_to_and_deleting_a_missing_row_do_nothing(NO_STATE)
{
    assert_ok(set(ROW_ADD, "r/1", 1));
    assert_ok(set(ROW_DELETE, "r/2", 0));
    assert_string_equal(list_keys("", 0), "");
}

static void a_count_saturates(NO_STATE)
{
    assert_ok(set(ROW_CREATE, "r/high", INT64_MAX - 1));
    assert_ok(set(ROW_CREATE, "r/low", INT64_MIN + 1));
    assert_ok(set(ROW_ADD, "r/high", 5));
    assert_ok(set(ROW_ADD, "r/low", -5));
    assert_int_equal(row("r/high").count, INT64_MAX);
    assert_int_equal(row("r/low").count, INT64_MIN);
}

static void runs_draw_on_one_budget_and_cannot_overdraw_it(NO_STATE)
{
    assert_ok(set(ROW_CREATE, "budget/top", 100));
    row_change reserve = {ROW_TAKE, .row = {"budget/top", .count = 30}};
    store_op *ops[5];
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        start_and_take(text("%zu", i));
        ops[i] = append_op(text("%zu", i), body("call the model"));
        ops[i]->commit.changes = &reserve;
        ops[i]->commit.change_count = 1;
    }
    store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        assert_int_equal(ops[i]->result, i < 3 ? STORE_OK : STORE_CONFLICT);
        read_all(text("%zu", i), i < 3);
    }
    assert_int_equal(ops[4]->rows[0].count, 10);
    assert_ok(set(ROW_TAKE, "budget/top", 10));
    assert_int_equal(set(ROW_TAKE, "budget/top", 0), STORE_CONFLICT);
    assert_int_equal(set(ROW_TAKE, "budget/none", 0), STORE_CONFLICT);
    assert_int_equal(set(ROW_TAKE, "budget/top", -1), STORE_FAILED);
}

static void one_decision_counts_and_the_others_learn_what_it_was(NO_STATE)
{
    make_run("a", "flow", NULL, RUN_WAITING, 0);
    assert_ok(set(ROW_CREATE, "request/1", 0));
    const char *deciders[] = {"first", "second"};
    for (size_t i = 0; i < 2; i++) {
        store_op *op = submit_op(&(store_command){COMMAND_MESSAGE, "a", body(deciders[i])}, 1);
        op->submit.changes =
            rows_op(&(row_change){ROW_PUT, ROW_REQUIRE_VERSION, {"request/1", 1, 0, body(deciders[i])}}, 1)
                ->submit.changes;
        op->submit.change_count = 1;
        assert_int_equal(apply(op), i == 0 ? STORE_OK : STORE_CONFLICT);
    }
    assert_slice_equal(fx.last->rows[0].body, body("first"));
    assert_int_equal(take("a")->inbox_count, 1);
}

static void a_conflict_undoes_all_changes_and_reports_the_stored_rows(NO_STATE)
{
    assert_ok(set(ROW_PUT, "r/1", 7));
    row_change changes[] = {{ROW_ADD, .row = {"r/1", .count = 1}},
                            {ROW_PUT, .row.key = "r/2"},
                            {ROW_DELETE, ROW_REQUIRE_VERSION, {"r/1", 1}}};
    assert_int_equal(apply(rows_op(changes, 3)), STORE_CONFLICT);
    assert_int_equal(fx.last->rows[0].count, 7);
    assert_string_equal(fx.last->rows[1].key, "r/2");
    assert_int_equal(fx.last->rows[1].version, 0);
    assert_int_equal(fx.last->rows[2].version, 1);
    assert_string_equal(list_keys("", 0), "r/1=7 ");
}

static void a_change_at_another_version_may_be_skipped_alone(NO_STATE)
{
    row_change changes[] = {{ROW_PUT, ROW_REQUIRE_VERSION, {"r/1", 0, 1}},
                            {ROW_PUT, ROW_SKIP_UNLESS_VERSION, {"r/1", 0, 50}},
                            {ROW_ADD, ROW_SKIP_UNLESS_VERSION, {"r/1", 1, 2}}};
    assert_applied(rows_op(changes, 3));
    assert_int_equal(row("r/1").count, 3);
    assert_int_equal(row("r/1").version, 2);
}

static void rows_are_listed_by_prefix_in_the_order_of_their_bytes(NO_STATE)
{
    const char *keys[] = {"b/é", "b/a", "b0", "b/Z", "a/1", "b/"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_ok(set(ROW_PUT, keys[i], (int64_t)i));
    assert_string_equal(list_keys("b/", 0), "b/=5 b/Z=3 b/a=1 b/é=0 ");
    assert_string_equal(list_keys(NULL, 2), "a/1=4 b/=5 ");
    assert_string_equal(list_keys("_/", 0), "");
    assert_string_equal(list_keys(text("%05000d", 1), 0), "");
}

static void a_key_works_up_to_its_limit(NO_STATE)
{
    make_run("a", "flow", NULL, RUN_COMPLETED, 0);
    const char *longest = text("%0480d", 1);
    assert_ok(change((row_change){ROW_PUT, .row.key = longest, .purge_with = "a"}));
    assert_int_equal(row(longest).version, 1);
    assert_int_equal(set(ROW_PUT, text("%sx", longest), 0), STORE_FAILED);
    assert_says(fx.last->why, "row key is longer than 480 bytes");
    assert_int_equal(set(ROW_PUT, "", 0), STORE_FAILED);
    assert_int_equal(row(text("%05000d", 1)).version, 0);
    assert_applied(purge_op("a"));
    assert_int_equal(row(longest).version, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(each_change_raises_a_rows_version),
        STORE_TEST(adding_to_and_deleting_a_missing_row_do_nothing),
        STORE_TEST(a_count_saturates),
        STORE_TEST(runs_draw_on_one_budget_and_cannot_overdraw_it),
        STORE_TEST(one_decision_counts_and_the_others_learn_what_it_was),
        STORE_TEST(a_conflict_undoes_all_changes_and_reports_the_stored_rows),
        STORE_TEST(a_change_at_another_version_may_be_skipped_alone),
        STORE_TEST(rows_are_listed_by_prefix_in_the_order_of_their_bytes),
        STORE_TEST(a_key_works_up_to_its_limit),
    };
    return run_on_every_backend(tests, COUNT_OF(tests));
}

/* What this version does with runs that a later one has written to. docs/store.md has the rules. */
#include "sdk/host/host.h"
#include "tests/workflow/rig.h"

static pawl_val asks_then_writes(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_step(c, &WRITE, pawl_str("before"));
    pawl_approve(c, "gate", NULL, NULL);
    return pawl_step(c, &WRITE_ONCE, pawl_str("after"));
}

static store_record record_of(arena *a, uint8_t type, const char *fields_json)
{
    val given = json(fields_json), fields[END_FIELDS + 1];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = val_at(given, i);
    return (store_record){type, 1, record_body(a, fields, COUNT_OF(fields))};
}

/* Queues the run "r" with these records, and gives its report once nothing more can happen. */
static pawl_val go_on_from(pawl_host *host, arena *a, const store_record *records, size_t count)
{
    store_command start = {COMMAND_START, "r", .workflow = "main", .records = records, count};
    assert_int_equal(host_submit(host, a, (store_submission){&start, 1}).result, STORE_OK);
    return pawl_test_wait(host, "r");
}

static void assert_left_alone(pawl_host *host, arena *a, pawl_val report, size_t record_count)
{
    run_info info;
    assert_status(report, "quarantined");
    assert_mentions(message_in(report), "was written by a newer Pawl; upgrade Pawl");
    assert_null(host_find_run(host, a, "r", &info));
    assert_int_equal(info.position, record_count);
    assert_string_equal(ledger(), "");
}

static void a_run_with_something_unknown_is_quarantined_as_it_is(void **state UNUSED)
{
    static const struct {
        uint8_t type;
        const char *fields;
    } unknown[] = {{RECORD_COPY - 1, "[1]"},
                   {RECORD_BEGIN, "[2, 1, 1, 1000, 'new kind']"},
                   {RECORD_END, "[1, 1048576, 'before']"},
                   {RECORD_NOTE, "[1, 'attempt', {'state': 'new state', 'number': 1}]"}};
    for (size_t i = 0; i < COUNT_OF(unknown); i++) {
        arena a = {0};
        pawl_host *host = pawl_test_open(setup_for(asks_then_writes), NULL);
        const store_record records[] = {record_of(&a, RECORD_START, "[]"),
                                        record_of(&a, RECORD_BEGIN, "[1, 0, 1, 1, 'write', 'before']"),
                                        record_of(&a, unknown[i].type, unknown[i].fields)};
        assert_left_alone(host, &a, go_on_from(host, &a, records, COUNT_OF(records)), COUNT_OF(records));
        pawl_close(host);
        arena_free(&a);
    }
}

static void a_run_of_a_later_edition_is_not_driven(void **state UNUSED)
{
    arena a = {0};
    pawl_host *host = host_for(asks_then_writes, NULL);
    const char *fields = pawl_as_str(pawl_strf("[null, null, null, %d]", LATEST_EDITION + 1));
    const store_record start = record_of(&a, RECORD_START, fields);
    assert_left_alone(host, &a, go_on_from(host, &a, &start, 1), 1);
    arena_free(&a);
}

static void a_run_of_a_later_edition_is_not_gone_over_again(void **state UNUSED)
{
    arena a = {0};
    pawl_host *host = host_for(asks_then_writes, NULL);
    const char *fields = pawl_as_str(pawl_strf("[null, null, null, %d]", LATEST_EDITION + 1));
    const outcome failed = {val_fail(&a, "broken", "no luck")};
    const store_record records[] = {record_of(&a, RECORD_START, fields),
                                    record_of(&a, RECORD_BEGIN, "[1, 0, 1, 1, 'write', 'before']"),
                                    {RECORD_END, 1, record_end_body(&a, 1, &failed)},
                                    {RECORD_END, 1, record_end_body(&a, 0, &failed)}};
    const store_command start = {COMMAND_START,      "r",
                                 .workflow = "main", .records = records,
                                 COUNT_OF(records),  .past = &(store_past){RUN_FAILED, 1, 1, 1}};
    assert_int_equal(host_submit(host, &a, (store_submission){&start, 1}).result, STORE_OK);
    assert_mentions(pawl_failure_message(pawl_retry(host, "r", NULL)), "was written by a newer Pawl");
    assert_mentions(pawl_failure_message(pawl_rerun(host, "r", 1, NULL)), "was written by a newer Pawl");
    run_info after;
    assert_null(host_find_run(host, &a, "r", &after));
    assert_int_equal(after.position, COUNT_OF(records));
    arena_free(&a);
}

static void a_command_of_an_unknown_type_stays_unread(void **state UNUSED)
{
    arena a = {0};
    pawl_host *host = host_for(asks_then_writes, NULL);
    const store_record start = record_of(&a, RECORD_START, "[]");
    const inbox_entry unknown = {COMMAND_MESSAGE + 1, 1, record_of(&a, 0, "[null, 'go']").body};
    const run_info info = {"r", "main", "main", .root = "r", .number = 1, .replay_from = 1};
    store_op op = {OP_RESTORE, .restore = {&info, 0, &start, 1, &unknown, 1}, &a};
    problem p;
    assert_int_equal(store_set_seal(host->store, "", "sealed", &p), STORE_OK);
    store_write(host->store, &(store_op *){&op}, 1, 1);
    assert_string_equal(op.why ? op.why : "", "");
    assert_int_equal(store_set_seal(host->store, "sealed", "", &p), STORE_OK);
    assert_left_alone(host, &a, pawl_test_wait(host, "r"), 1);
    run_info after;
    assert_null(host_find_run(host, &a, "r", &after));
    assert_int_equal(after.inbox_read, 0);
    arena_free(&a);
}

static void further_fields_members_and_notes_are_passed_over(void **state UNUSED)
{
    arena a = {0};
    pawl_host *host = host_for(asks_then_writes, &(pawl_test_opts){.answers = json("[{'approve': 'gate'}]")});
    const store_record records[] = {
        record_of(&a, RECORD_START, "[null, null, null, 1, 'more']"),
        record_of(&a, RECORD_BEGIN, "[1, 0, 1, 1, 'write', 'before', 'more']"),
        record_of(&a, RECORD_NOTE, "[1, 'attempt', {'state': 'started', 'number': 1, 'more': 1}]"),
        record_of(&a, RECORD_END, "[1, 0, 'before', null, null, null, null, null, 'more']"),
        record_of(&a, RECORD_NOTE, "[0, 'new tag', 1, null, 'more']")};
    assert_output(go_on_from(host, &a, records, COUNT_OF(records)), "'after'");
    assert_string_equal(ledger(), "after ");
    arena_free(&a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_run_with_something_unknown_is_quarantined_as_it_is),
        RIG_TEST(a_run_of_a_later_edition_is_not_driven),
        RIG_TEST(a_run_of_a_later_edition_is_not_gone_over_again),
        RIG_TEST(a_command_of_an_unknown_type_stays_unread),
        RIG_TEST(further_fields_members_and_notes_are_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

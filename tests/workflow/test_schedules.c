/* Schedules, on the test kit, whose clock starts at the first moment of 2026. */
#include "sdk/schedule/calendar.h"
#include "sdk/test/kit.h"
#include "tests/workflow/live.h"

static const int64_t MINUTE_MS = 60000, HOUR_MS = 3600000, DAY_MS = 86400000;

static pawl_schedule_opts declared;
static int warnings;

static pawl_val notes_its_id(pawl_ctx *c, pawl_val input)
{
    pawl_step(c, &WRITE, pawl_str(strchr(pawl_get_str(pawl_current(), "id"), '@') + strlen("@2026-")));
    if (pawl_has(input, "sleep"))
        pawl_sleep(c, pawl_get_int(input, "sleep"));
    return input;
}

static void count_warning(const pawl_event *e, void *data UNUSED)
{
    warnings += e->kind == PAWL_EVENT_WARNING;
}

static void without_schedule(pawl_app *app)
{
    pawl_add_workflow(app, "main", notes_its_id);
    pawl_observe(app, count_warning, NULL);
}

static void with_schedule(pawl_app *app)
{
    declared.workflow = declared.workflow ? declared.workflow : "main";
    pawl_add_schedule(app, "s", &declared);
    without_schedule(app);
}

static pawl_host *scheduled(pawl_schedule_opts opts)
{
    declared = opts;
    warnings = 0;
    return host_with(with_schedule, NULL);
}

/* As if the host had been made on this day of 2026, at 00:00 UTC. */
static pawl_host *scheduled_from(int month, int day, pawl_schedule_opts opts)
{
    pawl_host *host = host_with(without_schedule, NULL);
    declared = opts;
    warnings = 0;
    assert_ok(
        pawl_test_crash(host, calendar_days(2026, month, day) * DAY_MS - pawl_test_now(host), with_schedule));
    pawl_test_advance(host, 0);
    return host;
}

static const char *three_days_from(int month, int day, const char *expression)
{
    pawl_test_advance(scheduled_from(month, day, (pawl_schedule_opts){expression, "America/New_York"}),
                      3 * DAY_MS);
    return ledger();
}

static void half_past_one_comes_once_on_the_day_that_clocks_go_forward(void **state UNUSED)
{
    assert_string_equal(three_days_from(3, 7, "30 1 * * *"),
                        "03-07T06:30:00Z 03-08T06:30:00Z 03-09T05:30:00Z ");
}

static void half_past_two_comes_at_three_on_the_day_that_lacks_it(void **state UNUSED)
{
    assert_string_equal(three_days_from(3, 7, "30 2 * * *"),
                        "03-07T07:30:00Z 03-08T07:00:00Z 03-09T06:30:00Z ");
}

static void half_past_one_comes_once_on_the_day_that_has_it_twice(void **state UNUSED)
{
    assert_string_equal(three_days_from(10, 31, "30 1 * * *"),
                        "10-31T05:30:00Z 11-01T05:30:00Z 11-02T06:30:00Z ");
}

static void half_past_two_comes_once_on_the_day_that_clocks_go_back(void **state UNUSED)
{
    assert_string_equal(three_days_from(10, 31, "30 2 * * *"),
                        "10-31T06:30:00Z 11-01T07:30:00Z 11-02T07:30:00Z ");
}

/* Down from noon on 6 March to noon on the 9th, across the change of clocks, and then up for a day. */
static const char *after_downtime(pawl_catch_up catch_up, pawl_overlap overlap)
{
    pawl_host *host = scheduled_from(
        3, 6, (pawl_schedule_opts){"30 2 * * *", "America/New_York", .catch_up = catch_up, overlap});
    pawl_test_advance(host, 12 * HOUR_MS);
    assert_ok(pawl_test_crash(host, 3 * DAY_MS, NULL));
    pawl_test_advance(host, DAY_MS);
    return ledger();
}

static void three_days_of_downtime_get_one_run_by_default(void **state UNUSED)
{
    assert_string_equal(after_downtime(0, 0), "03-06T07:30:00Z 03-09T06:30:00Z 03-10T06:30:00Z ");
    assert_int_equal(warnings, 1);
}

static void three_days_of_downtime_get_no_run_with_none(void **state UNUSED)
{
    assert_string_equal(after_downtime(PAWL_CATCH_UP_NONE, 0), "03-06T07:30:00Z 03-10T06:30:00Z ");
    assert_int_equal(warnings, 1);
}

static void three_days_of_downtime_get_three_runs_with_all(void **state UNUSED)
{
    assert_string_equal(after_downtime(PAWL_CATCH_UP_ALL, PAWL_OVERLAP_WAIT),
                        "03-06T07:30:00Z 03-07T07:30:00Z 03-08T07:00:00Z 03-09T06:30:00Z 03-10T06:30:00Z ");
    assert_int_equal(warnings, 0);
}

static void ten_years_of_downtime_are_passed_at_once(void **state UNUSED)
{
    pawl_host *host = scheduled((pawl_schedule_opts){.every_ms = 1000});
    assert_ok(pawl_test_crash(host, 3652 * DAY_MS + 1500, NULL));
    pawl_test_advance(host, 0);
    assert_json(pawl_get(pawl_at(pawl_schedules(host), 0), "last_run"), "'s@2036-01-01T00:00:01Z'");
    assert_int_equal(pawl_len(pawl_runs(host, NULL)), 1);
}

/* Hourly runs that take two and a half hours, until 04:00. */
static pawl_host *overlapping(pawl_overlap overlap)
{
    pawl_host *host = scheduled(
        (pawl_schedule_opts){.every_ms = HOUR_MS, .input = json("{'sleep': 9000000}"), .overlap = overlap});
    pawl_test_advance(host, 4 * HOUR_MS);
    return host;
}

static void a_time_is_skipped_while_the_last_run_goes_on(void **state UNUSED)
{
    overlapping(PAWL_OVERLAP_SKIP);
    assert_string_equal(ledger(), "01-01T01:00:00Z 01-01T04:00:00Z ");
    assert_int_equal(warnings, 2);
}

static void a_time_can_wait_for_the_last_run_to_end(void **state UNUSED)
{
    pawl_host *host = overlapping(PAWL_OVERLAP_WAIT);
    assert_string_equal(ledger(), "01-01T01:00:00Z 01-01T03:00:00Z ");
    assert_int_equal(pawl_get_int(pawl_report(host, "s@2026-01-01T03"), "created"),
                     pawl_test_now(host) - 30 * MINUTE_MS);
}

static void runs_can_be_allowed_to_overlap(void **state UNUSED)
{
    overlapping(PAWL_OVERLAP_ALLOW);
    assert_string_equal(ledger(), "01-01T01:00:00Z 01-01T02:00:00Z 01-01T03:00:00Z 01-01T04:00:00Z ");
}

static void each_time_gets_one_run_wherever_a_crash_falls(void **state UNUSED)
{
    pawl_host *host = scheduled((pawl_schedule_opts){.every_ms = HOUR_MS});
    kit *k = kit_of(host);
    k->fault = FAULT_CRASH;
    for (unsigned hour = 1; hour <= 12; hour++) {
        k->fault_at = k->position + hour;
        pawl_test_advance(host, HOUR_MS);
        assert_int_equal(pawl_len(pawl_runs(host, &(pawl_runs_opts){"completed"})), hour);
    }
    assert_output(pawl_report(host, "s@2026-01-01T12:00:00Z"), "{'schedule': 's', 'time': 1767268800000}");
}

static uint64_t version_of_schedule(pawl_host *host)
{
    arena a = {0};
    store_row row = {0};
    store_get_row(host->store, &(store_reader){&a}, "schedule/s", &row);
    arena_free(&a);
    return row.version;
}

static void a_restart_writes_a_change_and_nothing_else(void **state UNUSED)
{
    pawl_host *host = scheduled((pawl_schedule_opts){"0 8 * * *"});
    assert_ok(pawl_test_crash(host, HOUR_MS, with_schedule));
    pawl_test_advance(host, HOUR_MS);
    assert_int_equal(version_of_schedule(host), 1);
    assert_json(pawl_schedules(host),
                "[{'name': 's', 'cron': '0 8 * * *', 'zone': 'UTC', 'catch_up': 'latest', 'overlap': 'skip',"
                " 'workflow': 'main', 'source': 'workflow:main', 'next': 1767254400000, 'last': null,"
                " 'last_run': null}]");
    declared.input = pawl_str("new");
    assert_ok(pawl_test_crash(host, 7 * HOUR_MS, with_schedule));
    pawl_test_advance(host, 0);
    assert_output(pawl_report(host, "s@2026-01-01T08"), "'new'");
    declared.cron = "0 10 * * *";
    assert_ok(pawl_test_crash(host, 0, with_schedule));
    pawl_test_advance(host, DAY_MS);
    assert_string_equal(ledger(), "01-01T08:00:00Z 01-01T10:00:00Z ");
}

static void another_program(pawl_app *app)
{
    pawl_add_workflow(app, "other", notes_its_id);
}

static void only_a_program_with_the_workflow_drops_its_schedule(void **state UNUSED)
{
    pawl_host *host = scheduled((pawl_schedule_opts){"@daily"});
    assert_ok(pawl_test_crash(host, 0, another_program));
    pawl_test_advance(host, DAY_MS);
    assert_status(pawl_report(host, "s@"), "queued");
    assert_ok(pawl_test_crash(host, 0, without_schedule));
    pawl_test_advance(host, 3 * DAY_MS);
    assert_json(pawl_schedules(host), "[]");
    assert_string_equal(ledger(), "01-02T00:00:00Z ");
}

static void a_removed_schedule_starts_no_more_and_a_run_made_by_hand_counts(void **state UNUSED)
{
    pawl_host *host = scheduled((pawl_schedule_opts){"@hourly"});
    assert_ok(pawl_start(host, "main", NULL, &(pawl_start_opts){"s@2026-01-01T01:00:00Z"}));
    pawl_test_advance(host, 2 * HOUR_MS);
    assert_ok(pawl_unschedule(host, "s"));
    assert_refused(pawl_unschedule(host, "s"), "not_found");
    pawl_test_advance(host, DAY_MS);
    assert_string_equal(ledger(), "01-01T01:00:00Z 01-01T02:00:00Z ");
}

static void a_bad_schedule_keeps_the_host_from_opening(void **state UNUSED)
{
    const struct {
        pawl_schedule_opts opts;
        const char *why;
    } bad[] = {{{0}, "either a cron expression or an interval"},
               {{"@daily", .every_ms = 5000}, "either a cron expression or an interval"},
               {{.every_ms = 999}, "from a second"},
               {{.zone = "Asia/Tokyo", .every_ms = 5000}, "no time zone"},
               {{"@daily", "Mars/Olympus"}, "there is no time zone"},
               {{"0 24 * * *"}, "is no hour"},
               {{"@daily", .workflow = "mian"}, "did you mean"},
               {{"@daily", .catch_up = PAWL_CATCH_UP_ALL}, "wait or allow"},
               {{"@daily", .settings = json("{'budget': 1}")}, "budget"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        pawl_frame *own = pawl_frame_open();
        declared = bad[i].opts;
        assert_null(pawl_test_open(with_schedule, NULL));
        assert_mentions(pawl_failure_message(pawl_error()), bad[i].why);
        pawl_frame_close(own);
    }
}

static pawl_val rearranges(pawl_ctx *c, pawl_val input UNUSED)
{
    pawl_set_schedule(c, "gone", &(pawl_schedule_opts){"@hourly", .workflow = "note"});
    pawl_set_schedule(c, "kept", &(pawl_schedule_opts){"@hourly", .workflow = "note"});
    pawl_val kept =
        pawl_set_schedule(c, "kept", &(pawl_schedule_opts){"0 9 * * *", "asia/tokyo", .workflow = "note"});
    pawl_val first = pawl_unset_schedule(c, "gone");
    pawl_val second = pawl_unset_schedule(c, "gone");
    pawl_set_schedule(c, "bad", &(pawl_schedule_opts){"@daily", "Nowhere"});
    pawl_val code = pawl_str(pawl_failure_code(pawl_catch(c)));
    return pawl_list((pawl_val[]){pawl_get(kept, "next"), first, second, code}, 4);
}

static void rearranging(pawl_app *app)
{
    pawl_add_workflow(app, "main", rearranges);
    pawl_add_workflow(app, "note", notes_its_id);
}

static pawl_val only_the_kept_one_runs(pawl_host *host, pawl_val report UNUSED, void *state UNUSED)
{
    kit_of(host)->fault_at = 0;
    pawl_test_advance(host, DAY_MS + HOUR_MS);
    return strcmp(ledger(), "01-02T00:00:00Z ") == 0 ? NULL : pawl_fail("ran", "%s", ledger());
}

static void a_workflow_creates_changes_and_removes_schedules_durably(void **state UNUSED)
{
    pawl_val swept = pawl_test_sweep(rearranging, "main", NULL,
                                     &(pawl_sweep_opts){.reset = ledger_reset, only_the_kept_one_runs});
    assert_ok(swept);
    assert_output(pawl_get(swept, "report"), "[1767312000000, true, false, 'invalid']");
}

static pawl_val asks(pawl_ctx *c, pawl_val input)
{
    pawl_set_schedule(c, "s", &(pawl_schedule_opts){"@hourly", .workflow = "note"});
    return pawl_approve(c, "never", input, NULL);
}

static void asking(pawl_app *app)
{
    pawl_add_workflow(app, "main", asks);
    pawl_add_workflow(app, "note", notes_its_id);
}

static void a_schedule_keeps_no_wait_going_and_a_replay_does_not_bring_it_back(void **state UNUSED)
{
    pawl_host *host = host_with(asking, NULL);
    assert_status(run_main(host, NULL), "waiting");
    assert_ok(pawl_unschedule(host, "s"));
    approve_named(host, "never");
    assert_status(pawl_test_wait(host, "r"), "completed");
    assert_json(pawl_schedules(host), "[]");
}

static pawl_val set_brief(pawl_ctx *c, pawl_val turn UNUSED)
{
    pawl_set_schedule(c, "brief",
                      &(pawl_schedule_opts){"0 7 * * *", .settings = json("{'opener': 'morning'}")});
    return pawl_str("It is set.");
}

static pawl_val morning(pawl_ctx *c UNUSED, pawl_val turn UNUSED)
{
    return pawl_str("Good morning.");
}

static void briefing(pawl_app *app)
{
    pawl_add_handler(app, &(pawl_handler_def){"set_brief", set_brief});
    pawl_add_handler(app, &(pawl_handler_def){"morning", morning, .opener = true});
}

static void a_handler_sets_up_a_daily_opener_in_its_own_session(void **state UNUSED)
{
    pawl_host *host = host_with(briefing, NULL);
    pawl_val settings = json("{'agent': {'name': 'desk'}, 'session': 'ada'}");
    assert_ok(
        pawl_start(host, PAWL_AGENT, pawl_str("Brief me."), &(pawl_start_opts){"r", .settings = settings}));
    pawl_test_advance(host, 2 * DAY_MS);
    pawl_val report = pawl_report(host, "brief@2026-01-02T07:00:00Z");
    assert_output(report, "'Good morning.'");
    assert_json(pawl_get(report, "name"), "'desk'");
    assert_int_equal(pawl_len(pawl_get(pawl_session(host, "ada"), "messages")), 6);
}

static pawl_val set_as_told(pawl_ctx *c, pawl_val turn)
{
    pawl_val told = json(pawl_get_str(turn, "message"));
    return pawl_set_schedule(c, "brief",
                             &(pawl_schedule_opts){"0 7 * * *", .input = pawl_get(told, "input"),
                                                   .settings = pawl_with(told, "input", NULL)});
}

static void obeying(pawl_app *app)
{
    pawl_add_handler(app, &(pawl_handler_def){"set_as_told", set_as_told});
    pawl_add_handler(app, &(pawl_handler_def){"morning", morning, .opener = true});
}

static void a_turn_that_could_not_be_taken_is_not_scheduled(void **state UNUSED)
{
    static const char *const CASES[][2] = {{"{'input': null, 'opener': 'mornnig'}", "mean \"morning\""},
                                           {"{'input': null, 'profile': 'night'}", "no profile"},
                                           {"{'input': 'Hi', 'opener': 'morning'}", "not both"}};
    pawl_host *host = host_with(obeying, NULL);
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        pawl_val id = pawl_start(host, PAWL_AGENT, pawl_str(CASES[i][0]),
                                 &(pawl_start_opts){.settings = json("{'agent': {'name': 'desk'}}")});
        pawl_val error = pawl_get(pawl_wait(host, pawl_as_str(id), NULL), "error");
        assert_non_null(strstr(pawl_get_str(error, "message"), CASES[i][1]));
    }
    assert_int_equal(pawl_len(pawl_schedules(host)), 0);
}

static void many(pawl_app *app)
{
    without_schedule(app);
    for (int i = 0; i < 600; i++)
        pawl_add_schedule(app, pawl_as_str(pawl_strf("s%d", i)),
                          &(pawl_schedule_opts){"@hourly", .workflow = "main",
                                                pawl_object("sleep", pawl_int(i < 599 ? DAY_MS : 0), NULL),
                                                .overlap = PAWL_OVERLAP_WAIT});
}

static void schedules_that_wait_do_not_hold_up_the_others(void **state UNUSED)
{
    pawl_host *host = host_with(many, NULL);
    pawl_test_advance(host, 3 * HOUR_MS);
    assert_int_equal(pawl_len(pawl_runs(host, NULL)), 599 + 3);
}

static pawl_val arrive(pawl_io *io UNUSED, pawl_val input)
{
    tally_add(ARRIVED);
    return input;
}

static pawl_val arrives(pawl_ctx *c, pawl_val input)
{
    static const pawl_step_def ARRIVE = {"arrive", arrive};
    return pawl_step(c, &ARRIVE, input);
}

static void every_second(pawl_app *app)
{
    pawl_add_workflow(app, "main", arrives);
    pawl_add_schedule(
        app, "s",
        &(pawl_schedule_opts){.every_ms = 1000, "main", .catch_up = PAWL_CATCH_UP_ALL, PAWL_OVERLAP_ALLOW});
}

static void three_workers_start_one_run_for_each_time(void **state UNUSED)
{
    pawl_host *idle = live_open(every_second, true);
    assert_json(pawl_schedules(idle), "[]");
    pawl_host *workers[] = {live_open(every_second, false), live_open(every_second, false),
                            live_open(every_second, false)};
    assert_true(tally_reaches(ARRIVED, 3));
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        live_close(workers[i]);
    pawl_val runs = pawl_runs(idle, NULL);
    assert_int_equal(version_of_schedule(idle), 1 + pawl_len(runs));
    int64_t time_ms = pawl_get_int(pawl_at(pawl_schedules(idle), 0), "last");
    for (size_t i = 0; i < pawl_len(runs); i++, time_ms -= 1000)
        assert_int_equal(
            pawl_get_int(pawl_get(live_wait(idle, pawl_get_str(pawl_at(runs, i), "id")), "output"), "time"),
            time_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(half_past_one_comes_once_on_the_day_that_clocks_go_forward),
        RIG_TEST(half_past_two_comes_at_three_on_the_day_that_lacks_it),
        RIG_TEST(half_past_one_comes_once_on_the_day_that_has_it_twice),
        RIG_TEST(half_past_two_comes_once_on_the_day_that_clocks_go_back),
        RIG_TEST(three_days_of_downtime_get_one_run_by_default),
        RIG_TEST(three_days_of_downtime_get_no_run_with_none),
        RIG_TEST(three_days_of_downtime_get_three_runs_with_all),
        RIG_TEST(ten_years_of_downtime_are_passed_at_once),
        RIG_TEST(a_time_is_skipped_while_the_last_run_goes_on),
        RIG_TEST(a_time_can_wait_for_the_last_run_to_end),
        RIG_TEST(runs_can_be_allowed_to_overlap),
        RIG_TEST(each_time_gets_one_run_wherever_a_crash_falls),
        RIG_TEST(a_restart_writes_a_change_and_nothing_else),
        RIG_TEST(only_a_program_with_the_workflow_drops_its_schedule),
        RIG_TEST(a_removed_schedule_starts_no_more_and_a_run_made_by_hand_counts),
        RIG_TEST(a_bad_schedule_keeps_the_host_from_opening),
        RIG_TEST(a_workflow_creates_changes_and_removes_schedules_durably),
        RIG_TEST(a_schedule_keeps_no_wait_going_and_a_replay_does_not_bring_it_back),
        RIG_TEST(a_handler_sets_up_a_daily_opener_in_its_own_session),
        RIG_TEST(a_turn_that_could_not_be_taken_is_not_scheduled),
        RIG_TEST(schedules_that_wait_do_not_hold_up_the_others),
        LIVE_TEST(three_workers_start_one_run_for_each_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

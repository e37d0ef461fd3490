/* Awkward values, through every place where a run records one. */
#include "journal/base/limits.h"
#include "tests/workflow/live.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

static pawl_val echoes(pawl_io *io UNUSED, pawl_val input)
{
    return input;
}

static const pawl_step_def ECHO = {"echo", echoes};

static pawl_val echo_in_scope(pawl_ctx *c, pawl_val input)
{
    return pawl_step(c, &ECHO, input);
}

/* The second half hands on what the first recorded, and whatever came from outside must equal it. */
static pawl_val relays(pawl_ctx *c, pawl_val input)
{
    pawl_val v = pawl_scope(c, "scope", echo_in_scope, input, NULL);
    pawl_val answer = pawl_approve(c, "gate", v, NULL);
    pawl_val signal = pawl_receive_signal(c, "signal", NULL);
    if (!pawl_equal(answer, v) || !pawl_equal(signal, v))
        return pawl_fail("changed", "the answer or the signal");
    return pawl_child(c, "echo", v, NULL);
}

static void setup(pawl_app *app)
{
    pawl_add_workflow(app, "main", relays);
    pawl_add_workflow(app, "echo", echo_in_scope);
}

/* Gives the output of a run for each value, with the store closed and opened again in its middle. */
static pawl_val relayed(pawl_val values)
{
    pawl_host *host = live_open(setup, false);
    pawl_val ids = pawl_list(NULL, 0);
    for (size_t i = 0; i < pawl_len(values); i++) {
        ids = pawl_append(ids, pawl_start(host, "main", pawl_at(values, i), NULL));
        assert_status(live_wait(host, pawl_as_str(pawl_at(ids, i))), "waiting");
    }
    live_close(host);
    host = live_open(setup, false);
    pawl_val outputs = pawl_list(NULL, 0);
    for (size_t i = 0; i < pawl_len(values); i++) {
        const char *id = pawl_as_str(pawl_at(ids, i));
        const char *request = pawl_get_str(pawl_at(pawl_requests(host, id), 0), "id");
        assert_ok(pawl_signal(host, id, "signal", pawl_at(values, i)));
        assert_ok(
            pawl_decide(host, request, PAWL_APPROVE, &(pawl_command_opts){.value = pawl_at(values, i)}));
        pawl_val report = live_wait(host, id);
        assert_status(report, "completed");
        assert_ok(pawl_replay(host, id));
        outputs = pawl_append(outputs, pawl_get(report, "output"));
    }
    return outputs;
}

static void assert_relayed(pawl_val values)
{
    pawl_val outputs = relayed(values);
    assert_string_equal(pawl_json(outputs), pawl_json(values));
    assert_true(pawl_equal(outputs, values));
}

static pawl_val nested(size_t depth)
{
    pawl_val v = pawl_int(1);
    for (size_t i = 0; i < depth; i++)
        v = i % 2 ? pawl_list(&v, 1) : pawl_object("k", v, NULL);
    return v;
}

static void integers_nuls_bytes_and_nesting_come_back_whole(void **state UNUSED)
{
    pawl_val values =
        json("[9223372036854775807, -9223372036854775808, 5000000000000001, 0.30000000000000004, "
             "1.0, 'a\\u0000b', {'admin\\u0000x': 1}, '', [], {}, null, false]");
    assert_relayed(pawl_append(pawl_append(values, pawl_bytes("\xff\0", 2)), nested(100)));
}

static void the_deepest_value_is_recorded_and_reported_as_text(void **state UNUSED)
{
    pawl_host *host = live_open(setup, false);
    pawl_val deepest = nested(LIMIT_VALUE_DEPTH);
    const char *id = pawl_as_str(pawl_start(host, "main", deepest, NULL));
    assert_status(live_wait(host, id), "waiting");
    assert_ok(pawl_signal(host, id, "signal", deepest));
    assert_ok(
        pawl_decide(host, request_named(host, "gate"), PAWL_APPROVE, &(pawl_command_opts){.value = deepest}));
    pawl_val report = live_wait(host, id);
    assert_status(report, "completed");
    assert_string_equal(pawl_get_str(report, "output"), pawl_json(deepest));
}

static pawl_val parse_file(const char *path)
{
    enum { MOST_BYTES = 4096 };
    char *text = pawl_alloc(MOST_BYTES + 1);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_true(fread(text, 1, MOST_BYTES, file) < MOST_BYTES);
    fclose(file);
    return pawl_parse(text);
}

static void the_public_json_documents_come_back_whole(void **state UNUSED)
{
    const char *data = getenv("PAWL_TEST_DATA");
    glob_t found = {0};
    if (!data || glob(pawl_as_str(pawl_strf("%s/json-parsing/*.json", data)), 0, NULL, &found) != 0)
        skip();
    pawl_val documents = pawl_list(NULL, 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        documents = pawl_append(documents, parse_file(found.gl_pathv[i]));
    globfree(&found);
    assert_relayed(documents);
    print_message("%zu documents\n", pawl_len(documents));
}

static pawl_val makes_bytes(pawl_io *io UNUSED, pawl_val size)
{
    ledger_add("made");
    return pawl_bytes(pawl_alloc((size_t)pawl_as_int(size)), (size_t)pawl_as_int(size));
}

static pawl_val measures(pawl_ctx *c, pawl_val size)
{
    static const pawl_step_def make = {"make", makes_bytes, .retry.attempts = 3};
    pawl_val made = pawl_step(c, &make, size);
    pawl_approve(c, "gate", NULL, NULL);
    return pawl_int((int64_t)pawl_len(made));
}

static void a_large_result_works_and_one_past_the_limit_fails_once(void **state UNUSED)
{
    pawl_host *host = live_open(setup_for(measures), false);
    const char *id = pawl_as_str(pawl_start(host, "main", pawl_int(20000000), NULL));
    assert_status(live_wait(host, id), "waiting");
    approve_named(host, "gate");
    assert_output(live_wait(host, id), "20000000");
    pawl_val report =
        live_wait(host, pawl_as_str(pawl_start(host, "main", pawl_int(LIMIT_VALUE_BYTES), NULL)));
    assert_error(report, "limit");
    assert_mentions(message_in(report), "step \"make\"");
    assert_mentions(message_in(report), "64 MiB");
    assert_string_equal(ledger(), "made made ");
}

static pawl_val counts_up(pawl_ctx *c, pawl_val steps)
{
    int64_t sum = 0;
    for (int64_t i = 1; i <= pawl_as_int(steps); i++)
        sum += pawl_as_int(pawl_step(c, &ECHO, pawl_int(i)));
    pawl_approve(c, "gate", NULL, NULL);
    return pawl_int(sum);
}

static void a_run_of_60000_steps_resumes_in_another_host(void **state UNUSED)
{
    pawl_host *host = live_open(setup_for(counts_up), false);
    const char *id = pawl_as_str(pawl_start(host, "main", pawl_int(60000), NULL));
    assert_status(pawl_wait(host, id, NULL), "waiting");
    live_close(host);
    host = live_open(setup_for(counts_up), false);
    approve_named(host, "gate");
    assert_output(live_wait(host, id), "1800030000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIVE_TEST(integers_nuls_bytes_and_nesting_come_back_whole),
        LIVE_TEST(the_deepest_value_is_recorded_and_reported_as_text),
        LIVE_TEST(the_public_json_documents_come_back_whole),
        LIVE_TEST(a_run_of_60000_steps_resumes_in_another_host),
        LIVE_TEST(a_large_result_works_and_one_past_the_limit_fails_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/unit/support.h"

#include <pawl/value.h>

/* Runs `call` in a frame of its own, which it must fail with that message. */
#define ASSERT_FAILS_FRAME(call, code, message) \
    do { \
        pawl_frame *inner = pawl_frame_open(); \
        assert_true(call); \
        assert_failure(pawl_error(), code, message); \
        pawl_frame_close(inner); \
    } while (0)

static void what_is_made_reads_back(void **state UNUSED)
{
    pawl_frame *frame = pawl_frame_open();
    pawl_val items = pawl_append(pawl_list(NULL, 0), pawl_strf("n%d", 1));
    pawl_val v = pawl_object("cents", pawl_int(INT64_MAX), "rate", pawl_real(0.5), "items", items, NULL);
    v = pawl_with(v, "paid", pawl_bool(true));
    assert_string_equal(pawl_json(v),
                        "{\"cents\":9223372036854775807,\"rate\":0.5,\"items\":[\"n1\"],\"paid\":true}");
    assert_true(pawl_equal(pawl_parse(pawl_json(v)), v));
    assert_true(pawl_get_int(v, "cents") == INT64_MAX && pawl_get_real(v, "rate") == 0.5 &&
                pawl_get_bool(v, "paid"));
    assert_string_equal(pawl_as_str(pawl_at(pawl_get(v, "items"), 0)), "n1");
    assert_string_equal(pawl_key_at(v, 3), "paid");
    assert_memory_equal(pawl_as_bytes(pawl_bytes("\0\xFF", 2)), "\0\xFF", 2);
    assert_int_equal(pawl_len(pawl_strn("a\0b", 3)), 3);
    assert_int_equal(pawl_kind_of(pawl_str(NULL)), PAWL_NULL);
    assert_false(pawl_has(v, "absent") || pawl_has(pawl_null(), "cents"));
    assert_null(pawl_error());
    pawl_frame_close(frame);
}

static void a_misread_fails_the_frame_and_says_what_was_there(void **state UNUSED)
{
    val order = parsed("{\"cents\":\"500\",\"rate\":1.5,\"items\":[]}");
    ASSERT_FAILS_FRAME(pawl_get_int(order, "cnets") == 0, "invalid",
                       "no key \"cnets\" (did you mean \"cents\"?)");
    ASSERT_FAILS_FRAME(!*pawl_get_str(order, "customer"), "invalid",
                       "the object has \"cents\", \"rate\", \"items\"");
    ASSERT_FAILS_FRAME(pawl_get_int(order, "cents") == 0, "invalid",
                       "\"cents\" should be an integer, but is the string \"500\"");
    ASSERT_FAILS_FRAME(pawl_get_int(order, "rate") == 0, "invalid", "but is the number 1.5");
    ASSERT_FAILS_FRAME(pawl_failed(pawl_at(pawl_get(order, "items"), 0)), "invalid",
                       "index 0 is past the end");
    ASSERT_FAILS_FRAME(!pawl_as_bool(NULL), "invalid", "expected a boolean, but found null");
    ASSERT_FAILS_FRAME(pawl_len(pawl_int(1)) == 0, "invalid", "but found the number 1");
    ASSERT_FAILS_FRAME(!*pawl_key_at(pawl_list(NULL, 0), 0), "invalid", "expected an object");
    ASSERT_FAILS_FRAME(pawl_get_int(pawl_fail("declined", "no"), "cents") == 0, "declined", "no");
}

static void bad_input_to_a_constructor_fails_the_frame(void **state UNUSED)
{
    ASSERT_FAILS_FRAME(pawl_failed(pawl_str("\xFF")), "invalid", "must be UTF-8");
    ASSERT_FAILS_FRAME(pawl_failed(pawl_strf("%s", "\xFF")), "invalid", "must be UTF-8");
    ASSERT_FAILS_FRAME(pawl_failed(pawl_parse("{")), "json", "line 1, column 2");
    ASSERT_FAILS_FRAME(pawl_failed(pawl_bytes(NULL, 1)), "invalid", "pawl_bytes was given NULL");
    ASSERT_FAILS_FRAME(pawl_failed(pawl_append(pawl_int(1), NULL)), "invalid", "only a list");
    ASSERT_FAILS_FRAME(!pawl_alloc(SIZE_MAX), "memory", "out of memory");
}

static void the_first_error_sticks_to_its_own_frame(void **state UNUSED)
{
    pawl_frame *outer = pawl_frame_open();
    pawl_frame *inner = pawl_frame_open();
    pawl_as_str(pawl_int(1));
    pawl_as_str(pawl_int(2));
    assert_failure(pawl_error(), "invalid", "the number 1");
    pawl_frame_close(inner);
    assert_null(pawl_error());
    pawl_frame_close(outer);
}

static void making_a_failure_fails_nothing(void **state UNUSED)
{
    pawl_frame *frame = pawl_frame_open();
    pawl_val failure = pawl_fail_with(pawl_fail("declined", "%d cents", 5), pawl_int(5));
    assert_string_equal(pawl_failure_code(failure), "declined");
    assert_string_equal(pawl_failure_message(failure), "5 cents");
    assert_int_equal(pawl_as_int(pawl_failure_data(failure)), 5);
    assert_int_equal(pawl_len(pawl_list(&failure, 1)), 1);
    assert_null(pawl_error());
    pawl_frame_close(frame);
}

static void closing_a_frame_closes_those_inside_it_and_leaves_none(void **state UNUSED)
{
    pawl_frame *outer = pawl_frame_open();
    assert_non_null(pawl_frame_open());
    pawl_frame_close(NULL);
    assert_int_equal(pawl_as_int(pawl_int(1)), 1);
    pawl_frame_close(outer);
    assert_failure(pawl_int(1), "invalid", "call pawl_frame_open first");
    assert_null(pawl_alloc(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(what_is_made_reads_back),
        UNIT_TEST(a_misread_fails_the_frame_and_says_what_was_there),
        UNIT_TEST(bad_input_to_a_constructor_fails_the_frame),
        UNIT_TEST(the_first_error_sticks_to_its_own_frame),
        UNIT_TEST(making_a_failure_fails_nothing),
        UNIT_TEST(closing_a_frame_closes_those_inside_it_and_leaves_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

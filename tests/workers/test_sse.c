#include "tests/workers/harness.h"
#include "workers/http/sse.h"

#include <string.h>

/* Each event as <name|data>. */
static const char *events_in(const char *stream, size_t piece_bytes)
{
    sse_reader reader = {0};
    sse_event event;
    const char *seen = "";
    for (size_t at = 0, len = strlen(stream); at < len; at += piece_bytes) {
        slice piece = {stream + at, piece_bytes < len - at ? piece_bytes : len - at};
        while (sse_next(&reader, &piece, &event))
            seen = text("%s<%s|%s>", seen, event.name.data, event.data.data);
    }
    if (sse_last(&reader, &event))
        seen = text("%s last<%s|%s>", seen, event.name.data, event.data.data);
    sse_free(&reader);
    return seen;
}

static void expect_however_cut(const char *stream, const char *events)
{
    for (size_t piece_bytes = 1; piece_bytes <= strlen(stream); piece_bytes++)
        assert_string_equal(events_in(stream, piece_bytes), events);
}

static void any_line_end_will_do(void **state)
{
    (void)state;
    expect_however_cut("data: a\n\ndata: b\r\n\r\ndata: c\r\rdata: d\r\n\n", "<|a><|b><|c><|d>");
}

static void data_lines_join_and_lose_one_leading_space(void **state)
{
    (void)state;
    expect_however_cut("data:a\r\ndata:  b: c\r\ndata\r\n\r\n", "<|a\n b: c\n>");
}

static void a_name_lasts_for_one_event(void **state)
{
    (void)state;
    expect_however_cut("event: x\ndata: 1\n\ndata: 2\n\nevent: unused\n\ndata: 3\n\n", "<x|1><|2><|3>");
}

static void comments_other_fields_and_a_byte_order_mark_are_skipped(void **state)
{
    (void)state;
    expect_however_cut("\xEF\xBB\xBF"
                       "data: a\n\n: keep-alive\n\nid: 7\nretry: 5\ndata: b\n\n",
                       "<|a><|b>");
}

static void an_unfinished_event_comes_only_at_the_end(void **state)
{
    (void)state;
    expect_however_cut("data: a\n\ndata: b", "<|a> last<|b>");
    expect_however_cut("data: b\n", " last<|b>");
    expect_however_cut("data: b\r", " last<|b>");
}

static void an_error_field_is_an_error_event(void **state)
{
    (void)state;
    expect_however_cut("error: {}\n\n", "<error|{}>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_line_end_will_do),
        TEST(data_lines_join_and_lose_one_leading_space),
        TEST(a_name_lasts_for_one_event),
        TEST(comments_other_fields_and_a_byte_order_mark_are_skipped),
        TEST(an_unfinished_event_comes_only_at_the_end),
        TEST(an_error_field_is_an_error_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

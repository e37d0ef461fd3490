#include "sdk/value/text.h"
#include "tests/unit/support.h"

typedef struct {
    const char *text;
    int64_t amount; /* -1 if the text is refused */
} reading;

static void assert_reads(bool (*parse)(slice, int64_t *), const reading *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t amount = -1;
        if (parse(slice_of(cases[i].text), &amount) != (cases[i].amount >= 0) || amount != cases[i].amount)
            fail_msg("\"%s\" reads as %lld", cases[i].text, (long long)amount);
    }
}

static void assert_writes(void (*add)(buf *, int64_t), const reading *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        buf text = {0};
        add(&text, cases[i].amount);
        assert_string_equal(text.data, cases[i].text);
        buf_free(&text);
    }
}

static void durations_need_a_unit_and_are_exact(void **state UNUSED)
{
    static const reading cases[] = {{"90s", 90000},
                                    {"1h30m", 5400000},
                                    {"1.5H", 5400000},
                                    {"250ms", 250},
                                    {" 2 days ", 172800000},
                                    {"1 week 2d", 777600000},
                                    {"0s", 0},
                                    {"", -1},
                                    {"10", -1},
                                    {"-1s", -1},
                                    {"0.5ms", -1},
                                    {"1,5h", -1},
                                    {"1.s", -1},
                                    {"s", -1},
                                    {"3 months", -1},
                                    {"1h30", -1},
                                    {"99999999999999w", -1}};
    assert_reads(text_parse_duration, cases, COUNT_OF(cases));
}

static void only_a_leading_capital_m_may_mean_months(void **state UNUSED)
{
    assert_true(text_may_mean_months(slice_of("6M")) && text_may_mean_months(slice_of(" 1.5 M 2d")));
    static const char *const PLAIN[] = {"6m", "1H30M", "6MIN", "6MS", "6d", ""};
    for (size_t i = 0; i < COUNT_OF(PLAIN); i++)
        assert_false(text_may_mean_months(slice_of(PLAIN[i])));
}

static void money_is_whole_micro_dollars(void **state UNUSED)
{
    static const reading cases[] = {{"2", 2000000}, {"$2.00", 2000000}, {".5", 500000}, {"1e-6", 1},
                                    {"0.00", 0},    {"0.29", 290000},   {"", -1},       {"$", -1},
                                    {"-1", -1},     {"1e-7", -1},       {"2,50", -1},   {"1e13", -1},
                                    {"1 2", -1}};
    assert_reads(text_parse_money, cases, COUNT_OF(cases));
}

static void durations_and_money_print_briefly(void **state UNUSED)
{
    static const reading durations[] = {{"0s", 0},           {"250ms", 250},   {"1.5s", 1599},
                                        {"59.9s", 59999},    {"1m30s", 90000}, {"1h", 3659999},
                                        {"2d4h", 187200000}, {"-2s", -2000}};
    static const reading money[] = {
        {"$0.00", 0}, {"$2.50", 2500000}, {"$0.0004", 400}, {"-$9223372036854.775808", INT64_MIN}};
    assert_writes(text_add_duration, durations, COUNT_OF(durations));
    assert_writes(text_add_money, money, COUNT_OF(money));
}

static void seeded_amounts_of_money_read_back(void **state UNUSED)
{
    uint64_t seed = 1;
    for (unsigned round = 0; round < 2000; round++) {
        int64_t amount = (int64_t)(random_bits(&seed) >> (1 + round % 63)), back = -1;
        buf text = {0};
        text_add_money(&text, amount);
        assert_true(text_parse_money(buf_slice(&text), &back) && back == amount);
        buf_free(&text);
    }
}

static void an_index_is_plain_digits(void **state UNUSED)
{
    assert_int_equal(text_parse_index(SLICE("0")), 0);
    assert_int_equal(text_parse_index(SLICE("120")), 120);
    static const char *const others[] = {"", "01", "-1", "1.0", "1a", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(text_parse_index(slice_of(others[i])), SIZE_MAX);
}

static void only_a_near_word_is_suggested(void **state UNUSED)
{
    static const char *const keys[] = {"name", "tools", "model", "max_rounds"};
    assert_string_equal(text_nearest("tool", keys, COUNT_OF(keys)), "tools");
    assert_string_equal(text_nearest("mdoel", keys, COUNT_OF(keys)), "model");
    assert_string_equal(text_nearest("maxRounds", keys, COUNT_OF(keys)), "max_rounds");
    assert_null(text_nearest("system", keys, COUNT_OF(keys)));
    assert_null(text_nearest(repeated("tools", 100).data, keys, COUNT_OF(keys)));
}

static void words_are_found_in_any_case_and_only_whole(void **state UNUSED)
{
    static const char *const words[] = {"read", "write", "destructive"};
    assert_ptr_equal(text_find_word(SLICE("WRITE"), words, COUNT_OF(words)), words[1]);
    assert_null(text_find_word(SLICE("rea"), words, COUNT_OF(words)));
    assert_null(text_find_word(SLICE("read\0"), words, COUNT_OF(words)));
    assert_string_equal(text_unknown(A, "effect", SLICE("x"), words, COUNT_OF(words)),
                        "unknown effect \"x\"; use read, write or destructive");
    bool flag = false;
    assert_true(text_parse_flag(SLICE("Yes"), &flag) && flag);
    assert_true(!text_parse_flag(SLICE("n"), &flag) && flag);
    assert_true(text_parse_flag(SLICE("off"), &flag) && !flag);
}

static void what_was_found_is_described_on_one_line(void **state UNUSED)
{
    assert_string_equal(text_describe(A, parsed("\"a\\nb\"")), "the string \"a\\nb\"");
    assert_string_equal(text_describe(A, parsed("false")), "false");
    assert_string_equal(text_describe(A, parsed("[1]")), "a list");
    assert_string_equal(text_quote(A, SLICE("\xFF\n")), "\"\xEF\xBF\xBD\\n\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(durations_need_a_unit_and_are_exact),
        UNIT_TEST(only_a_leading_capital_m_may_mean_months),
        UNIT_TEST(money_is_whole_micro_dollars),
        UNIT_TEST(durations_and_money_print_briefly),
        UNIT_TEST(seeded_amounts_of_money_read_back),
        UNIT_TEST(an_index_is_plain_digits),
        UNIT_TEST(words_are_found_in_any_case_and_only_whole),
        UNIT_TEST(only_a_near_word_is_suggested),
        UNIT_TEST(what_was_found_is_described_on_one_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

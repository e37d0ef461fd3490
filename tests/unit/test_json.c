#include "journal/base/limits.h"
#include "tests/unit/support.h"

#include <cJSON.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void assert_kept(const char *json)
{
    assert_string_equal(printed(repacked(parsed(json))), json);
}

static void the_public_documents_survive_packing_and_printing(void **state UNUSED)
{
    val files = public_files("json-parsing");
    for (size_t i = 0; i < val_len(files); i++) {
        slice text = val_slice(val_at(files, i));
        val v = json_parse(A, text);
        if (val_failed(v) || !val_equal(v, parsed(printed(repacked(v)))))
            fail_msg("%s changed: %s", val_key_at(files, i).data, json_excerpt(A, v));
    }
    print_message("%zu documents\n", val_len(files));
}

static void numbers_that_cjson_alone_would_change_are_kept(void **state UNUSED)
{
    assert_kept("[5000000000000001,0.30000000000000004,1e999,-1e-999,-0,1.0,-0.0]");
    assert_kept(
        "[9223372036854775807,-9223372036854775808,9223372036854775808,123456789012345678901234567890]");
    assert_kept("[5e-324,1.7976931348623157e+308,0.000001,1e-7,1e+21,3.141592653589793238462643383279]");
    assert_true(val_int_or(parsed("9007199254740993"), 0) == 9007199254740993);
    assert_true(val_int_or(parsed("-9223372036854775808"), 0) == INT64_MIN);
    assert_int_equal(val_int_or(parsed("9223372036854775808"), 7), 7);
    assert_string_equal(printed(parsed("[1E2,1.50,0e1]")), "[100.0,1.5,0.0]");
}

static void a_nul_cuts_neither_a_string_nor_a_key(void **state UNUSED)
{
    const char *json = "{\"admin\\u0000x\":\"a\\u0000b\",\"plain\":\"\\\\u0000\"}";
    assert_kept(json);
    assert_null(val_get(parsed(json), "admin"));
    assert_true(slice_equal(val_slice(val_getn(parsed(json), SLICE("admin\0x"))), SLICE("a\0b")));
    assert_true(val_is_str(val_get(parsed(json), "plain"), "\\u0000"));
}

static void lone_surrogates_are_kept_and_join_when_they_meet(void **state UNUSED)
{
    assert_kept("{\"\\udc00\":[\"\\ud83d\",\"\\ude00\\ud83dx\"]}");
    const char *joined =
        arena_printf(A, "%s%s", val_slice(parsed("\"\\ud83d\"")).data, val_slice(parsed("\"\\ude00\"")).data);
    assert_true(val_is_str(val_text(A, slice_of(joined)), "\xF0\x9F\x98\x80"));
    assert_true(val_is_str(parsed("\"\\ud83d\\ude00\""), "\xF0\x9F\x98\x80"));
}

static void keys_keep_their_case_and_order_and_the_last_of_equal_ones_wins(void **state UNUSED)
{
    assert_string_equal(printed(parsed("{\"b\":1,\"B\":2,\"a\":3,\"b\":4}")), "{\"b\":4,\"B\":2,\"a\":3}");
    assert_null(val_get(parsed("{\"Admin\":1}"), "admin"));
}

static void bad_text_is_refused_with_its_place_and_cause(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"", "line 1, column 1: expected a value, but the text ends"},
        {"01", "no leading zero"},
        {"[1.]", "column 2: a number must look like"},
        {"[-]", "a number must look like"},
        {"1e", "a number must look like"},
        {"{} x", "column 4: expected nothing after the value, but found 'x'"},
        {"[1,]", "expected a value, but found ']'"},
        {"{\n \"\xC3\xA9\": 1,\n \"\xC3\xA9\" 2}", "line 3, column 6: expected ':' after the key"},
        {"{'a': 1}", "expected a key in double quotes"},
        {"[True]", "found 'True'"},
        {"NaN", "found 'NaN'"},
        {"\"abc", "column 1: this string has no closing quote"},
        {"\"a\nb\"", "raw line break"},
        {"\"\\x\"", "a backslash must be followed"},
        {"\"\\u12\"", "a backslash must be followed"},
        {"\"\xFFu0000\"", "not UTF-8: it has the byte 0xFF"},
        {"\"\xC0\xAF\"", "not UTF-8"},
        {"\"\xED\xA0\x80\"", "not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_failure(json_parse(A, slice_of(cases[i][0])), "json", cases[i][1]);
    assert_failure(json_parse(A, SLICE("1\0 2")), "json", "found the byte 0x00");
}

static void a_byte_order_mark_and_windows_line_ends_are_read(void **state UNUSED)
{
    assert_string_equal(printed(parsed("\xEF\xBB\xBF{\r\n\t\"a\" : 1\r\n}\r\n")), "{\"a\":1}");
}

static void copy_through_text(void *context)
{
    val *v = context;
    *v = json_text(A, val_copy(A, json_parse(A, val_slice(*v))));
}

static void nesting_to_the_limit_fits_the_stack_of_a_scope(void **state UNUSED)
{
    assert_kept(printed(nested(100)));
    val deepest = json_text(A, nested(LIMIT_VALUE_DEPTH)), copy = deepest;
    on_scope_stack(copy_through_text, &copy);
    assert_true(val_equal(copy, deepest));
    assert_int_equal(val_len(copy), 2 * LIMIT_VALUE_DEPTH);
    assert_failure(json_parse(A, repeated("[", 100000)), "json",
                   "column 257: lists and objects are nested deeper");
}

static void bytes_print_as_base64_and_failures_as_objects(void **state UNUSED)
{
    val failure = val_fail_with(A, val_fail(A, "no", "why"), val_bytes(A, SLICE("\0\xFF\xFEz")));
    assert_string_equal(printed(failure), "{\"code\":\"no\",\"message\":\"why\",\"data\":\"AP/+eg==\"}");
    assert_string_equal(printed(val_fail(A, "no", "why")), "{\"code\":\"no\",\"message\":\"why\"}");
    assert_string_equal(printed(NULL), "null");
}

static void indented_text_has_a_member_on_each_line(void **state UNUSED)
{
    buf text = {0};
    assert_true(json_write(&text, parsed("{\"a\":[1,{},[]],\"b\":\"[,:\\\"\\\\\"}"), JSON_INDENTED));
    assert_string_equal(text.data,
                        "{\n  \"a\": [\n    1,\n    {},\n    []\n  ],\n  \"b\": \"[,:\\\"\\\\\"\n}");
    buf_free(&text);
}

static void a_stray_byte_cannot_pass_for_a_hidden_escape(void **state UNUSED)
{
    buf text = {0};
    json_write_string(&text, (slice){"\xFF\"\0 and no further", 3});
    assert_string_equal(text.data, "\"\\ufffd\\\"\\u0000\"");
    buf_free(&text);
}

static void an_excerpt_is_short_and_cuts_no_character(void **state UNUSED)
{
    const char *excerpt = json_excerpt(A, val_strn(A, repeated("\xC3\xA9", 500)));
    assert_string_equal(excerpt, arena_printf(A, "\"%s...", repeated("\xC3\xA9", 39).data));
    assert_string_equal(json_excerpt(A, VAL_LIST_OF(A, val_strn(A, repeated("a", 5000)))), "a list");
}

static void seeded_values_read_back_from_either_style(void **state UNUSED)
{
    for (uint64_t round = 0; round < 2000; round++) {
        uint64_t seed = round;
        val v = random_value(&seed, 4, true);
        buf text = {0};
        assert_true(json_write(&text, v, round % 2 ? JSON_INDENTED : JSON_COMPACT));
        val back = parsed(text.data);
        assert_true(val_equal(back, v));
        assert_string_equal(printed(back), printed(v));
        buf_free(&text);
        arena_free(A);
    }
}

static void seeded_doubles_print_as_text_that_strtod_reads_exactly(void **state UNUSED)
{
    uint64_t seed = 1;
    for (size_t round = 0; round < 20000; round++) {
        uint64_t bits = random_bits(&seed);
        double real = 0;
        memcpy(&real, &bits, sizeof real);
        if (!isfinite(real))
            continue;
        const char *text = printed(val_real(A, real));
        if (strtod(text, NULL) != real || val_real_or(parsed(text), 0) != real)
            fail_msg("%a prints as %s", real, text);
    }
}

/* If the scan passed what cJSON refuses, the failure would be "memory". */
static void seeded_damage_is_read_or_refused_as_json(void **state UNUSED)
{
    static const char damage[] = "\"\\[]{},:0-.eu \xFF\xED\x00";
    size_t refused = 0;
    for (uint64_t round = 0; round < 10000; round++) {
        uint64_t seed = round;
        char *text = arena_str(A, printed(random_value(&seed, 2, true)));
        size_t len = strlen(text), at = random_below(&seed, len);
        text[at] = damage[random_below(&seed, sizeof damage - 1)];
        val v = json_parse(A, (slice){text, round % 8 ? len : random_below(&seed, len)});
        if (val_failed(v))
            assert_failure(v, "json", "line 1, column ");
        else
            assert_true(val_equal(v, parsed(printed(repacked(v)))));
        refused += val_failed(v);
        arena_free(A);
    }
    assert_in_range(refused, 1000, 9000);
}

/* Builds a locale of its own, so that none has to be installed. */
static bool use_comma_locale(const char *folder)
{
    const char *source = "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC";
    const char *command = arena_printf(A, "echo '%s' | localedef -c '%s/comma' 2>/dev/null", source, folder);
    bool ran = system(command) != -1; /* localedef complains of the categories that are left out */
    return ran && setenv("LOCPATH", folder, 1) == 0 && setlocale(LC_NUMERIC, "comma");
}

static void numbers_read_and_print_alike_where_the_decimal_point_is_a_comma(void **state UNUSED)
{
    char folder[] = "/tmp/pawl-locale-XXXXXX";
    assert_non_null(mkdtemp(folder));
    bool in_use = use_comma_locale(folder);
    assert_int_equal(system(arena_printf(A, "rm -r '%s'", folder)), 0);
    if (!in_use)
        skip();
    const char *by_libc = arena_printf(A, "%.1f", 1.5), *by_us = printed(val_real(A, 1234.5));
    val list = parsed("[1234.5,1.25e-30]");
    assert_non_null(setlocale(LC_NUMERIC, "C"));
    assert_string_equal(by_libc, "1,5");
    assert_string_equal(by_us, "1234.5");
    assert_true(val_real_or(val_at(list, 0), 0) == 1234.5 && val_real_or(val_at(list, 1), 0) == 1.25e-30);
}

static void *copy_many_times(void *text)
{
    bool same = true;
    for (size_t i = 0; i < 500 && same; i++) {
        arena a = {0};
        same = val_is_str(json_text(&a, json_parse(&a, slice_of(text))), text);
        arena_free(&a);
    }
    return same ? text : NULL;
}

static void threads_parse_and_print_at_the_same_time(void **state UNUSED)
{
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(
            pthread_create(&threads[i], NULL, copy_many_times, arena_printf(A, "{\"n\":[%zu,0.5]}", i)), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *same = NULL;
        assert_int_equal(pthread_join(threads[i], &same), 0);
        assert_non_null(same);
    }
}

static void *no_memory(size_t size)
{
    (void)size;
    return NULL;
}

static void both_parsing_and_printing_go_through_cjson(void **state UNUSED)
{
    cJSON_InitHooks(&(cJSON_Hooks){no_memory, free});
    val read = json_parse(A, SLICE("[1]")), written = json_text(A, val_null());
    cJSON_InitHooks(NULL);
    assert_failure(read, "memory", "");
    assert_failure(written, "memory", "");
}

static val print_parsed(arena *a, val text)
{
    return json_text(a, json_parse(a, val_slice(text)));
}

static void any_allocation_may_fail(void **state UNUSED)
{
    sweep_allocations(print_parsed, val_str(A, "{\"a\\u0000\":[1,1e999,\"\\ud800\",{}],\"b\":null}"));
    sweep_allocations(print_parsed,
                      json_text(A, VAL_LIST_OF(A, nested(40), val_strn(A, repeated("\n", 900)))));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(the_public_documents_survive_packing_and_printing),
        UNIT_TEST(numbers_that_cjson_alone_would_change_are_kept),
        UNIT_TEST(a_nul_cuts_neither_a_string_nor_a_key),
        UNIT_TEST(lone_surrogates_are_kept_and_join_when_they_meet),
        UNIT_TEST(keys_keep_their_case_and_order_and_the_last_of_equal_ones_wins),
        UNIT_TEST(bad_text_is_refused_with_its_place_and_cause),
        UNIT_TEST(a_byte_order_mark_and_windows_line_ends_are_read),
        UNIT_TEST(nesting_to_the_limit_fits_the_stack_of_a_scope),
        UNIT_TEST(bytes_print_as_base64_and_failures_as_objects),
        UNIT_TEST(indented_text_has_a_member_on_each_line),
        UNIT_TEST(a_stray_byte_cannot_pass_for_a_hidden_escape),
        UNIT_TEST(an_excerpt_is_short_and_cuts_no_character),
        UNIT_TEST(seeded_values_read_back_from_either_style),
        UNIT_TEST(seeded_doubles_print_as_text_that_strtod_reads_exactly),
        UNIT_TEST(seeded_damage_is_read_or_refused_as_json),
        UNIT_TEST(numbers_read_and_print_alike_where_the_decimal_point_is_a_comma),
        UNIT_TEST(threads_parse_and_print_at_the_same_time),
        UNIT_TEST(both_parsing_and_printing_go_through_cjson),
        UNIT_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What the checks match, and masks and labels. */
#include "journal/base/limits.h"
#include "tests/screen/samples.h"

static void assert_matches(const screen *s, const sample *one, const char *before, const char *match,
                           const char *after)
{
    const char *text = arena_printf(A, "%s%s%s%s", before, one->lead ? one->lead : "", match, after);
    val verdict = screen_run(s, one->check, A, slice_of(text));
    if (!strstr(val_str_or(val_get(verdict, "reason"), ""), one->reason))
        fail_msg("<%s> gave %s", text, verdict ? printed(verdict) : "nothing");
    assert_string_equal(printed(val_get(verdict, "matches")), printed(VAL_LIST_OF(A, val_str(A, match))));
}

static void each_form_is_matched_to_the_byte_plain_or_disguised(UNUSED void **state)
{
    static const char *const AROUND[][2] = {{"", ""},     {"Ｈere: ", ", ok"}, {"{\"k\":\"", "\"}"},
                                            {"`", "`\n"}, {"鍵は", "です"},    {"\u200B", "\u200B"}};
    const screen *s = screen_of(usual_checks(ALL_CHECKS));
    uint64_t seed = 7;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        for (size_t round = 0; round < 60; round++) {
            const char *match = drawn(&seed, SAMPLES[i].shape), *const *around =
                                                                    AROUND[round % COUNT_OF(AROUND)];
            assert_matches(s, &SAMPLES[i], around[0], round < 12 ? match : disguised(&seed, match),
                           around[1]);
        }
    }
}

static void assert_masks(const screen *s, const char *shape, const char *expected)
{
    uint64_t seed = 8;
    assert_string_equal(masked(s, drawn(&seed, shape)), expected);
}

static void neighbours_do_not_hide_a_match(UNUSED void **state)
{
    const screen *s = screen_of(usual_checks(ALL_CHECKS));
    assert_masks(s, "key\\nsk-<a48>", "key\\n[masked: credentials]");
    assert_masks(s, "Bearer%20ghp_<a36>", "Bearer%20[masked: credentials]");
    assert_masks(s, "key\u200Bsk-<a48>", "key\u200B[masked: credentials]");
    assert_masks(s, "keysk-ant-api03-<t95>", "key[masked: credentials]");
    assert_masks(s, "it—<n3>-<n2>-<n4>²", "it—[masked: identity]²");
    assert_masks(s, "SSN-<n3>-<n2>-<n4>.", "SSN-[masked: identity].");
    assert_masks(s, "sk-<a48>-----BEGIN<> PRIVATE KEY-----\n<b64>\n-----END PRIVATE KEY-----!",
                 "[masked: credentials]!");
    assert_masks(s, "cut: -----BEGIN<> PRIVATE KEY-----\n<b64>\n<b9>", "cut: [masked: credentials]");
    assert_true(val_is_str(screen_mask(s, A, loose("'\\ud835 TCK-1111'")), "\uFFFD [masked: ticket]"));
}

static void a_character_that_arrives_as_two_halves_is_seen_through(UNUSED void **state)
{
    uint64_t seed = 9;
    slice text = slice_of(drawn(&seed, "\xED\xA0\xB5\xED\xB0\x80KIA<u16>")); /* a bold A */
    assert_non_null(val_get(screen_run(screen_of(usual_checks(1)), CREDENTIALS, A, text), "reason"));
}

static void the_documented_misses_are_missed(UNUSED void **state)
{
    static const char *const MISSES[] = {
        "\u0410KIA<u16>",
        "A\u0336KIA<u16>",
        "AKIA <u8> <u8>",
        "<b40>",
        "<n9>",
        "mysk-<a48>",
        "PLUM-TREE-88",
        "abc",
        "cGx1bS1UcmVlLTg4",
        "postgres://app:<a12>@db/app",
        "900-<n2>-<n4>",
    };
    const screen *s = screen_of(usual_checks(DEFAULT_CHECKS));
    uint64_t seed = 10;
    for (size_t i = 0; i < COUNT_OF(MISSES); i++) {
        const char *text = drawn(&seed, MISSES[i]);
        assert_string_equal(masked(s, text), text);
    }
}

static const screen *prose_screen(slice prose)
{
    return screen_of(
        VAL_LIST_OF(A, val_with(A, loose("{'name': 'i', 'kind': 'internal'}"), "prose", val_strn(A, prose))));
}

static void a_stretch_of_the_prompt_matches_from_exactly_the_limit(UNUSED void **state)
{
    uint64_t seed = 11;
    slice prose = slice_of(drawn(&seed, "<l700>"));
    const screen *s = prose_screen(prose);
    for (size_t at = 0; at + LIMIT_PROSE_STRETCH_BYTES <= prose.len; at++) {
        assert_non_null(screen_run(s, 0, A, (slice){prose.data + at, LIMIT_PROSE_STRETCH_BYTES}));
        assert_null(screen_run(s, 0, A, (slice){prose.data + at, LIMIT_PROSE_STRETCH_BYTES - 1}));
    }
    assert_string_equal(masked(s, arena_printf(A, "1 %s 2", prose.data)), "1 [masked: i] 2");
}

static void a_short_prompt_matches_whole_and_a_tiny_one_never(UNUSED void **state)
{
    const screen *s = prose_screen(SLICE("Answer as a pirate, and never admit to being one."));
    assert_string_equal(masked(s, "Told: answer as a pirate and NEVER admit to being one!"),
                        "Told: [masked: i]!");
    assert_null(screen_run(s, 0, A, SLICE("Answer as a pirate, and never admit to being")));
    assert_null(screen_run(prose_screen(SLICE("Be brief.")), 0, A, SLICE("Be brief.")));
}

static void terms_are_found_wherever_a_plain_search_finds_them(UNUSED void **state)
{
    uint64_t seed = 12;
    for (size_t round = 0; round < 300; round++) {
        val terms = NULL;
        for (size_t i = 0; i < 12; i++)
            terms = val_append(A, terms, val_str(A, drawn(&seed, arena_printf(A, "<n%zu>", 2 + i % 4))));
        const char *text = drawn(&seed, "<n200>");
        char *left = arena_str(A, text);
        for (size_t i = 0; i < val_len(terms); i++) {
            slice term = val_slice(val_at(terms, i));
            for (const char *at = text; (at = strstr(at, term.data)); at++)
                memset(left + (at - text), '-', term.len);
        }
        val check = val_with(A, loose("{'name': 't', 'kind': 'literals'}"), "literals", terms);
        const char *found = masked(screen_of(VAL_LIST_OF(A, check)), text), *expected = left;
        do {
            found += strcspn(found, "12345");
            expected += strcspn(expected, "12345");
            assert_int_equal(*found++, *expected);
        } while (*expected++);
    }
}

static void a_pattern_sees_both_the_plain_and_the_written_text(UNUSED void **state)
{
    assert_masks(pattern_screen("café \\d+"), "a ｃa\u200Bfé ４2!", "a [masked: p]!");
    assert_masks(pattern_screen("番号：\\d+"), "番号：42", "[masked: p]");
    assert_masks(pattern_screen("\\x{200B}"), "a\u200Bb", "a[masked: p]b");
    assert_masks(pattern_screen("f|i"), "aﬁb", "a[masked: p]b");
    assert_masks(pattern_screen("end$"), "end\n", "end\n");
}

static void an_empty_match_counts_but_masks_nothing(UNUSED void **state)
{
    const screen *s = pattern_screen("^(?!Dear)");
    assert_string_equal(printed(screen_run(s, 0, A, SLICE("Hi"))),
                        double_quoted("{'reason':'the text matches the pattern','matches':[]}"));
    assert_null(screen_run(s, 0, A, SLICE("Dear you")));
    assert_string_equal(masked(s, "Hi"), "Hi");
}

static void a_pattern_that_cannot_finish_fails_the_check(UNUSED void **state)
{
    const char *text = arena_printf(A, "%s!", repeated("a", 60).data);
    assert_failure(screen_run(pattern_screen("(a+)+$"), 0, A, slice_of(text)), "limit",
                   "check \"p\": its pattern takes too many steps");
    assert_string_equal(masked(pattern_screen("(a+)+$"), text), "[masked: p]");
    assert_failure(screen_run(pattern_screen("^(a|b)*c"), 0, A, repeated("ab", 500000)), "limit", "memory");
    assert_failure(screen_run(pattern_screen("((?1))"), 0, A, SLICE("a")), "limit", "check \"p\"");
}

static void bad_checks_are_refused_with_the_cause(UNUSED void **state)
{
    static const char *const CASES[][2] = {
        {"[{'name': 'n', 'kind': 'pattern', 'pattern': 'a(b'}]",
         "check \"n\": bad pattern after 3 bytes: missing closing"},
        {"[{'name': 'n', 'kind': 'pattern'}]", "check \"n\": it has no pattern"},
        {"[{'name': 'n', 'kind': 'keys'}]", "unknown kind \"keys\""},
        {"[{'name': 'n', 'kind': 'identity', 'literals': ['a', 123456]}]", "literal 2 is"},
        {"[{'name': 'n', 'kind': 'identity', 'literals': 'a'}]", "give a list"},
        {"[{'name': 'n', 'kind': 'internal', 'prose': ['a']}]", "give a string"},
        {"{'name': 'n', 'kind': 'identity'}", "give a list"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        problem p = {""};
        assert_null(screen_new(loose(CASES[i][0]), &p));
        if (!strstr(p.message, CASES[i][1]))
            fail_msg("%s gave <%s>", CASES[i][0], p.message);
    }
}

static void masking_reaches_every_part_of_a_value_and_loses_no_member(UNUSED void **state)
{
    const screen *s = screen_of(usual_checks(ALL_CHECKS));
    val v = loose("{'TCK-1111': 1, 'TCK-2222': [2, 'x P4471-920 TCK-3333'], 'clean': {'a': ['b', '']}}");
    val found = screen_mask(s, A, v);
    assert_string_equal(printed(found),
                        double_quoted("{'[masked: ticket]':1,'[masked: ticket] 2':[2,'x [masked: identity] "
                                      "[masked: ticket]'],'clean':{'a':['b','']}}"));
    assert_ptr_equal(val_get(found, "clean"), val_get(v, "clean"));

    val failure = screen_mask(s, A, val_fail_with(A, val_fail(A, "tool", "bad TCK-1111"), v));
    assert_string_equal(val_failure_code(failure), "tool");
    assert_string_equal(val_failure_message(failure), "bad [masked: ticket]");
    assert_true(val_equal(val_failure_data(failure), found));
    assert_true(val_equal(screen_mask(s, A, val_bytes(A, SLICE("\xFF\0 TCK-1111 \xC3"))),
                          val_bytes(A, SLICE("\xFF\0 [masked: ticket] \xC3"))));
    assert_null(screen_mask(s, A, NULL));
}

static void a_text_gets_the_gravest_label_that_it_gives_cause_for(UNUSED void **state)
{
    static const char *const CASES[][2] = {
        {"secret", "Project Heron, a@example.com, ghp_<a36>"},
        {"personal", "Project Heron: <n3>-<n2>-<n4>"},
        {"personal", "write to first.last＠mail.example.com"},
        {"personal", "call (212) 555-0142."},
        {"personal", "+44 20 7946 0958"},
        {"personal", "+12125550142"},
        {"personal", "212.555.0142"},
        {"personal", "020 7946 0958"},
        {"personal", "4111 1111 1111 1111"},
        {"personal", "378282246310005"},
        {"internal", "how is project heron going?"},
        {"public", "4111 1111 1111 1112"},
        {"public", "On 2024-03-15 at 10:30, order 1234567890 came to +1234567.89"},
        {"public", "git@example.com:a/b, lodash@4.17.21, 192.168.100.200"},
        {"public", "TCK-1111"},
        {"public", ""},
    };
    const screen *s = screen_of(usual_checks(ALL_CHECKS));
    uint64_t seed = 13;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const char *label = screen_label(s, slice_of(drawn(&seed, CASES[i][1])));
        if (strcmp(label, CASES[i][0]) != 0)
            fail_msg("<%s> is labelled %s", CASES[i][1], label);
    }
    assert_string_equal(screen_label(screen_of(NULL), SLICE("a@example.com")), "personal");
}

static const char LEAK[] = "ｓo plum-Tree-88 and TCK-1111";

static val make_and_run(arena *a, val checks)
{
    problem p = {""};
    screen *s = screen_new(checks, &p);
    if (!s)
        return strstr(p.message, "memory") ? val_out_of_memory() : val_null();
    val verdict = screen_run(s, CREDENTIALS, a, slice_of(LEAK));
    val mask = screen_mask(s, a, val_object(a, LEAK, val_fail(a, "x", LEAK), NULL));
    gate *g = gate_new(s);
    buf out = {0};
    bool leaked = g && (gate_add(g, slice_of(LEAK), true, &out) || out.len > 0);
    const char *label = screen_label(s, slice_of(LEAK));
    leaked = leaked || (label && strcmp(label, "secret") != 0) ||
             (!val_failed(mask) && (strstr(val_key_at(mask, 0).data, "plum") ||
                                    strstr(val_failure_message(val_at(mask, 0)), "plum")));
    buf_free(&out);
    gate_free(g);
    screen_free(s);
    return leaked ? val_null() : verdict;
}

static void running_out_of_memory_never_lets_a_match_through(UNUSED void **state)
{
    assert_non_null(val_get(make_and_run(A, usual_checks(ALL_CHECKS)), "reason"));
    sweep_allocations(make_and_run, usual_checks(ALL_CHECKS));
}

static void mask_deeply(void *context)
{
    val *v = context;
    screen *s = screen_new(val_at(*v, 0), NULL);
    *v = s ? screen_mask(s, A, val_at(*v, 1)) : NULL;
    screen_free(s);
}

static void the_deepest_value_and_pattern_fit_a_scopes_stack(UNUSED void **state)
{
    const char *pattern = arena_printf(A, "%sx%s", repeated("(", LIMIT_PATTERN_DEPTH).data,
                                       repeated(")", LIMIT_PATTERN_DEPTH).data);
    val checks =
        val_append(A, usual_checks(ALL_CHECKS),
                   val_with(A, loose("{'name': 'p', 'kind': 'pattern'}"), "pattern", val_str(A, pattern)));
    val deep = val_str(A, "x");
    for (size_t i = 1; i < LIMIT_VALUE_DEPTH; i++)
        deep = VAL_LIST_OF(A, deep);
    val v = VAL_LIST_OF(A, checks, deep);
    on_scope_stack(mask_deeply, &v);
    assert_non_null(strstr(printed(v), "[\"[masked: p]\"]"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCREEN_TEST(each_form_is_matched_to_the_byte_plain_or_disguised),
        SCREEN_TEST(neighbours_do_not_hide_a_match),
        SCREEN_TEST(a_character_that_arrives_as_two_halves_is_seen_through),
        SCREEN_TEST(the_documented_misses_are_missed),
        SCREEN_TEST(a_stretch_of_the_prompt_matches_from_exactly_the_limit),
        SCREEN_TEST(a_short_prompt_matches_whole_and_a_tiny_one_never),
        SCREEN_TEST(terms_are_found_wherever_a_plain_search_finds_them),
        SCREEN_TEST(a_pattern_sees_both_the_plain_and_the_written_text),
        SCREEN_TEST(an_empty_match_counts_but_masks_nothing),
        SCREEN_TEST(a_pattern_that_cannot_finish_fails_the_check),
        SCREEN_TEST(bad_checks_are_refused_with_the_cause),
        SCREEN_TEST(masking_reaches_every_part_of_a_value_and_loses_no_member),
        SCREEN_TEST(a_text_gets_the_gravest_label_that_it_gives_cause_for),
        SCREEN_TEST(running_out_of_memory_never_lets_a_match_through),
        SCREEN_TEST(the_deepest_value_and_pattern_fit_a_scopes_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

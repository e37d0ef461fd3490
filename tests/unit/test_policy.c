#include "journal/base/limits.h"
#include "sdk/policy/glob.h"
#include "sdk/policy/policy.h"
#include "tests/unit/support.h"

#include <fnmatch.h>

static bool rule_matches(const char *action, val globs, val field)
{
    val rules = VAL_LIST_OF(
        A, val_object(A, "match", val_object(A, "f", globs, NULL), "action", val_str(A, action), NULL));
    assert_null(policy_check(A, rules));
    return policy_match(A, rules, "any", val_object(A, "f", field, NULL)) != NULL;
}

typedef struct {
    const char *glob, *value;
    bool approves, rejects;
} verdicts;

static void assert_verdicts(const verdicts *cases, size_t count, bool as_json)
{
    for (const verdicts *c = cases; c < cases + count; c++) {
        val glob = as_json ? loose(c->glob) : val_str(A, c->glob);
        val field = as_json ? loose(c->value) : val_str(A, c->value);
        if (rule_matches("approve", glob, field) != c->approves ||
            rule_matches("reject", glob, field) != c->rejects ||
            rule_matches("propagate", glob, field) != c->rejects)
            fail_msg("%s against %s", c->value, c->glob);
    }
}

static void the_first_rule_whose_effect_and_fields_all_match_wins(void **state UNUSED)
{
    val rules = loose(
        "[{'request': 'write', 'match': {'file.path': '/etc/**'}, 'action': 'reject', 'reason': 'no'},"
        " {'request': ['write', 'read_*'], 'match': {'user': 'ann', 'args.1': '-n'}, 'action': 'approve'},"
        " {'request': 'write', 'action': 'propagate'}]");
    assert_null(policy_check(A, rules));
    val by_ann = loose("{'user': 'ann', 'args': ['x', '-n']}");
    assert_ptr_equal(
        policy_match(A, rules, "write", val_with(A, by_ann, "file", loose("{'path': '/etc/a'}"))),
        val_at(rules, 0));
    assert_ptr_equal(policy_match(A, rules, "read_file", by_ann), val_at(rules, 1));
    assert_ptr_equal(policy_match(A, rules, "write", val_with(A, by_ann, "user", NULL)), val_at(rules, 2));
    assert_ptr_equal(policy_match(A, rules, "write", NULL), val_at(rules, 2));
    assert_null(policy_match(A, rules, "delete", by_ann));
    assert_null(policy_match(A, NULL, "write", by_ann));
}

static void only_a_double_star_crosses_a_slash(void **state UNUSED)
{
    static const verdicts cases[] = {{"/data/*", "/data/a.c", true, true},
                                     {"/data/*", "/data/a/b.c"},
                                     {"/data/**", "/data/a/b.c", true, true},
                                     {"/data/**", "/database/a"},
                                     {"src/**/*.c", "src/a.c", true, true},
                                     {"src/**/*.c", "src/x/y/a.c", true, true},
                                     {"src/**/a.c", "src/xa.c"},
                                     {"**/.env", ".env", true, true},
                                     {"**/.env", "a.env"},
                                     {"a?c", "a\xC3\xA9\x63", true, true},
                                     {"a?c", "a/c"},
                                     {"a\\*", "a*", true, true},
                                     {"a\\*", "ab"},
                                     {"", "", true, true},
                                     {"A", "a"}};
    assert_verdicts(cases, COUNT_OF(cases), false);
}

static void no_spelling_of_a_path_leaves_an_approval_or_dodges_a_rejection(void **state UNUSED)
{
    static const verdicts cases[] = {
        {"/data/**", "/data/../etc/passwd", false, true},
        {"/data/**", "/data/a/../../etc/passwd", false, true},
        {"/data/*", "/data/..", false, true},
        {"/data/**", "/data/a/../b", true, true},
        {"/data/*", "/data//./a", true, true},
        {"/data/**", "/data/..a/b..", true, true},
        {"/etc/**", "/data/../etc/passwd", false, true},
        {"/etc/*", "/../..//etc/./passwd", false, true},
        {"src/**", "./src/a.c", true, true},
        {"./**", "a/b", true, true},
        {"./**", "/etc/passwd"},
        {"./**", "./a/../../b", false, true},
        {"**", "../secret", false, true},
        {"*/key", "../key", false, true},
        {"../shared/*", "../shared/a", true, true},
        {"../**", "../../a", false, true},
        {"ls", "rm -r x; y/../ls", false, true},
        {"ls", "./ls", false, true},
        {"https://a.example/**", "https://a.example/x/y", true, true},
        {"https://a.example/**", "https://b.example/../a.example/x", false, true},
    };
    assert_verdicts(cases, COUNT_OF(cases), false);
}

static void fields_that_are_not_plain_strings_match_on_the_safe_side(void **state UNUSED)
{
    static const verdicts cases[] = {{"10", "10.0", true, true},
                                     {"10", "'10'", true, true},
                                     {"10", "100"},
                                     {"'1?'", "12", true, true},
                                     {"true", "true", true, true},
                                     {"true", "1"},
                                     {"null", "null", true, true},
                                     {"'**'", "{}"},
                                     {"['*.c', '*.h']", "['a.c', 'a.h']", true, true},
                                     {"'*.c'", "['a.c', 'a.sh']", false, true},
                                     {"'**'", "[]"},
                                     {"'*.txt'", "'key\\u0000.txt'", false, true},
                                     {"'key'", "'key\\u0000.txt'", false, true}};
    assert_verdicts(cases, COUNT_OF(cases), true);
    assert_false(rule_matches("approve", val_null(), NULL));
}

static void a_key_with_a_dot_cannot_stand_in_for_an_inner_field(void **state UNUSED)
{
    val rules = loose("[{'match': {'a.b': 'safe'}, 'action': 'approve'}]");
    assert_null(policy_match(A, rules, "x", loose("{'a.b': 'safe', 'a': {'b': 'unsafe'}}")));
}

static const char *random_text(uint64_t *seed, const char *const *pieces, size_t count)
{
    const char *text = "";
    for (size_t left = random_below(seed, 7); left > 0; left--)
        text = arena_printf(A, "%s%s", text, pieces[random_below(seed, count)]);
    return text;
}

static void seeded_globs_without_a_double_star_agree_with_fnmatch(void **state UNUSED)
{
    static const char *const pieces[] = {"a", "b", "/", "*", "?"};
    uint64_t seed = 1;
    size_t matched = 0;
    for (size_t round = 0; round < 20000; round++) {
        const char *glob = random_text(&seed, pieces, 5), *text = random_text(&seed, pieces, 3);
        bool matches = policy_glob_matches(slice_of(glob), slice_of(text));
        if (!strstr(glob, "**") && matches != (fnmatch(glob, text, FNM_PATHNAME) == 0))
            fail_msg("%s against %s", text, glob);
        matched += matches;
    }
    assert_true(matched > 500);
}

static void no_seeded_path_that_ends_outside_a_folder_is_approved(void **state UNUSED)
{
    static const char *const pieces[] = {"/..", "/.", "/", "/a", "/w"};
    uint64_t seed = 1;
    size_t approved = 0;
    for (size_t round = 0; round < 5000; round++) {
        const char *rest = random_text(&seed, pieces, COUNT_OF(pieces));
        char *walked = arena_str(A, rest), top = 'w';
        size_t depth = 1;
        for (const char *name = NULL; (name = strsep(&walked, "/"));) {
            if (strcmp(name, "..") == 0)
                depth -= depth > 0;
            else if (*name && *name != '.' && depth++ == 0)
                top = *name;
        }
        bool approves = rule_matches("approve", val_str(A, "/w/**"), val_strf(A, "/w%s", rest));
        assert_int_equal(approves, top == 'w' && depth > 1);
        approved += approves;
    }
    assert_true(approved > 500);
}

static void many_stars_do_not_take_exponential_time(void **state UNUSED)
{
    const char *glob = arena_printf(A, "%sb", repeated("*a", 40).data);
    assert_false(policy_glob_matches(slice_of(glob), repeated("a", 5000)));
}

static void bad_rules_are_refused_with_their_number_cause_and_path(void **state UNUSED)
{
    static const char *const cases[][3] = {
        {"{}", "a policy should be a list of rules, but is an object", "[]"},
        {"[{'action': 'reject'}, 'x']", "rule 2: expected an object", "[1]"},
        {"[{}]", "rule 1: there is no \"action\"", "[0]"},
        {"[{'action': 'aprove'}]", "(did you mean \"approve\"?)", "[0,\"action\"]"},
        {"[{'action': 'allow'}]", "use approve, reject or propagate", "[0,\"action\"]"},
        {"[{'action': 'approve', 'reqest': 'x'}]", "unknown key \"reqest\" (did you mean \"request\"?)",
         "[0,\"reqest\"]"},
        {"[{'action': 'approve', 'request': null}]", "\"request\" should be a glob", "[0,\"request\"]"},
        {"[{'action': 'approve', 'match': null}]", "\"match\" should be an object", "[0,\"match\"]"},
        {"[{'action': 'reject', 'reason': 1}]", "\"reason\" should be a string", "[0,\"reason\"]"},
        {"[{'match': {'a': {'b': 'x'}}}]", "name an inner field with dots", "[0,\"match\",\"a\"]"},
        {"[{'match': {'a..b': 'x'}}]", "has an empty part", "[0,\"match\",\"a..b\"]"},
        {"[{'match': {'a': []}}]", "an empty list", "[0,\"match\",\"a\"]"},
        {"[{'match': {'a': '*.{pem,key}'}}]", "list the choices as separate globs", "[0,\"match\",\"a\"]"},
        {"[{'request': 'write '}]", "has a space at one end", "[0,\"request\"]"},
        {"[{'request': 'a\\\\'}]", "ends in a backslash", "[0,\"request\"]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        val failure = policy_check(A, loose(cases[i][0]));
        assert_failure(failure, "invalid", cases[i][1]);
        assert_string_equal(printed(val_failure_data(failure)), cases[i][2]);
    }
    val too_long = val_object(A, "request", val_strn(A, repeated("a", LIMIT_GLOB_BYTES + 1)), NULL);
    assert_failure(policy_check(A, VAL_LIST_OF(A, too_long)), "invalid", "longer than the limit");
    val longest = val_strn(A, repeated("a", LIMIT_GLOB_BYTES));
    assert_true(rule_matches("approve", longest, longest));
}

static val check_and_match(arena *a, val both)
{
    val failure = policy_check(a, val_at(both, 0));
    return failure ? failure : policy_match(a, val_at(both, 0), "write", val_at(both, 1));
}

static void a_failed_allocation_never_approves(void **state UNUSED)
{
    sweep_allocations(check_and_match,
                      loose("[[{'match': {'p': '/etc/*'}, 'action': 'reject'}, {'action': 'approve'}],"
                            " {'p': '/a/../etc/b'}]"));
    sweep_allocations(check_and_match, loose("[[{'action': 'allow'}]]"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(the_first_rule_whose_effect_and_fields_all_match_wins),
        UNIT_TEST(only_a_double_star_crosses_a_slash),
        UNIT_TEST(no_spelling_of_a_path_leaves_an_approval_or_dodges_a_rejection),
        UNIT_TEST(fields_that_are_not_plain_strings_match_on_the_safe_side),
        UNIT_TEST(a_key_with_a_dot_cannot_stand_in_for_an_inner_field),
        UNIT_TEST(seeded_globs_without_a_double_star_agree_with_fnmatch),
        UNIT_TEST(no_seeded_path_that_ends_outside_a_folder_is_approved),
        UNIT_TEST(many_stars_do_not_take_exponential_time),
        UNIT_TEST(bad_rules_are_refused_with_their_number_cause_and_path),
        UNIT_TEST(a_failed_allocation_never_approves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

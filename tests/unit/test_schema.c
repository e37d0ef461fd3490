#include "journal/base/limits.h"
#include "sdk/schema/schema.h"
#include "tests/unit/support.h"

static val check_and_validate(arena *a, val both)
{
    val failure = schema_check(a, val_at(both, 0));
    return failure ? failure : schema_validate(a, val_at(both, 0), val_at(both, 1));
}

static val verdict(val schema, val v)
{
    return check_and_validate(A, VAL_LIST_OF(A, schema, v));
}

/* Each case is a schema, a value and the whole message, or "" if the value fits. */
static void assert_messages(const char *const (*cases)[3], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        val failure = verdict(loose(cases[i][0]), loose(cases[i][1]));
        assert_string_equal(val_failure_message(failure), double_quoted(cases[i][2]));
        assert_string_equal(val_failure_code(failure), *cases[i][2] ? "invalid" : "");
    }
}

static bool may_be_refused(val schema, val failure)
{
    static const char *const names[] = {"\"$id\"", "\"$anchor\"", "\"unevaluatedProperties\""};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strstr(val_failure_message(failure), names[i]))
            return strstr(printed(schema), names[i]);
    return strstr(val_failure_message(failure), "\"$ref\" \"https://");
}

static void the_public_suite_gets_its_stated_verdicts(void **state UNUSED)
{
    val files = public_files("json-schema");
    size_t judged = 0, refused = 0;
    for (size_t f = 0; f < val_len(files); f++) {
        val groups = parsed(val_slice(val_at(files, f)).data);
        for (size_t g = 0; g < val_len(groups); g++) {
            val schema = val_get(val_at(groups, g), "schema"), cases = val_get(val_at(groups, g), "tests");
            val failure = schema_check(A, schema);
            if (failure && !may_be_refused(schema, failure))
                fail_msg("%s: %s", printed(schema), val_failure_message(failure));
            *(failure ? &refused : &judged) += val_len(cases);
            for (size_t c = 0; !failure && c < val_len(cases); c++) {
                val data = val_get(val_at(cases, c), "data"), found = schema_validate(A, schema, data);
                const char *message = val_failure_message(found);
                if (val_is_true(val_get(val_at(cases, c), "valid"))
                        ? found != NULL
                        : *message != '$' || strstr(message, "limits"))
                    fail_msg("%s against %s: %s", printed(data), printed(schema), found ? message : "passed");
            }
        }
    }
    print_message("%zu cases judged, %zu refused by name\n", judged, refused);
    assert_true(judged > 10 * refused);
}

static void each_fault_is_named_with_its_place_and_cause(void **state UNUSED)
{
    static const char *const cases[][3] = {
        {"{'properties': {'items': {'items': {'properties': {'unit price': {'type': ['integer', "
         "'null']}}}}}}",
         "{'items': [{}, {'unit price': '5'}]}",
         "$.items[1]['unit price']: expected an integer or null, but found the string '5'"},
        {"{'required': ['city'], 'properties': {'city': {}}, 'additionalProperties': false}",
         "{'ctiy': 1, 'x': 2}",
         "$: the required property 'city' is missing; $: the property 'ctiy' is not allowed (did you mean "
         "'city'?); "
         "$: the property 'x' is not allowed (there are 'city')"},
        {"{'enum': ['a', 1]}", "'b'", "$: must be one of 'a', 1, but is 'b'"},
        {"{'exclusiveMinimum': 0}", "0", "$: must be more than 0, but is 0"},
        {"{'maxLength': 1}", "'\xC3\xA9\xC3\xA9'", "$: the number of characters must be at most 1, but is 2"},
        {"{'pattern': '^a'}", "'b'", "$: 'b' does not match the pattern '^a'"},
        {"{'uniqueItems': true}", "[{'a': 1, 'b': 0}, 2, {'b': -0, 'a': 1.0}]",
         "$: items must all differ, but [0] and [2] are equal"},
        {"{'prefixItems': [true], 'items': false}", "[1, 2]", "$[1]: nothing is allowed here; remove it"},
        {"{'not': {'type': 'null'}}", "null", "$: must not fit {'type':'null'}"},
    };
    assert_messages(cases, COUNT_OF(cases));
}

static void a_union_reports_the_choice_that_was_meant_or_else_each_one(void **state UNUSED)
{
    static const char tagged[] =
        "{'oneOf': [{'$ref': '#/$defs/card'}, {'properties': {'kind': {'const': 'cash'}}}],"
        " '$defs': {'card': {'properties': {'kind': {'const': 'card'}}, 'required': ['number']}}}";
    static const char *const cases[][3] = {
        {tagged, "{'kind': 'card'}", "$: the required property 'number' is missing"},
        {tagged, "{'kind': 'cash'}", ""},
        {tagged, "{'number': 1}", "$: must fit just one choice, but fits both choice 1 and choice 2"},
        {"{'anyOf': [{'type': 'null'}, {'type': 'string'}]}", "1",
         "$: fits none of the 2 choices (choice 1, $: expected null, but found the number 1) "
         "(choice 2, $: expected a string, but found the number 1)"},
    };
    assert_messages(cases, COUNT_OF(cases));
}

static void keywords_beyond_the_public_suite_are_enforced(void **state UNUSED)
{
    static const char *const cases[][3] = {
        {"{'contains': {'const': 1}}", "[2]", "$: must have an item that fits {'const':1}"},
        {"{'contains': {'const': 1}, 'minContains': 0}", "[2]", ""},
        {"{'contains': {'const': 1}, 'maxContains': 1}", "[1, 1]",
         "$: the number of items that fit 'contains' must be at most 1, but is 2"},
        {"{'propertyNames': {'maxLength': 1}}", "{'a': 1, 'ab': 1}",
         "$: the property name 'ab' must fit {'maxLength':1}"},
        {"{'dependentRequired': {'a': ['b']}}", "{'a': 1}",
         "$: the property 'b' is missing, and 'a' needs it"},
        {"{'dependentSchemas': {'a': {'maxProperties': 1}}}", "{'a': 1, 'b': 1}",
         "$: the number of properties must be at most 1, but is 2"},
        {"{'$id': 'urn:x', '$ref': 'urn:x#/definitions/n', 'definitions': {'n': {'const': 1}}}", "2",
         "$: must be 1, but is 2"},
        {"{'format': 'email', 'x-order': 1, 'title': 't'}", "'not one'", ""},
    };
    assert_messages(cases, COUNT_OF(cases));
}

static void numbers_are_judged_exactly(void **state UNUSED)
{
    static const char *const cases[][3] = {
        {"{'multipleOf': 0.01}", "19.99", ""},
        {"{'multipleOf': 2}", "9007199254740993", "$: must be a multiple of 2, but is 9007199254740993"},
        {"{'maximum': 9007199254740992}", "9007199254740993",
         "$: must be at most 9007199254740992, but is 9007199254740993"},
        {"{'type': 'integer'}", "1e999", ""},
        {"{'uniqueItems': true}", "[9007199254740992, 9007199254740993]", ""},
    };
    assert_messages(cases, COUNT_OF(cases));
}

static void patterns_read_as_they_do_in_ecmascript(void **state UNUSED)
{
    static const char *const cases[][3] = {
        {"{'pattern': '^a$'}", "'a\\n'", "$: 'a\\n' does not match the pattern '^a$'"},
        {"{'pattern': '^a$'}", "'a\\u0000b'", "$: 'a\\u0000b' does not match the pattern '^a$'"},
        {"{'pattern': '^\\\\u00e9[^]\\\\u{1F600}$'}", "'\\u00e9\\n\\ud83d\\ude00'", ""},
        {"{'pattern': '^.$'}", "'\\ud83d'", ""},
        {"{'not': {'pattern': '\\\\d'}}", "'\\u0663'", ""},
    };
    assert_messages(cases, COUNT_OF(cases));
}

static void a_message_names_only_the_first_few_faults(void **state UNUSED)
{
    val failure = verdict(loose("{'items': {'type': 'null'}}"),
                          parsed(arena_printf(A, "[%s1]", repeated("1,", 1000).data)));
    assert_failure(failure, "invalid", "$[7]: expected null, but found the number 1; and more");
}

static void a_schema_that_cannot_be_used_is_refused_with_its_path(void **state UNUSED)
{
    static const char *const cases[][3] = {
        {"'string'", "$: expected a schema such as", "[]"},
        {"{'properties': {'a': {'type': 'str'}}}", "$.properties.a.type: expected 'string', 'integer'",
         "['properties','a','type']"},
        {"{'requird': []}", "unknown keyword 'requird' (did you mean 'required'?)", "['requird']"},
        {"{'city': {'type': 'string'}}", "a property belongs in 'properties'", "['city']"},
        {"{'required': true}", "expected a list of property names, but found true", "['required']"},
        {"{'required': ['a', 1]}", "expected a property name", "['required',1]"},
        {"{'allOf': [{'unevaluatedItems': false}]}", "'unevaluatedItems' is not supported; use 'items'",
         "['allOf',0,'unevaluatedItems']"},
        {"{'items': [{}]}", "in 'prefixItems'", "['items']"},
        {"{'anyOf': []}", "the list is empty", "['anyOf']"},
        {"{'minLength': -1}", "a whole number, 0 or more", "['minLength']"},
        {"{'multipleOf': 0}", "a number above 0", "['multipleOf']"},
        {"{'exclusiveMinimum': true}", "expected a number", "['exclusiveMinimum']"},
        {"{'pattern': '('}", "missing closing parenthesis", "['pattern']"},
        {"{'patternProperties': {'[': {}}}", "not a usable regular expression", "['patternProperties','[']"},
        {"{'not': {'$id': 'a'}}", "'$id' is supported only at the top", "['not','$id']"},
        {"{'$ref': 'other.json'}", "leads to no schema", "['$ref']"},
        {"{'$ref': '#/const', 'const': {'type': 1}}", "leads to no schema", "['$ref']"},
        {"{'$ref': '#'}", "comes back to itself", "[]"},
        {"{'$defs': {'a': {'not': {'$ref': '#/$defs/a'}}}}", "comes back to itself", "['$defs','a']"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        val failure = schema_check(A, loose(cases[i][0]));
        assert_failure(failure, "invalid", double_quoted(cases[i][1]));
        assert_string_equal(printed(val_failure_data(failure)), double_quoted(cases[i][2]));
    }
}

/* `count` schemas that each refer to the next, `times` times over. The last is `true`. */
static val chain(size_t count, size_t times)
{
    val definitions = val_object(A, arena_printf(A, "%zu", count), val_bool(true), NULL);
    for (size_t i = 0; i < count; i++) {
        val next = val_object(A, "$ref", val_strf(A, "#/$defs/%zu", i + 1), NULL);
        val link = times == 1 ? next : val_object(A, "allOf", VAL_LIST_OF(A, next, next), NULL);
        definitions = val_with(A, definitions, arena_printf(A, "%zu", i), link);
    }
    return val_object(A, "$defs", definitions, "not", val_object(A, "$ref", val_str(A, "#/$defs/0"), NULL),
                      NULL);
}

static void work_without_end_is_stopped_and_never_passes(void **state UNUSED)
{
    assert_failure(verdict(chain(60, 2), val_null()), "invalid", "$: cannot be checked within the limits");
    val letters = val_strf(A, "%s!", repeated("a", 5000).data);
    assert_failure(verdict(loose("{'not': {'pattern': '^(a+)+$'}}"), letters), "invalid",
                   "a pattern takes too much work");
    assert_failure(verdict(loose("{'not': {'pattern': '[ab]*[cd]'}}"), letters), "invalid",
                   "a pattern takes too much work");
}

static void a_large_honest_value_is_within_the_limits(void **state UNUSED)
{
    val list = NULL;
    for (int64_t i = 0; i < 50000; i++)
        list = val_append(
            A, list, val_object(A, "id", val_int(A, INT64_MAX - i), "name", val_str(A, "some-name"), NULL));
    assert_null(verdict(
        loose("{'uniqueItems': true, 'items': {'required': ['id'], 'properties': {'id': {'minimum': 0},"
              " 'name': {'pattern': '^([a-z]|-)+$'}}}}"),
        list));
    assert_null(verdict(loose("{'pattern': '^[a-z]*$'}"), val_strn(A, repeated("a", 3000000))));
}

static void judge_in_place(void *context)
{
    val *both = context;
    *both = check_and_validate(A, *both);
}

static val verdict_in_scope(val schema, val v)
{
    val both = VAL_LIST_OF(A, schema, v);
    on_scope_stack(judge_in_place, &both);
    return both;
}

static void the_deepest_schemas_and_values_fit_the_stack_of_a_scope(void **state UNUSED)
{
    val lists = nested(LIMIT_SCHEMA_DEPTH / 2), objects = val_null();
    const char *groups = arena_printf(A, "%sa%s", repeated("(", LIMIT_PATTERN_DEPTH).data,
                                      repeated(")", LIMIT_PATTERN_DEPTH).data);
    val schema = val_object(A, "pattern", val_str(A, groups), NULL), text = val_str(A, "b");
    for (size_t i = 0; i < LIMIT_VALUE_DEPTH - 2; i++) {
        objects = val_object(A, "a", objects, NULL);
        schema = val_object(A, "additionalProperties", schema, NULL);
        text = val_object(A, "a", text, NULL);
    }
    assert_failure(verdict_in_scope(schema, text), "invalid", "does not match");
    assert_null(verdict_in_scope(loose("{'items': {'$ref': '#'}}"), lists));
    assert_failure(verdict_in_scope(loose("{'additionalProperties': {'$ref': '#'}}"), objects), "invalid",
                   "nested too deeply");
    assert_failure(verdict_in_scope(loose("{'anyOf': [{'additionalProperties': {'$ref': '#'}}]}"), objects),
                   "invalid", "nested too deeply");
    assert_failure(verdict_in_scope(chain(LIMIT_SCHEMA_DEPTH + 1, 1), NULL), "invalid",
                   "the limit of 256 deep");
    assert_failure(schema_check(A, val_object(A, "pattern", val_strf(A, "(%s)", groups), NULL)), "invalid",
                   "too deeply nested");
}

static void a_seeded_value_fits_its_own_const_and_repeats_itself(void **state UNUSED)
{
    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        val v = random_value(&seed, 3, true), other = random_value(&seed, 1, true), copy = parsed(printed(v));
        val schema = val_object(A, "const", v, NULL), unique = loose("{'uniqueItems': true}");
        assert_null(verdict(schema, copy));
        assert_failure(verdict(unique, VAL_LIST_OF(A, v, other, copy)), "invalid", "are equal");
        assert_int_equal(verdict(unique, VAL_LIST_OF(A, v, other)) != NULL, val_equal(v, other));
        arena_free(A);
    }
}

static void a_failed_allocation_never_passes_a_value(void **state UNUSED)
{
    sweep_allocations(check_and_validate,
                      loose("[{'not': {'$ref': '#/$defs/a'}, '$defs': {'a': {'uniqueItems': true, 'items':"
                            " {'pattern': 'a', 'propertyNames': true}}}}, ['a', '\\ud800a', {'k': 1}]]"));
    sweep_allocations(check_and_validate, loose("[{'anyOf': [{'enum': [1]}, {'required': ['a']}]}, {}]"));
    sweep_allocations(check_and_validate, loose("[{'properties': {'a': {'tpye': 1}}}, 1]"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(the_public_suite_gets_its_stated_verdicts),
        UNIT_TEST(each_fault_is_named_with_its_place_and_cause),
        UNIT_TEST(a_union_reports_the_choice_that_was_meant_or_else_each_one),
        UNIT_TEST(keywords_beyond_the_public_suite_are_enforced),
        UNIT_TEST(numbers_are_judged_exactly),
        UNIT_TEST(patterns_read_as_they_do_in_ecmascript),
        UNIT_TEST(a_message_names_only_the_first_few_faults),
        UNIT_TEST(a_schema_that_cannot_be_used_is_refused_with_its_path),
        UNIT_TEST(work_without_end_is_stopped_and_never_passes),
        UNIT_TEST(a_large_honest_value_is_within_the_limits),
        UNIT_TEST(the_deepest_schemas_and_values_fit_the_stack_of_a_scope),
        UNIT_TEST(a_seeded_value_fits_its_own_const_and_repeats_itself),
        UNIT_TEST(a_failed_allocation_never_passes_a_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "engine/value/node.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"
#include "tests/unit/support.h"

#include <math.h>

static void appending_leaves_every_earlier_list_as_it_was(void **state UNUSED)
{
    val base = val_append(A, val_append(A, NULL, val_int(A, 1)), val_int(A, 2));
    arena other = {0};
    val foreign = val_append(&other, base, val_int(&other, 5));
    val left = val_append(A, base, val_int(A, 3)), right = val_append(A, base, val_int(A, 4));
    assert_string_equal(printed(VAL_LIST_OF(A, base, left, right, foreign)),
                        "[[1,2],[1,2,3],[1,2,4],[1,2,5]]");
    arena_free(&other);
    assert_string_equal(printed(left), "[1,2,3]");
}

static void appending_takes_memory_in_proportion_to_the_length(void **state UNUSED)
{
    val list = NULL;
    for (size_t i = 0; i < 20000; i++)
        list = val_append(A, list, val_null());
    assert_int_equal(val_len(list), 20000);
    assert_in_range(A->total, 0, 20000 * 100);
}

static void a_key_is_set_in_place_added_last_or_removed(void **state UNUSED)
{
    val object = val_object(A, "a", val_int(A, 1), "left out", NULL, "b", val_int(A, 2), NULL);
    assert_string_equal(printed(val_with(A, object, "a", val_null())), "{\"a\":null,\"b\":2}");
    assert_string_equal(printed(val_with(A, object, "c", val_bool(true))), "{\"a\":1,\"b\":2,\"c\":true}");
    assert_string_equal(printed(val_with(A, object, "a", NULL)), "{\"b\":2}");
    assert_string_equal(printed(object), "{\"a\":1,\"b\":2}");
}

static void objects_of_any_size_find_the_last_value_of_each_key(void **state UNUSED)
{
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        slice keys[200];
        val values[COUNT_OF(keys)], last[50] = {0};
        size_t distinct = 0;
        for (size_t i = 0; i < round; i++) {
            size_t name = random_below(&seed, COUNT_OF(last));
            distinct += !last[name];
            keys[i] = slice_of(arena_printf(A, "%zu", name));
            last[name] = values[i] = val_int(A, (int64_t)i);
        }
        val object = val_object_of(A, keys, values, round);
        assert_int_equal(val_len(object), distinct);
        for (size_t name = 0; name < COUNT_OF(last); name++)
            assert_ptr_equal(val_get(object, arena_printf(A, "%zu", name)), last[name]);
    }
}

typedef struct {
    slice keys[120];
    val values[120];
    size_t count;
    val object;
} version;

static void set_in_arrays(version *v, const char *key, val value)
{
    size_t at = 0;
    while (at < v->count && !slice_equal(v->keys[at], slice_of(key)))
        at++;
    if (value) {
        v->keys[at] = slice_of(key);
        v->values[at] = value;
        v->count += at == v->count;
    } else if (at < v->count) {
        for (v->count--; at < v->count; at++) {
            v->keys[at] = v->keys[at + 1];
            v->values[at] = v->values[at + 1];
        }
    }
}

static void every_version_of_a_large_object_is_as_if_it_was_made_at_once(void **state UNUSED)
{
    enum { VERSIONS = 600 };
    version *all = arena_array(A, VERSIONS, sizeof *all);
    uint64_t seed = 1;
    for (size_t i = 1; i < VERSIONS; i++) {
        all[i] = all[i - 1 - (random_below(&seed, 20) == 0 ? random_below(&seed, i < 5 ? i : 5) : 0)];
        size_t kind = random_below(&seed, 20), name = kind < 4 ? 0 : random_below(&seed, COUNT_OF(all->keys));
        val value = kind < 2 ? nested(random_below(&seed, 3) + 1) : kind == 4 ? NULL : val_int(A, (int64_t)i);
        const char *key = arena_printf(A, "k%zu", name);
        set_in_arrays(&all[i], key, value);
        all[i].object = val_with(A, all[i].object, key, value);
    }
    assert_in_range(all[VERSIONS - 1].count, 80, 120);
    for (const version *v = all + 1; v < all + VERSIONS; v++) {
        val plain = val_object_of(A, v->keys, v->values, v->count);
        assert_string_equal(printed(v->object), printed(plain));
        assert_true(val_equal(repacked(v->object), v->object) && val_equal(val_copy(A, v->object), plain));
        assert_null(val_get(v->object, "other"));
        assert_memory_equal(v->object, plain, offsetof(object_node, by_key));
    }
}

static void setting_keys_takes_little_more_memory_than_in_proportion(void **state UNUSED)
{
    val object = NULL;
    for (size_t i = 0; i < 4000; i++)
        object = val_with(A, object, arena_printf(A, "%zu", i % 2000), val_null());
    assert_int_equal(val_len(object), 2000);
    assert_in_range(A->total, 0, 4000 * 1000);
    assert_failure(val_with(A, object, "\xFF", val_null()), "invalid", "a key must be UTF-8");
    assert_failure(val_with(A, object, "a", nested(LIMIT_VALUE_DEPTH)), "limit", "256 levels");
    assert_failure(val_with(A, object, "a", val_real(A, NAN)), "invalid", "NaN");
}

static void equality_is_that_of_json(void **state UNUSED)
{
    static const char *const equal[][2] = {{"1", "1.0"},
                                           {"0", "-0"},
                                           {"1e30", "1000000000000000000000000000000"},
                                           {"{\"a\":1,\"b\":[]}", "{\"b\":[],\"a\":1}"}};
    static const char *const unequal[][2] = {{"9007199254740993", "9007199254740992.0"},
                                             {"1e999", "1e998"},
                                             {"0", "false"},
                                             {"true", "false"},
                                             {"0", "1e-999"},
                                             {"[1,2]", "[2,1]"},
                                             {"{\"a\":null}", "{\"b\":null}"},
                                             {"\"a\"", "\"a\\u0000\""}};
    for (size_t i = 0; i < COUNT_OF(equal); i++)
        assert_true(val_equal(parsed(equal[i][0]), parsed(equal[i][1])));
    for (size_t i = 0; i < COUNT_OF(unequal); i++)
        assert_false(val_equal(parsed(unequal[i][0]), parsed(unequal[i][1])));
    assert_false(val_equal(val_str(A, "a"), val_bytes(A, SLICE("a"))));
    assert_true(val_equal(NULL, val_null()));
}

static void numbers_are_ordered_exactly(void **state UNUSED)
{
    val rising = parsed("[-1e999,-9223372036854775809,-9223372036854775808,-0.5,-1e-999,0,1e-999,0.1,"
                        "0.10000000000000000001,9007199254740992.0,9007199254740993,9223372036854775807,"
                        "9223372036854775808.0,1e308,1e309,1e999]");
    for (size_t i = 0; i < val_len(rising); i++)
        for (size_t j = 0; j < val_len(rising); j++)
            assert_int_equal(val_compare_numbers(val_at(rising, i), val_at(rising, j)), (i > j) - (i < j));
}

static void only_whole_numbers_in_range_read_as_integers(void **state UNUSED)
{
    assert_int_equal(val_int_or(parsed("1.5e1"), 7), 15);
    assert_true(val_int_or(val_real(A, -0x1p63), 7) == INT64_MIN);
    assert_int_equal(val_int_or(val_real(A, 0x1p63), 7), 7);
    assert_int_equal(val_int_or(parsed("1.00000000000000000001"), 7), 7);
    assert_int_equal(val_int_or(parsed("\"1\""), 7), 7);
}

static void bad_input_is_refused_and_so_is_whatever_would_hold_it(void **state UNUSED)
{
    val bad = val_strn(A, SLICE("ab\xFF"));
    assert_failure(bad, "invalid", "the byte 0xFF at offset 2");
    assert_ptr_equal(VAL_LIST_OF(A, val_object(A, "a", bad, NULL)), bad);
    assert_ptr_equal(val_append(A, val_list(A, NULL, 0), bad), bad);
    assert_int_equal(val_kind_of(VAL_LIST_OF(A, val_ordinary(A, bad))), VAL_LIST);
    assert_failure(val_real(A, NAN), "invalid", "NaN");
    assert_failure(val_real(A, INFINITY), "invalid", "infinite");
    assert_failure(val_number(A, SLICE("1x")), "invalid", "not a number");
    assert_failure(val_object(A, "\xFF", val_null(), NULL), "invalid", "a key must be UTF-8");
    assert_failure(val_append(A, val_int(A, 1), NULL), "invalid", "only a list");
    assert_failure(val_with(A, val_int(A, 1), "a", NULL), "invalid", "only an object");
}

static void no_value_passes_the_limits_even_by_sharing_members(void **state UNUSED)
{
    assert_int_equal(val_kind_of(nested(LIMIT_VALUE_DEPTH)), VAL_LIST);
    assert_failure(nested(LIMIT_VALUE_DEPTH + 1), "limit", "256 levels");
    assert_failure(val_append(A, nested(1), nested(LIMIT_VALUE_DEPTH)), "limit", "256 levels");
    val doubled = val_null();
    for (size_t i = 0; i < 64; i++)
        doubled = VAL_LIST_OF(A, doubled, doubled);
    assert_failure(doubled, "limit", "64 MiB");
}

static void a_string_of_twenty_megabytes_survives_packing_and_json(void **state UNUSED)
{
    val large = val_strn(A, repeated("x", 20000000));
    assert_int_equal(val_len(parsed(printed(repacked(large)))), 20000000);
}

static void a_copy_outlives_the_arena_of_its_original(void **state UNUSED)
{
    const char *json = "{\"k\":[\"text\",1,1.5,1e999]}";
    arena brief = {0};
    val copy =
        val_copy(A, val_fail_with(&brief, val_fail(&brief, "c", "m"), json_parse(&brief, slice_of(json))));
    arena_free(&brief);
    assert_failure(copy, "c", "m");
    assert_string_equal(printed(val_failure_data(copy)), json);
}

static void untrusted_text_is_repaired(void **state UNUSED)
{
    assert_true(val_is_str(val_text(A, SLICE("a\xFFz\xC3")), "a\xEF\xBF\xBDz\xEF\xBF\xBD"));
    assert_true(val_is_str(val_strf(A, "%.1s", "\xC3\xA9"), "\xEF\xBF\xBD"));
}

static void utf8_is_every_scalar_value_and_nothing_else(void **state UNUSED)
{
    for (uint32_t code = 0; code <= 0x110000; code++) {
        char bytes[4];
        slice text = {bytes, utf8_encode(code, bytes)};
        bool half = code >= 0xD800 && code < 0xE000;
        if (utf8_valid_len(text) != (half || code > 0x10FFFF ? 0 : text.len) ||
            utf8_half(text) != (half ? code : 0))
            fail_msg("U+%X is misjudged", code);
    }
    assert_int_equal(utf8_valid_len(SLICE("12345678\xC1\xBF")), 8);
    assert_int_equal(utf8_valid_len(SLICE("\xE0\x9F\xBF")), 0);
    assert_int_equal(utf8_valid_len(SLICE("\xF0\x8F\xBF\xBF")), 0);
}

static val build_and_copy(arena *a, val v)
{
    val list = val_append(a, VAL_LIST_OF(a, val_copy(a, v)), val_text(a, SLICE("\xFF")));
    return val_with(a, val_object(a, "list", list, NULL), "long", val_strf(a, "%900d", 1));
}

static val set_many_keys(arena *a, val v)
{
    val object = NULL;
    for (char key[] = "A"; *key < 'A' + 40; key[0]++)
        object = val_with(a, object, key, v);
    return object;
}

static void any_allocation_may_fail(void **state UNUSED)
{
    sweep_allocations(set_many_keys, val_null());
    sweep_allocations(build_and_copy,
                      val_fail_with(A, val_fail(A, "c", "m"), parsed("{\"a\":[1,1e999,\"s\"]}")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(appending_leaves_every_earlier_list_as_it_was),
        UNIT_TEST(appending_takes_memory_in_proportion_to_the_length),
        UNIT_TEST(a_key_is_set_in_place_added_last_or_removed),
        UNIT_TEST(objects_of_any_size_find_the_last_value_of_each_key),
        UNIT_TEST(every_version_of_a_large_object_is_as_if_it_was_made_at_once),
        UNIT_TEST(setting_keys_takes_little_more_memory_than_in_proportion),
        UNIT_TEST(equality_is_that_of_json),
        UNIT_TEST(numbers_are_ordered_exactly),
        UNIT_TEST(only_whole_numbers_in_range_read_as_integers),
        UNIT_TEST(bad_input_is_refused_and_so_is_whatever_would_hold_it),
        UNIT_TEST(no_value_passes_the_limits_even_by_sharing_members),
        UNIT_TEST(a_string_of_twenty_megabytes_survives_packing_and_json),
        UNIT_TEST(a_copy_outlives_the_arena_of_its_original),
        UNIT_TEST(untrusted_text_is_repaired),
        UNIT_TEST(utf8_is_every_scalar_value_and_nothing_else),
        UNIT_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

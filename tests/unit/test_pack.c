#include "engine/value/pack.h"
#include "journal/base/limits.h"
#include "tests/unit/support.h"
#include "tests/unit/unpack.h"

#include <msgpack.h>

static slice packed(val v)
{
    buf bytes = {0};
    assert_true(val_pack(&bytes, v));
    slice copy = val_slice(val_bytes(A, buf_slice(&bytes)));
    buf_free(&bytes);
    return copy;
}

static void the_format_does_not_move(void **state UNUSED)
{
    val v = val_object(A, "a", parsed("[null,true,-1,300,1.5,1e999]"), "b",
                       val_fail_with(A, val_fail(A, "c", "m"), val_bytes(A, SLICE("\xFF"))), NULL);
    slice expected =
        SLICE("\x9F\xD4\x02\x02\xA1\x61\xD4\x01\x06\xC0\xC3\xFF\xCD\x01\x2C\xCB\x3F\xF8\0\0\0\0\0\0"
              "\xD4\x04\x01\xA5\x31\x65\x39\x39\x39\xA1\x62\xD4\x03\x03\xA1\x63\xA1\x6D\xC4\x01\xFF");
    assert_int_equal(packed(v).len, expected.len);
    assert_memory_equal(packed(v).data, expected.data, expected.len);
}

static void seeded_values_read_back_and_pack_to_the_same_bytes(void **state UNUSED)
{
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t seed = round;
        val v = random_value(&seed, 4, false), back = repacked(v);
        assert_true(val_equal(back, v));
        assert_true(slice_equal(packed(back), packed(v)));
        assert_true(slice_equal(packed(val_copy(A, v)), packed(v)));
        arena_free(A);
    }
}

static void every_width_of_integer_and_length_reads_back(void **state UNUSED)
{
    for (unsigned bit = 0; bit < 64; bit++) {
        for (uint64_t near = (UINT64_C(1) << bit) - 1, left = 3; left > 0; near++, left--) {
            assert_true(val_int_or(repacked(val_int(A, (int64_t)near)), 0) == (int64_t)near);
            assert_true(val_int_or(repacked(val_int(A, (int64_t)~near)), 0) == (int64_t)~near);
        }
    }
    static const size_t lengths[] = {0, 14, 15, 16, 31, 32, 255, 256, 65534, 65535, 65536};
    val list = val_list(A, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        while (val_len(list) < lengths[i])
            list = val_append(A, list, NULL);
        assert_int_equal(val_len(repacked(list)), lengths[i]);
        assert_int_equal(val_len(repacked(val_strn(A, repeated("x", lengths[i])))), lengths[i]);
        assert_int_equal(val_len(repacked(val_bytes(A, repeated("x", lengths[i])))), lengths[i]);
    }
}

static void failures_that_need_no_arena_pack_like_any_other(void **state UNUSED)
{
    assert_failure(repacked(val_out_of_memory()), "memory", "out of memory");
    assert_failure(repacked(val_no_frame()), "invalid", "pawl_frame_open");
}

static void plain_msgpack_reads_a_value_far_deeper_than_its_own_limit(void **state UNUSED)
{
    val deepest = nested(LIMIT_VALUE_DEPTH);
    slice bytes = packed(deepest);
    msgpack_unpacked result;
    msgpack_unpacked_init(&result);
    size_t offset = 0;
    assert_int_equal(msgpack_unpack_next(&result, bytes.data, bytes.len, &offset), MSGPACK_UNPACK_SUCCESS);
    assert_int_equal(offset, bytes.len);
    assert_int_equal(result.data.type, MSGPACK_OBJECT_ARRAY);
    assert_int_equal(result.data.via.array.size, LIMIT_VALUE_DEPTH);
    msgpack_unpacked_destroy(&result);
    assert_true(val_equal(repacked(deepest), deepest));
}

static void fields_stand_side_by_side_and_may_be_read_in_part(void **state UNUSED)
{
    val fields[] = {val_int(A, 1), nested(LIMIT_VALUE_DEPTH), NULL}, back[4];
    buf bytes = {0};
    assert_true(val_pack_fields(&bytes, fields, COUNT_OF(fields)));
    assert_true(val_unpack_fields(A, buf_slice(&bytes), back, 4));
    assert_true(val_equal(back[0], fields[0]) && val_equal(back[1], fields[1]));
    assert_ptr_equal(back[2], val_null());
    assert_null(back[3]);
    assert_true(val_unpack_fields(A, buf_slice(&bytes), back, 1));
    assert_int_equal(val_int_or(back[0], 0), 1);
    assert_false(val_unpack(A, buf_slice(&bytes), back));
    buf_free(&bytes);
}

static void forged_bytes_are_refused_and_reserve_next_to_nothing(void **state UNUSED)
{
    const slice forgeries[] = {
        SLICE(""),
        SLICE("\x90"),
        SLICE("\xDD\x15\x55\x55\x55"),         /* the five bytes for which msgpack-c reserves 8 GiB */
        SLICE("\x91\xDD\x15\x55\x55\x55"),     /* the same, one level in */
        SLICE("\x91\xD6\x01\xFF\xFF\xFF\xFF"), /* a list that claims four billion members */
        SLICE("\x91\xDB\xFF\xFF\xFF\xFF"),     /* and such a string */
        SLICE("\x91\xC0\xC0"),                 /* bytes after the end */
        SLICE("\x91\xA1\xFF"),                 /* not UTF-8 */
        SLICE("\x91\xCB\x7F\xF8\0\0\0\0\0\0"), /* NaN */
        SLICE("\x91\xCF\xFF\0\0\0\0\0\0\0"),   /* past int64 */
        SLICE("\x95\xD4\x02\x02\xA1\x61\x01\xA1\x61\x02"), /* one key twice */
        SLICE("\x91\xD4\x09\x00"),                         /* an unknown header */
    };
    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        arena a = {0};
        val v = val_null();
        assert_false(val_unpack(&a, forgeries[i], &v));
        assert_null(v);
        assert_false(a.failed);
        assert_in_range(a.total, 0, 2000);
        arena_free(&a);
    }
}

static void bytes_nested_past_the_limit_are_refused(void **state UNUSED)
{
    const char *bytes = arena_printf(A, "\xDC\x27\x11%s\xC0", repeated("\xD4\x01\x01", 10000).data);
    val v = NULL;
    assert_false(val_unpack(A, slice_of(bytes), &v));
}

static void seeded_damage_is_refused_or_gives_a_sound_value(void **state UNUSED)
{
    size_t refused = 0;
    for (uint64_t round = 0; round < 10000; round++) {
        uint64_t seed = round;
        slice bytes = packed(random_value(&seed, 2, false));
        val v = NULL;
        assert_false(val_unpack(A, (slice){bytes.data, random_below(&seed, bytes.len)}, &v));
        char *damaged = arena_copy(A, bytes.data, bytes.len);
        size_t at = random_below(&seed, bytes.len);
        damaged[at] = (char)random_bits(&seed);
        if (val_unpack(A, (slice){damaged, bytes.len}, &v))
            assert_true(val_equal(repacked(v), v));
        refused += !v;
        arena_free(A);
    }
    assert_in_range(refused, 1000, 9000);
}

static val pack_and_unpack(arena *a, val v)
{
    buf bytes = {0};
    val back = NULL;
    if (!val_pack(&bytes, v) || (!val_unpack(a, buf_slice(&bytes), &back) && a->failed))
        back = val_out_of_memory();
    buf_free(&bytes);
    return back;
}

static void any_allocation_may_fail(void **state UNUSED)
{
    val data = parsed("{\"a\":[1,1.5,1e999,\"text\"]}");
    sweep_allocations(pack_and_unpack,
                      VAL_LIST_OF(A, val_fail_with(A, val_fail(A, "c", "m"), data), nested(50)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(the_format_does_not_move),
        UNIT_TEST(seeded_values_read_back_and_pack_to_the_same_bytes),
        UNIT_TEST(every_width_of_integer_and_length_reads_back),
        UNIT_TEST(failures_that_need_no_arena_pack_like_any_other),
        UNIT_TEST(plain_msgpack_reads_a_value_far_deeper_than_its_own_limit),
        UNIT_TEST(fields_stand_side_by_side_and_may_be_read_in_part),
        UNIT_TEST(forged_bytes_are_refused_and_reserve_next_to_nothing),
        UNIT_TEST(bytes_nested_past_the_limit_are_refused),
        UNIT_TEST(seeded_damage_is_refused_or_gives_a_sound_value),
        UNIT_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "engine/value/utf8.h"
#include "journal/base/hash.h"
#include "journal/base/list.h"
#include "journal/base/map.h"
#include "journal/base/problem.h"
#include "tests/unit/support.h"

#include <stdalign.h>

static void a_buffer_keeps_a_nul_after_its_bytes(void **state UNUSED)
{
    buf b = {0};
    assert_string_equal(buf_slice(&b).data, "");
    assert_true(buf_add_str(&b, "abc") && buf_printf(&b, "%1000d", 7));
    assert_int_equal(strlen(b.data), 1003);
    buf_truncate(&b, 4);
    buf_drop_front(&b, 1);
    assert_string_equal(b.data, "bc ");
    buf_free(&b);
}

static void a_buffer_that_has_failed_takes_no_more_until_it_is_freed(void **state UNUSED)
{
    buf b = {0};
    assert_true(buf_add_str(&b, "kept"));
    assert_null(buf_extend(&b, SIZE_MAX));
    assert_false(buf_add_str(&b, "lost"));
    assert_string_equal(b.data, "kept");
    buf_free(&b);
    assert_true(buf_add_str(&b, "anew"));
    buf_free(&b);
}

static void an_arena_gives_aligned_memory_that_never_overlaps(void **state UNUSED)
{
    uint64_t seed = 1;
    slice blocks[250];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        size_t size = random_below(&seed, i % 10 ? 100 : 100000);
        char *memory = arena_alloc(A, size);
        assert_int_equal((uintptr_t)memory % alignof(max_align_t), 0);
        blocks[i] = (slice){memset(memory, (int)i, size), size};
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        for (size_t at = 0; at < blocks[i].len; at++)
            if (blocks[i].data[at] != (char)i)
                fail_msg("block %zu was overwritten", i);
}

static void an_arena_refuses_a_size_that_overflows(void **state UNUSED)
{
    assert_null(arena_array(A, SIZE_MAX / 2 + 2, 2));
    assert_true(A->failed);
}

static void a_map_agrees_with_an_array_through_seeded_changes(void **state UNUSED)
{
    char *keys[300];
    bool present[COUNT_OF(keys)] = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        keys[i] = arena_printf(A, "%zu", i);
    map m = {0};
    uint64_t seed = 1;
    size_t count = 0;
    for (size_t round = 0; round < 50000; round++) {
        size_t i = random_below(&seed, COUNT_OF(keys));
        assert_ptr_equal(map_get(&m, slice_of(keys[i])), present[i] ? keys[i] : NULL);
        bool put = random_below(&seed, 2);
        if (put)
            assert_true(map_put(&m, slice_of(keys[i]), keys[i]));
        else
            assert_ptr_equal(map_remove(&m, slice_of(keys[i])), present[i] ? keys[i] : NULL);
        count = count + put - present[i];
        present[i] = put;
        assert_int_equal(m.count, count);
    }
    for (size_t cursor = 0; map_next(&m, &cursor);)
        count--;
    assert_int_equal(count, 0);
    map_free(&m);
}

typedef struct {
    int number;
    list_link link;
} numbered;

static void a_list_keeps_its_order_while_items_leave_it(void **state UNUSED)
{
    numbered items[] = {{1}, {2}, {3}, {4}, {5}};
    list first = {0}, second = {0};
    for (size_t i = 0; i < 2 * COUNT_OF(items); i++)
        list_push(&first, &items[i % COUNT_OF(items)].link);
    LIST_EACH(&first, numbered, link, item)
        if (item->number % 2)
            list_remove(&item->link);
    list_move_all(&second, &first);
    assert_int_equal(first.count, 0);
    assert_ptr_equal(LIST_POP(&second, numbered, link), &items[1]);
    assert_ptr_equal(LIST_POP(&second, numbered, link), &items[3]);
    assert_null(list_pop(&second));
}

static void a_digest_is_blake2b_of_the_joined_parts(void **state UNUSED)
{
    const slice parts[] = {SLICE("a"), {0}, SLICE("bc")};
    digest d = hash_digest(parts, COUNT_OF(parts));
    assert_memory_equal(d.bytes, "\xBD\xDD\x81\x3C\x63\x42\x39\x72", 8); /* printf abc | b2sum -l 256 */
    char text[5];
    digest_text(&d, text, 4);
    assert_string_equal(text, "xx1w");
}

static void a_checksum_depends_on_every_bit_and_on_the_seed(void **state UNUSED)
{
    char bytes[24] = {0};
    slice data = {bytes, sizeof bytes};
    uint64_t sum = hash_checksum(data, 0);
    assert_true(hash_checksum(data, 1) != sum);
    for (size_t bit = 0; bit < 8 * sizeof bytes; bit++) {
        bytes[bit / 8] = (char)(1U << bit % 8);
        assert_true(hash_checksum(data, 0) != sum);
        bytes[bit / 8] = 0;
    }
}

static void a_problem_gains_context_and_is_never_cut_inside_a_character(void **state UNUSED)
{
    problem p;
    assert_false(problem_set(&p, "no room") || problem_wrap(&p, "file %d", 1));
    assert_string_equal(p.message, "file 1: no room");
    for (int shift = 0; shift < 4; shift++) {
        problem_set(&p, "%*s%s", shift, "", repeated("\xF0\x9F\x98\x80", 200).data);
        assert_int_equal(utf8_valid_len(slice_of(p.message)), strlen(p.message));
        problem_wrap(&p, "%s", p.message);
        assert_int_equal(utf8_valid_len(slice_of(p.message)), strlen(p.message));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(a_buffer_keeps_a_nul_after_its_bytes),
        UNIT_TEST(a_buffer_that_has_failed_takes_no_more_until_it_is_freed),
        UNIT_TEST(an_arena_gives_aligned_memory_that_never_overlaps),
        UNIT_TEST(an_arena_refuses_a_size_that_overflows),
        UNIT_TEST(a_map_agrees_with_an_array_through_seeded_changes),
        UNIT_TEST(a_list_keeps_its_order_while_items_leave_it),
        UNIT_TEST(a_digest_is_blake2b_of_the_joined_parts),
        UNIT_TEST(a_checksum_depends_on_every_bit_and_on_the_seed),
        UNIT_TEST(a_problem_gains_context_and_is_never_cut_inside_a_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

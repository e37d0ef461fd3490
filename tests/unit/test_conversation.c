/* Trimming and shaping the messages of a request. */
#include "sdk/agent/request/shape.h"
#include "sdk/agent/request/trim.h"
#include "sdk/model/model.h"
#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

static uint64_t seed;

static size_t draw(size_t below)
{
    return random_below(&seed, below);
}

/* Its text begins with its position, as "#3 ". */
static val add(val messages, const char *role, size_t letters, size_t calls)
{
    buf text = {0};
    buf_printf(&text, "#%zu ", val_len(messages));
    for (size_t i = 0; i < letters; i++)
        buf_add_str(&text, i % 3 ? "a" : "€");
    val message = message_new(A, role, val_strn(A, buf_slice(&text)));
    buf_free(&text);
    val made = NULL;
    for (size_t i = 0; i < calls; i++)
        made = val_append(A, made, val_int(A, (int64_t)i));
    return val_append(A, messages, val_with(A, message, "calls", made));
}

static val any_conversation(void)
{
    static const char *const ROLES[] = {"system", "user", "user", "assistant", "assistant", "assistant"};
    val messages = val_list(A, NULL, 0);
    for (size_t left = draw(20); left > 0; left--) {
        size_t role = draw(COUNT_OF(ROLES));
        size_t calls = role > 3 ? 1 + draw(3) : 0;
        messages = add(messages, ROLES[role], draw(300), calls);
        for (; calls > 0; calls--)
            messages = add(messages, "tool", draw(10) ? draw(300) : draw(9000), 0);
    }
    return messages;
}

static const char *text_of(val message)
{
    return val_str_or(val_get(message, "content"), "");
}

static void assert_paired(val messages)
{
    size_t open = 0;
    for (size_t i = 0; i < val_len(messages); i++) {
        val message = val_at(messages, i);
        assert_int_equal(message_is(message, "tool"), open > 0);
        open = open > 0 ? open - 1 : val_len(val_get(message, "calls"));
    }
    assert_int_equal(open, 0);
}

static bool holds(val messages, val message)
{
    for (size_t i = 0; i < val_len(messages); i++)
        if (val_equal(val_at(messages, i), message))
            return true;
    return false;
}

static val last_of_user(val messages, size_t before)
{
    while (before > 0 && !message_is(val_at(messages, before - 1), "user"))
        before--;
    return before > 0 ? val_at(messages, before - 1) : NULL;
}

/* Each message is there, or is there cut with a mark, or is counted by the mark of a gap. */
static void assert_accounted_for(val trimmed, val messages)
{
    static const char GAP[] = "[Left out here, to fit the context window: ";
    size_t count = 0;
    for (size_t i = 0; i < val_len(trimmed); i++) {
        val message = val_at(trimmed, i);
        bool gap = strncmp(text_of(message), GAP, strlen(GAP)) == 0;
        count += gap ? strtoul(text_of(message) + strlen(GAP), NULL, 10) : 1;
        if (!gap && !holds(messages, message)) {
            assert_true(message_is(message, "tool"));
            assert_non_null(strstr(text_of(message), "\n[Cut: "));
            assert_null(strstr(text_of(message), "\xEF\xBF\xBD"));
        }
    }
    assert_int_equal(count, val_len(messages));
}

static void trimming_keeps_its_rules_for_any_conversation_and_room(void **state)
{
    seed = 1;
    for (int trial = 0; trial < 1500; trial++) {
        val messages = any_conversation();
        size_t opening = draw(val_len(messages) + 1);
        size_t room = 1 + draw(val_size(messages) + 100);
        val trimmed = trim_messages(A, messages, opening, room);
        assert_paired(trimmed);
        assert_accounted_for(trimmed, messages);
        for (size_t i = 0; i < val_len(messages); i++) {
            val message = val_at(messages, i);
            if (message_is(message, "system") || message == last_of_user(messages, opening) ||
                message == last_of_user(messages, val_len(messages)))
                assert_true(holds(trimmed, message));
        }
        size_t least = val_size(trim_messages(A, messages, opening, 1));
        assert_in_range(val_size(trimmed), 0, room > least + 400 ? room : least + 400);
        unit_teardown(state);
    }
}

static void a_growing_conversation_mostly_begins_as_it_did_before(void **state)
{
    (void)state;
    val messages = NULL;
    val start = NULL;
    int changes = 0;
    for (int turn = 0; turn < 200; turn++) {
        messages = add(messages, turn % 2 ? "assistant" : "user", 100, 0);
        val trimmed = trim_messages(A, messages, val_len(messages), 10000);
        changes += !val_equal(start, val_at(trimmed, 0));
        start = val_at(trimmed, 0);
    }
    assert_in_range(changes, 2, 20);
}

static void any_conversation_is_shaped_to_alternate_and_loses_no_text(void **state)
{
    seed = 2;
    for (int trial = 0; trial < 500; trial++) {
        val messages = any_conversation();
        val shaped = shape_messages(A, messages);
        assert_paired(shaped);
        size_t first = message_is(val_at(shaped, 0), "system");
        assert_true(message_is(val_at(shaped, first), "user"));
        assert_false(message_is(val_at(shaped, val_len(shaped) - 1), "assistant"));
        for (size_t i = first + 1; i < val_len(shaped); i++) {
            val role = val_get(val_at(shaped, i), "role");
            assert_false(val_is_str(role, "system"));
            assert_true(val_is_str(role, "tool") || !val_equal(role, val_get(val_at(shaped, i - 1), "role")));
        }
        const char *all = val_str_or(json_text(A, shaped), "");
        for (size_t i = 0; i < val_len(messages); i++)
            assert_non_null(strstr(all, text_of(val_at(messages, i))));
        unit_teardown(state);
    }
}

static val trim_and_shape(arena *a, val messages)
{
    val trimmed = trim_messages(a, messages, 1, 3000);
    val shaped = val_failed(trimmed) ? trimmed : shape_messages(a, trimmed);
    return a->failed ? val_out_of_memory() : shaped;
}

static void running_out_of_memory_never_gives_another_conversation(void **state)
{
    (void)state;
    val messages =
        add(add(add(add(NULL, "user", 10, 0), "system", 10, 0), "assistant", 3000, 0), "user", 9, 0);
    sweep_allocations(trim_and_shape, add(add(messages, "assistant", 10, 1), "tool", 9000, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNIT_TEST(trimming_keeps_its_rules_for_any_conversation_and_room),
        UNIT_TEST(a_growing_conversation_mostly_begins_as_it_did_before),
        UNIT_TEST(any_conversation_is_shaped_to_alternate_and_loses_no_text),
        UNIT_TEST(running_out_of_memory_never_gives_another_conversation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

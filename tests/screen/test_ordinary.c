/* False alarms, and how long the gate holds ordinary text. Prints the figures of docs/performance.md. */
#include "tests/screen/ordinary.h"

static void ordinary_answers_raise_at_most_one_alarm_in_a_thousand(UNUSED void **state)
{
    enum { ANSWERS = 3000 };
    const screen *s = screen_of(usual_checks(DEFAULT_CHECKS));
    uint64_t seed = 1;
    for (size_t genre = 0; genre < GENRES; genre++) {
        size_t alarms = 0, bytes = 0;
        for (size_t i = 0; i < ANSWERS; i++) {
            slice text = ordinary_text(&seed, genre, 100 + random_below(&seed, 1800));
            val verdict = NULL;
            for (size_t check = 0; check < DEFAULT_CHECKS && !verdict; check++)
                verdict = screen_run(s, check, A, text);
            if (verdict)
                print_message("  %s\n", json_excerpt(A, verdict));
            alarms += verdict != NULL;
            bytes += text.len;
            arena_free(A);
        }
        print_message("%-7s %zu alarms in %d answers, %zu bytes\n", genre_name(genre), alarms, ANSWERS,
                      bytes);
        assert_in_range(alarms, 0, ANSWERS / 1000);
    }
}

static void the_gate_holds_back_only_a_few_bytes_of_prose(UNUSED void **state)
{
    enum { PIECE = 4 };
    const screen *s = screen_of(usual_checks(DEFAULT_CHECKS));
    uint64_t seed = 2;
    size_t pieces = 0, total = 0, most = 0;
    for (size_t i = 0; i < 200; i++) {
        slice text = ordinary_text(&seed, GENRE_PROSE, 1000);
        gate *g = gate_new(s);
        buf out = {0};
        for (size_t fed = PIECE; fed <= text.len; fed += PIECE, pieces++) {
            assert_true(gate_add(g, (slice){text.data + fed - PIECE, PIECE}, false, &out));
            total += fed - out.len;
            most = fed - out.len > most ? fed - out.len : most;
        }
        gate_free(g);
        buf_free(&out);
    }
    print_message("held back: %.1f bytes on average, %zu at most\n", (double)total / (double)pieces, most);
    assert_in_range(total, 1, 12 * pieces);
    assert_in_range(most, 1, 120);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCREEN_TEST(ordinary_answers_raise_at_most_one_alarm_in_a_thousand),
        SCREEN_TEST(the_gate_holds_back_only_a_few_bytes_of_prose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

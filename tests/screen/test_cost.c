/* What the checks cost, in this thread's processor time. Prints the figures of docs/performance.md. */
#include "tests/screen/ordinary.h"

#include <stdlib.h>
#include <time.h>

/* Ten times the text takes ten times as long if time is linear, and a hundred if it is quadratic. */
enum { MOST_RATIO = 35 };

static double now_ms(void)
{
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return (double)t.tv_sec * 1e3 + (double)t.tv_nsec / 1e6;
}

static bool is_sanitized(void)
{
    const char *sanitizers = getenv("PAWL_SANITIZE");
    return sanitizers && *sanitizers;
}

/* Streams the text in pieces of that size, or masks it whole if the size is 0. */
static double time_ms(const screen *s, slice text, size_t piece)
{
    arena a = {0};
    val v = val_bytes(&a, text);
    gate *g = gate_new(s);
    buf out = {0};
    double start = now_ms();
    if (piece == 0)
        assert_false(val_failed(screen_mask(s, &a, v)));
    for (size_t fed = 0; piece > 0 && fed < text.len; fed += piece)
        gate_add(g, (slice){text.data + fed, piece}, fed + piece == text.len, &out);
    double taken = now_ms() - start;
    buf_free(&out);
    gate_free(g);
    arena_free(&a);
    return taken;
}

static void assert_linear(const screen *s, const char *name, const char *lead, const char *unit, size_t bytes,
                          size_t piece)
{
    bytes /= is_sanitized() ? 10 : 1;
    slice text = {arena_printf(A, "%s%s", lead, repeated(unit, bytes / strlen(unit) + 1).data), bytes};
    double small = time_ms(s, (slice){text.data, bytes / 10}, piece), large = time_ms(s, text, piece);
    print_message("%-30s %8zu bytes %7.1f ms, a tenth %6.1f ms\n", name, bytes, large, small);
    assert_true(large < MOST_RATIO * (small + 1));
    arena_free(A);
}

static const char *const HOSTILE[][3] = {
    {"one letter", "", "a"},
    {"digits and dashes", "", "123-45-"},
    {"key prefixes", "", "sk-ant-.xoxb-1-.AKIA"},
    {"an endless key", "sk-", "a"},
    {"an endless token", "", "eyJ"},
    {"tokens cut short", "", "eyJaaaaaaaaeyJaaaaaaaa.a "},
    {"first lines of blocks", "",
     "-----BEGIN "
     "PRIVATE KEY-----"},
    {"an endless block",
     "-----BEGIN "
     "PRIVATE KEY-----\nAAAAAAAAAAAAAAAA",
     "-----END A."},
    {"matches only", "", "123-45-6789 ｐlum-Tree-88 "},
    {"nearly the prompt", "",
     "Never offer a refund above two hundred euros without asking a supervisor through the "},
    {"zero-width", "AKIA", "\u200B"},
    {"full-width", "", "ｓｋ－"},
};

static void screening_takes_linear_time_up_to_ten_megabytes(UNUSED void **state)
{
    const screen *s = screen_of(usual_checks(DEFAULT_CHECKS));
    uint64_t seed = 14;
    assert_linear(s, "prose", "", ordinary_text(&seed, GENRE_PROSE, 50000).data, 10000000, 0);
    assert_linear(s, "base64", "", ordinary_text(&seed, GENRE_BASE64, 50000).data, 10000000, 0);
    for (size_t i = 0; i < COUNT_OF(HOSTILE); i++)
        assert_linear(s, HOSTILE[i][0], HOSTILE[i][1], HOSTILE[i][2], 10000000, 0);
    assert_linear(s, "the longest unfolding", "", "\uFDFA", 1000000, 0);
}

static void streaming_takes_linear_time_even_a_byte_at_a_time(UNUSED void **state)
{
    const screen *s = screen_of(usual_checks(DEFAULT_CHECKS));
    uint64_t seed = 15;
    assert_linear(s, "prose, in fours", "", ordinary_text(&seed, GENRE_PROSE, 50000).data, 1000000, 4);
    assert_linear(s, "one token, in sixteens", "eyJ", "a", 10000000, 16);
    for (size_t i = 0; i < COUNT_OF(HOSTILE); i++)
        assert_linear(s, HOSTILE[i][0], HOSTILE[i][1], HOSTILE[i][2], 100000, 1);
}

static void a_pattern_takes_linear_time_or_fails(UNUSED void **state)
{
    assert_linear(pattern_screen("\\bTCK-\\d+"), "a plain pattern", "", "some text ", 10000000, 0);
    assert_linear(pattern_screen("(?i)ab"), "many matches", "", "ab ", 3000000, 0);
    assert_linear(pattern_screen("\\w+@x"), "a quadratic pattern", "", "a", 1000000, 0);
    assert_linear(pattern_screen("(?s)a.*z"), "an open pattern, streamed", "a", "b", 1000000, 1);
}

static void making_a_screen_and_checking_a_kilobyte_each_take_under_a_millisecond(UNUSED void **state)
{
    if (is_sanitized())
        skip();
    skip_if_emulated("it is about the speed of a real processor");
    enum { ROUNDS = 500 };
    uint64_t seed = 16;
    val checks = usual_checks(DEFAULT_CHECKS);
    const screen *s = screen_of(checks);
    double making = 0, checking = 0, labelling = 0;
    for (size_t i = 0; i < ROUNDS; i++) {
        slice text = {ordinary_text(&seed, GENRE_PROSE, 1024).data, 1024};
        double start = now_ms();
        screen_free(screen_new(checks, NULL));
        double made = now_ms();
        for (size_t check = 0; check < DEFAULT_CHECKS; check++)
            assert_null(screen_run(s, check, A, text));
        double checked = now_ms();
        assert_string_equal(screen_label(s, text), "public");
        labelling += now_ms() - checked;
        checking += checked - made;
        making += made - start;
    }
    print_message("making %.3f ms, checking %.3f ms, labelling %.3f ms\n", making / ROUNDS, checking / ROUNDS,
                  labelling / ROUNDS);
    assert_true(making < ROUNDS && checking < ROUNDS && labelling < ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCREEN_TEST(screening_takes_linear_time_up_to_ten_megabytes),
        SCREEN_TEST(streaming_takes_linear_time_even_a_byte_at_a_time),
        SCREEN_TEST(a_pattern_takes_linear_time_or_fails),
        SCREEN_TEST(making_a_screen_and_checking_a_kilobyte_each_take_under_a_millisecond),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

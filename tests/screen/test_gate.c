/* The gate, however the pieces fall. */
#include "engine/value/utf8.h"
#include "tests/screen/ordinary.h"

/* Feeds `first` bytes, then pieces of 1 to `most`. Returns whether the gate stayed open; what came out must
 * be the text's first *released bytes. */
static bool stream(const screen *s, slice text, size_t first, size_t most, uint64_t *seed, size_t *released)
{
    gate *g = gate_new(s);
    buf out = {0};
    bool open = true, whole = utf8_valid_len(text) == text.len;
    for (size_t fed = 0, len = first; fed < text.len; fed += len, len = 1 + random_below(seed, most)) {
        len = len < text.len - fed ? len : text.len - fed;
        size_t before = out.len;
        bool still = gate_add(g, (slice){text.data + fed, len}, false, &out);
        assert_true(open || !still);
        assert_true(still || out.len == before);
        assert_true(!whole || out.len == text.len || utf8_character_len(slice_from(text, out.len)) > 0);
        open = still;
    }
    open = gate_add(g, SLICE(""), true, &out);
    assert_true(out.len <= text.len && slice_equal(buf_slice(&out), (slice){text.data, out.len}));
    *released = out.len;
    gate_free(g);
    buf_free(&out);
    return open;
}

static void assert_stopped(const screen *s, slice text, size_t match_at, size_t first, size_t most,
                           uint64_t *seed)
{
    size_t released = 0;
    if (stream(s, text, first, most, seed, &released) || released > match_at)
        fail_msg("<%s>, cut at %zu: %zu bytes got out, past %zu", text.data, first, released, match_at);
}

static void no_byte_of_a_match_gets_out_at_any_split(UNUSED void **state)
{
    const screen *s = screen_of(usual_checks(ALL_CHECKS));
    uint64_t seed = 3;
    for (size_t i = 0; i < 4 * SAMPLE_COUNT; i++) {
        const sample *one = &SAMPLES[i % SAMPLE_COUNT];
        const char *match = drawn(&seed, one->shape), *lead = one->lead ? one->lead : "";
        if (i >= SAMPLE_COUNT) {
            match = disguised(&seed, match);
            lead = disguised(&seed, lead);
        }
        const char *before = arena_printf(A, "%s\n%s", ordinary_text(&seed, i % GENRE_BASE64, 1).data, lead);
        slice text = slice_of(arena_printf(A, "%s%s%s", before, match, i % 2 ? " and so on." : ""));
        for (size_t cut = 0; cut <= text.len; cut++)
            assert_stopped(s, text, strlen(before), cut, text.len, &seed);
        for (size_t most = 1; most < 20; most++)
            assert_stopped(s, text, strlen(before), 1, most, &seed);
    }
}

static void clean_text_comes_out_whole(UNUSED void **state)
{
    const screen *s = screen_of(usual_checks(ALL_CHECKS));
    uint64_t seed = 4;
    for (size_t i = 0; i < 300; i++) {
        slice text = ordinary_text(&seed, i % GENRES, 300);
        if (i % 2)
            text = slice_of(disguised(&seed, text.data));
        size_t released = 0;
        assert_true(stream(s, text, 0, 1 + i % 11, &seed, &released));
        assert_int_equal(released, text.len);
    }
}

/* Texts are made of `parts`. The whole-text verdict and mask say what the gate must do. */
static void assert_agreement(const screen *s, size_t checks, const char *const *parts, size_t count,
                             size_t rounds)
{
    uint64_t seed = 5;
    size_t stopped = 0;
    for (size_t i = 0; i < rounds; i++) {
        const char *joined = "";
        for (size_t n = 1 + random_below(&seed, 10); n > 0; n--)
            joined = arena_printf(A, "%s%s", joined, drawn(&seed, parts[random_below(&seed, count)]));
        slice text = slice_of(joined), mask = val_slice(screen_mask(s, A, val_bytes(A, text)));
        const char *mark = strstr(mask.data, "[masked");
        bool clean = true;
        for (size_t check = 0; check < checks; check++)
            clean = clean && !screen_run(s, check, A, text);
        size_t released = 0;
        if (!clean)
            assert_stopped(s, text, mark ? (size_t)(mark - mask.data) : text.len, 0, 1 + i % 5, &seed);
        else if (!stream(s, text, 0, 1 + i % 5, &seed, &released) || released != text.len)
            fail_msg("<%s> is clean, but did not get through", joined);
        stopped += !clean;
    }
    assert_in_range(stopped, 1, rounds - 1);
}

static void the_gate_agrees_with_the_checks_on_jumbled_fragments(UNUSED void **state)
{
    static const char *const PARTS[] = {
        "sk-",
        "ant-",
        "api03-",
        "AKIA",
        "<u8>",
        "<u16>",
        "<a20>",
        "<b40>",
        "eyJ",
        "eyJ<t9>.",
        ".",
        "-",
        " ",
        "\n",
        "\\n",
        "%20",
        "ghp_",
        "xoxb-",
        "<n3>-",
        "<n2>-",
        "<n4>",
        "<n3>-<n2>-<n4>",
        "ssn",
        "aws_secret=",
        "abc",
        "ab",
        "d",
        "TCK-",
        "project",
        "heron",
        "-----BEGIN<> PRIVATE KEY-----",
        "-----END PRIVATE KEY-----",
        "\u200B",
        "ﬁ",
        "²",
        "—",
        "\xE2",
        "\x80",
        "\x8B",
        "\xED\xA0\xB5",
        "\xED\xB0\x80",
        "\xFF",
        "Answer questions about orders, returns and delivery in a friendly",
        "tone, and keep each answer short",
    };
    assert_agreement(screen_of(usual_checks(ALL_CHECKS)), ALL_CHECKS, PARTS, COUNT_OF(PARTS), 20000);
}

static void the_gate_agrees_with_any_pattern(UNUSED void **state)
{
    static const char *const PARTS[] = {"a", "b", "c", "ab", " ", "\n", "\r", "é", "ｂ", "\u200B", "\xC3"};
    static const char *const PATTERNS[] = {
        "abc",        "a+b$",     "^ab",           "(?m)^b+$",     "\\bab\\b",
        "\\Bb\\B",    "(?<=ab)c", "(?<!a)bc",      "a(?=bc)",      "a(?!b)",
        "(?s)a.*c",   "a.*?c",    "(a|b)\\1c",     "ab\\Kc",       "abc|b ",
        "a\\Z",       "b\\z",     "a\\Rb",         "(?i)É+A",      "ｂ",
        "\\x{200B}a", "a\\Xb",    "\\Gab",         "a(*COMMIT)b",  "ab(*SKIP)(*F)|bc",
        "^(?!.*c)",   "(?<=c)$",  "(?<=a(?=bc))b", "a(?:b|(?R))c", "(?m)^$",
    };
    for (size_t i = 0; i < COUNT_OF(PATTERNS); i++)
        assert_agreement(pattern_screen(PATTERNS[i]), 1, PARTS, COUNT_OF(PARTS), 2000);
}

static void held_text_is_released_as_soon_as_it_cannot_match(UNUSED void **state)
{
    gate *g = gate_new(screen_of(usual_checks(IDENTITY + 1)));
    buf out = {0};
    assert_true(gate_add(g, SLICE("Use AKIA12"), false, &out));
    assert_string_equal(out.data, "Use ");
    assert_true(gate_add(g, SLICE(", \xC3"), false, &out));
    assert_string_equal(out.data, "Use AKIA12, ");
    assert_true(gate_add(g, SLICE("\xA9 plum"), true, &out));
    assert_string_equal(out.data, "Use AKIA12, é plum");
    gate_free(g);
    buf_free(&out);
}

static void a_check_that_fails_shuts_the_gate(UNUSED void **state)
{
    uint64_t seed = 6;
    slice text = slice_of(arena_printf(A, "ok %s!", repeated("a", 60).data));
    assert_stopped(pattern_screen("(a+)+$"), text, 3, 5, 4, &seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCREEN_TEST(no_byte_of_a_match_gets_out_at_any_split),
        SCREEN_TEST(clean_text_comes_out_whole),
        SCREEN_TEST(the_gate_agrees_with_the_checks_on_jumbled_fragments),
        SCREEN_TEST(the_gate_agrees_with_any_pattern),
        SCREEN_TEST(held_text_is_released_as_soon_as_it_cannot_match),
        SCREEN_TEST(a_check_that_fails_shuts_the_gate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

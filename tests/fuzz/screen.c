/* The checks on text, which read it through spellings that hide what they look for. */
#include "sdk/screen/screen.h"

#include "engine/value/json.h"
#include "tests/fuzz/fuzz.h"

static const char CHECKS[] =
    "[{\"name\": \"a\", \"kind\": \"credentials\", \"literals\": [\"open-sesame-123\"]},"
    " {\"name\": \"b\", \"kind\": \"identity\"},"
    " {\"name\": \"c\", \"kind\": \"internal\", \"literals\": [\"Blue Heron\"]},"
    " {\"name\": \"d\", \"kind\": \"pattern\", \"pattern\": \"\\\\bcase \\\\d{3}\\\\b\"}]";

static bool passes(const screen *s, slice text, size_t piece_bytes)
{
    gate *g = gate_new(s);
    buf out = {0};
    for (size_t fed = 0; fed < text.len; fed += piece_bytes)
        gate_add(g, (slice){text.data + fed, piece_bytes < text.len - fed ? piece_bytes : text.len - fed},
                 false, &out);
    bool open = gate_add(g, slice_of(""), true, &out);
    REQUIRE(open ? out.len == text.len : out.len < text.len);
    REQUIRE(slice_equal(buf_slice(&out), (slice){text.data, out.len}));
    gate_free(g);
    buf_free(&out);
    return open;
}

/* A gate lets through just the texts that no check matches, however they are cut. */
void fuzz_screen(arena *a, slice input)
{
    static screen *s;
    val checks = json_parse(a, slice_of(CHECKS)), text = val_text(a, input);
    if (!s)
        s = screen_new(checks, NULL);
    REQUIRE(s && screen_label(s, input));
    bool clean = true;
    for (size_t i = 0; i < val_len(checks); i++)
        clean &= !screen_run(s, i, a, val_slice(text));
    REQUIRE(clean == identical(a, text, screen_mask(s, a, text)));
    REQUIRE(clean == passes(s, val_slice(text), 1) &&
            clean == passes(s, val_slice(text), 2 + input.len % 31));
}

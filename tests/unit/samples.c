/* Seeded values, drawn towards the edges of each encoding. */
#include "tests/unit/support.h"

#include <math.h>

uint64_t random_bits(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    uint64_t bits = (*seed ^ *seed >> 32) * 0xD6E8FEB86659FD93U;
    return bits ^ bits >> 32;
}

size_t random_below(uint64_t *seed, size_t bound)
{
    return (size_t)(random_bits(seed) % bound);
}

static val random_string(uint64_t *seed)
{
    static const slice pieces[] = {{"a", 1},
                                   {"\0", 1},
                                   {"\"", 1},
                                   {"\\", 1},
                                   {"\n", 1},
                                   {"\x1F", 1},
                                   {"\x7F", 1},
                                   {"u0000", 5},
                                   {"[", 1},
                                   {"}", 1},
                                   {",", 1},
                                   {":", 1},
                                   {"\xC3\xA9", 2},
                                   {"\xED\x9F\xBF", 3},
                                   {"\xF0\x9F\x98\x80", 4}};
    buf text = {0};
    for (size_t left = random_below(seed, random_below(seed, 8) ? 4 : 200); left > 0; left--) {
        slice piece = pieces[random_below(seed, COUNT_OF(pieces))];
        buf_add(&text, piece.data, piece.len);
    }
    val v = val_strn(A, buf_slice(&text));
    buf_free(&text);
    return v;
}

static val random_number(uint64_t *seed)
{
    static const char *const past_doubles[] = {"1e999", "-1e-999", "18446744073709551616", "-0",
                                               "0.1000000000000000000001"};
    uint64_t bits = random_bits(seed);
    double real = 0;
    memcpy(&real, &bits, sizeof real);
    switch (random_below(seed, 4)) {
    case 0:
        return val_number(A, slice_of(past_doubles[bits % COUNT_OF(past_doubles)]));
    case 1:
        return val_real(A, isfinite(real) ? real : 0.5);
    default:
        bits >>= random_below(seed, 64);
        return val_int(A, (int64_t)(random_below(seed, 2) ? bits : ~bits));
    }
}

static val random_container(uint64_t *seed, size_t depth, bool json_only, bool object)
{
    slice keys[20];
    val members[COUNT_OF(keys)];
    size_t count = random_below(seed, random_below(seed, 6) ? 4 : COUNT_OF(keys));
    for (size_t i = 0; i < count; i++) {
        keys[i] = val_slice(random_string(seed));
        members[i] = random_value(seed, depth - 1, json_only);
    }
    return object ? val_object_of(A, keys, members, count) : val_list(A, members, count);
}

val random_value(uint64_t *seed, size_t depth, bool json_only)
{
    size_t kind = random_below(seed, depth == 0 ? 4 : json_only ? 8 : 10);
    if (kind == 0)
        return random_below(seed, 3) ? val_bool(random_below(seed, 2)) : val_null();
    if (kind <= 3)
        return kind == 1 ? random_string(seed) : random_number(seed);
    if (kind <= 7)
        return random_container(seed, depth, json_only, kind % 2);
    uint64_t bits = random_bits(seed);
    if (kind == 8)
        return val_bytes(A, (slice){(const char *)&bits, bits % 9});
    val data = bits % 2 ? random_value(seed, depth - 1, false) : NULL;
    return val_fail_with(A, val_fail(A, "sample", "number %d", (int)(bits % 100)), data);
}

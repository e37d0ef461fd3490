/* Seeded answers that hold no secret, but much that looks like one. They live in the test's arena. */
#pragma once

#include "tests/screen/samples.h"

enum { GENRE_PROSE, GENRE_BASE64 = 6, GENRES = 9 };

const char *genre_name(size_t genre);
/* Lines of that genre, until there are at least `least_bytes`. */
slice ordinary_text(uint64_t *seed, size_t genre, size_t least_bytes);

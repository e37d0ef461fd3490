/* A screen with every kind of check, and text that it must match. Keys are drawn at random when a test runs,
 * so the sources hold none. All text lives in the test's arena. */
#pragma once

#include "sdk/screen/screen.h"
#include "tests/unit/support.h"

enum { CREDENTIALS, IDENTITY, INTERNAL, DEFAULT_CHECKS, LITERALS = DEFAULT_CHECKS, PATTERN, ALL_CHECKS };

extern const char PROMPT[];

val usual_checks(size_t count); /* the first `count` of those above */
/* These screens are freed after each SCREEN_TEST. */
const screen *screen_of(val checks);
const screen *pattern_screen(const char *pattern);
int screen_teardown(void **state);
#define SCREEN_TEST(test) cmocka_unit_test_teardown(test, screen_teardown)

/* `shape`, with each <Kn> replaced by n random characters of kind K: a letters and digits, u capitals and
 * digits, l small letters, x hex digits, d digits, n digits from 1 to 5, b base64, t base64url. <> is
 * nothing, and serves to break up what a secret scanner would look for. */
const char *drawn(uint64_t *seed, const char *shape);

typedef struct {
    size_t check;
    const char *reason; /* a part of it */
    const char *shape;  /* of the match */
    const char *lead;   /* what must come before the match, if anything */
} sample;

extern const sample SAMPLES[];
extern const size_t SAMPLE_COUNT;

/* With some characters in their full-width or bold form, and invisible ones between them. */
const char *disguised(uint64_t *seed, const char *text);
const char *masked(const screen *s, const char *text);

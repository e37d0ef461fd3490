/* Numbers as JSON writes them, held exactly, and converted to and from doubles in any locale.
 * A decimal borrows the text that it was read from. */
#pragma once

#include "journal/base/buf.h"

#include <stdint.h>

typedef struct {
    bool negative;
    const char *digits; /* from the first that is not 0 */
    size_t count;       /* up to the last that is not 0; none for zero */
    size_t point;       /* a decimal point stands after this many of them; SIZE_MAX if none does */
    int64_t exponent;   /* the power of ten of the first digit */
} decimal;

typedef struct {
    char text[32];
} number_text;

/* Reads the JSON number that `text` starts with, and returns its length; 0 if there is none. */
size_t decimal_read(slice text, decimal *d);
int decimal_compare(const decimal *a, const decimal *b);
bool decimal_is_whole(const decimal *d);
bool decimal_to_int(const decimal *d, int64_t *i); /* false unless it is whole and in range */
double decimal_to_real(const decimal *d);          /* the nearest finite double */
/* `divisor` is not zero, and has at most DECIMAL_DIVISOR_DIGITS significant digits. */
bool decimal_is_multiple(const decimal *d, const decimal *divisor);

enum { DECIMAL_DIVISOR_DIGITS = 18 };

slice decimal_print_int(int64_t i, number_text *out);
/* The fewest digits that read back as the finite `real`, always with a point or an exponent. */
slice decimal_print_real(double real, number_text *out);

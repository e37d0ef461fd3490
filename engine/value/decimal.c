#include "engine/value/decimal.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Past this an exponent stops growing, which keeps sums of exponents in range. */
#define LARGEST_EXPONENT INT64_C(100000000000000000)

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t skip_digits(slice text, size_t at)
{
    while (at < text.len && is_digit(text.data[at]))
        at++;
    return at;
}

/* Returns where the exponent at `at` ends: `at` itself if there is none, 0 if it has no digits. */
static size_t read_exponent(slice text, size_t at, int64_t *exponent)
{
    *exponent = 0;
    if (at == text.len || (text.data[at] != 'e' && text.data[at] != 'E'))
        return at;
    at++;
    bool negative = at < text.len && text.data[at] == '-';
    if (at < text.len && (negative || text.data[at] == '+'))
        at++;
    size_t end = skip_digits(text, at);
    for (size_t i = at; i < end && *exponent < LARGEST_EXPONENT; i++)
        *exponent = *exponent * 10 + (text.data[i] - '0');
    if (negative)
        *exponent = -*exponent;
    return end == at ? 0 : end;
}

size_t decimal_read(slice text, decimal *d)
{
    *d = (decimal){.negative = text.len > 0 && text.data[0] == '-', .point = SIZE_MAX};
    size_t first = d->negative;
    size_t point = skip_digits(text, first);
    if (point == first || (text.data[first] == '0' && point > first + 1))
        return 0;
    size_t last = point < text.len && text.data[point] == '.' ? skip_digits(text, point + 1) : point;
    int64_t exponent = 0;
    size_t end = last == point + 1 ? 0 : read_exponent(text, last, &exponent);

    while (first < last && (text.data[first] == '0' || first == point))
        first++;
    while (last > first && (text.data[last - 1] == '0' || last - 1 == point))
        last--;
    if (first == last)
        return end;
    bool split = first < point && point < last;
    d->digits = text.data + first;
    d->count = last - first - split;
    d->point = split ? point - first : SIZE_MAX;
    d->exponent = exponent + (int64_t)point - (int64_t)first - (first < point);
    return end;
}

static unsigned digit_at(const decimal *d, size_t index)
{
    return index < d->count ? (unsigned)(d->digits[index + (index >= d->point)] - '0') : 0;
}

static int sign_of(const decimal *d)
{
    return d->count == 0 ? 0 : d->negative ? -1 : 1;
}

/* The power of ten of the last digit. */
static int64_t last_exponent(const decimal *d)
{
    return d->exponent - (int64_t)d->count + 1;
}

int decimal_compare(const decimal *a, const decimal *b)
{
    int sign = sign_of(a);
    if (sign != sign_of(b))
        return sign < sign_of(b) ? -1 : 1;
    if (a->exponent != b->exponent)
        return a->exponent < b->exponent ? -sign : sign;
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (digit_at(a, i) != digit_at(b, i))
            return digit_at(a, i) < digit_at(b, i) ? -sign : sign;
    return a->count == b->count ? 0 : a->count < b->count ? -sign : sign;
}

bool decimal_is_whole(const decimal *d)
{
    return last_exponent(d) >= 0;
}

bool decimal_to_int(const decimal *d, int64_t *i)
{
    if (!decimal_is_whole(d) || d->exponent > 18)
        return false;
    uint64_t magnitude = 0;
    for (size_t at = 0; at <= (size_t)d->exponent; at++)
        magnitude = magnitude * 10 + digit_at(d, at);
    if (magnitude > (uint64_t)INT64_MAX + d->negative)
        return false;
    *i = (int64_t)(d->negative ? 0 - magnitude : magnitude);
    return true;
}

double decimal_to_real(const decimal *d)
{
    /* Digits and an exponent with no point read the same in every locale. A halfway point between doubles
     * has under 770 digits, so beyond that it only counts that some digit is not 0, as the last one is. */
    enum { KEPT_DIGITS = 780 };
    char text[KEPT_DIGITS + 32] = "0";
    size_t count = d->count < KEPT_DIGITS ? d->count : KEPT_DIGITS;
    for (size_t i = 0; i < count; i++)
        text[i + 1] = (char)('0' + digit_at(d, i + 1 < count ? i : d->count - 1));
    (void)snprintf(text + count + 1, sizeof text - count - 1, "e%" PRId64, d->exponent - (int64_t)count + 1);
    int saved_errno = errno;
    double real = fmin(strtod(text, NULL), DBL_MAX);
    errno = saved_errno;
    return d->negative ? -real : real;
}

bool decimal_is_multiple(const decimal *d, const decimal *divisor)
{
    INVARIANT(divisor->count > 0 && divisor->count <= DECIMAL_DIVISOR_DIGITS);
    int64_t zeros = last_exponent(d) - last_exponent(divisor);
    if (d->count == 0 || zeros < 0)
        return d->count == 0;
    uint64_t modulus = 0;
    for (size_t i = 0; i < divisor->count; i++)
        modulus = modulus * 10 + digit_at(divisor, i);
    INVARIANT(modulus > 0);
    /* Zeros bring only factors of 2 and 5, and the modulus has fewer than 64 of either. */
    size_t count = d->count + (size_t)(zeros < 64 ? zeros : 64);
    uint64_t rest = 0;
    for (size_t i = 0; i < count; i++)
        rest = (rest * 10 + digit_at(d, i)) % modulus;
    return rest == 0;
}

slice decimal_print_int(int64_t i, number_text *out)
{
    char *end = out->text + sizeof out->text - 1;
    char *start = end;
    *end = '\0';
    uint64_t rest = i < 0 ? 0 - (uint64_t)i : (uint64_t)i;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (i < 0)
        *--start = '-';
    return (slice){start, (size_t)(end - start)};
}

/* `magnitude` rounded to `count` digits, which are kept in `digits`. */
static decimal rounded(double magnitude, int count, number_text *digits)
{
    char printed[64];
    (void)snprintf(printed, sizeof printed, "%.*e", count - 1, magnitude);
    const char *mark = strrchr(printed, 'e');
    decimal d = {.digits = digits->text, .point = SIZE_MAX, .exponent = strtol(mark + 1, NULL, 10)};
    /* The locale's decimal point, of any length, lies between the first digit and the others. */
    digits->text[0] = printed[0];
    memcpy(digits->text + 1, mark - (count - 1), (size_t)count - 1);
    d.count = (size_t)count;
    while (d.count > 1 && digits->text[d.count - 1] == '0')
        d.count--;
    return d;
}

static decimal shortest(double magnitude, number_text *digits)
{
    /* Where a double is also an int64 it gets all its digits, so that it reads as one number either way. */
    if (magnitude >= 0x1p53 && magnitude <= 0x1p63)
        return rounded(magnitude, 19, digits);
    for (int count = magnitude < DBL_MIN ? 1 : DBL_DIG;; count++) {
        decimal d = rounded(magnitude, count, digits);
        decimal largest;
        decimal_read(slice_of("1.7976931348623157e308"), &largest);
        if (count == DBL_DECIMAL_DIG ||
            (decimal_to_real(&d) == magnitude && decimal_compare(&d, &largest) <= 0))
            return d;
    }
}

slice decimal_print_real(double real, number_text *out)
{
    number_text digits;
    decimal d = shortest(fabs(real), &digits);
    bool plain = d.exponent >= -6 && d.exponent < 21;
    int64_t top = plain ? d.exponent : 0;
    int64_t bottom = top - (int64_t)d.count + 1;
    if (plain && bottom > -1)
        bottom = -1;
    size_t len = 0;
    if (signbit(real))
        out->text[len++] = '-';
    for (int64_t place = top > 0 ? top : 0; place >= bottom; place--) {
        if (place == -1)
            out->text[len++] = '.';
        out->text[len++] = (char)('0' + (place > top ? 0 : digit_at(&d, (size_t)(top - place))));
    }
    out->text[len] = '\0';
    if (!plain)
        len += (size_t)snprintf(out->text + len, sizeof out->text - len, "e%+d", (int)d.exponent);
    return (slice){out->text, len};
}

#include "sdk/value/text.h"

#include "engine/value/json.h"
#include "engine/value/utf8.h"

#include <inttypes.h>
#include <string.h>

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS, HOUR_MS = 60 * MINUTE_MS, DAY_MS = 24 * HOUR_MS };

typedef struct {
    int64_t ms;
    const char *names[5];
} unit;

static const unit UNITS[] = {
    {7 * DAY_MS, {"w", "week", "weeks"}},
    {DAY_MS, {"d", "day", "days"}},
    {HOUR_MS, {"h", "hr", "hrs", "hour", "hours"}},
    {MINUTE_MS, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND_MS, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms", "msec", "millisecond", "milliseconds"}},
};

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Takes from the front of `text` all that is in `characters`, in either letter case. */
static slice take_all(slice *text, const char *characters)
{
    slice taken = {text->data, 0};
    while (taken.len < text->len && text->data[taken.len] && strchr(characters, lower(text->data[taken.len])))
        taken.len++;
    if (taken.len > 0)
        *text = slice_from(*text, taken.len);
    return taken;
}

static int64_t unit_ms(slice name)
{
    char lowered[16] = "";
    for (size_t i = 0; i < name.len && name.len < sizeof lowered; i++)
        lowered[i] = (char)lower(name.data[i]);
    for (const unit *u = UNITS; u < UNITS + COUNT_OF(UNITS); u++)
        for (size_t i = 0; i < COUNT_OF(u->names) && u->names[i]; i++)
            if (strcmp(lowered, u->names[i]) == 0)
                return u->ms;
    return 0;
}

/* `number`, which is digits with at most one point, times `scale`, if that is whole and in range. */
static bool scaled(slice number, int64_t scale, int64_t *result)
{
    slice whole = take_all(&number, "0123456789");
    size_t points = take_all(&number, ".").len;
    slice fraction = take_all(&number, "0123456789");
    if (number.len > 0 || points > 1 || (points ? fraction.len : whole.len) == 0)
        return false;
    int64_t part = 0, total = 0;
    for (size_t i = fraction.len; i > 0; i--) {
        part += (fraction.data[i - 1] - '0') * scale;
        if (part % 10 != 0)
            return false;
        part /= 10;
    }
    for (size_t i = 0; i < whole.len; i++)
        if (__builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, whole.data[i] - '0', &total))
            return false;
    if (__builtin_mul_overflow(total, scale, &total) || __builtin_add_overflow(total, part, &total))
        return false;
    *result = total;
    return true;
}

bool text_parse_duration(slice text, int64_t *ms)
{
    int64_t total = 0;
    take_all(&text, " \t");
    do {
        slice number = take_all(&text, "0123456789.");
        take_all(&text, " \t");
        int64_t scale = unit_ms(take_all(&text, "abcdefghijklmnopqrstuvwxyz")), part = 0;
        if (scale == 0 || !scaled(number, scale, &part) || __builtin_add_overflow(total, part, &total))
            return false;
        take_all(&text, " \t");
    } while (text.len > 0);
    *ms = total;
    return true;
}

bool text_may_mean_months(slice duration)
{
    take_all(&duration, " \t0123456789.");
    return slice_equal(take_all(&duration, "abcdefghijklmnopqrstuvwxyz"), slice_of("M"));
}

bool text_parse_money(slice text, int64_t *micro_dollars)
{
    take_all(&text, " \t");
    if (take_all(&text, "$").len > 1)
        return false;
    slice number = take_all(&text, "0123456789.e+-");
    take_all(&text, " \t");
    if (text.len > 0 || number.len == 0)
        return false;
    decimal d;
    if (decimal_read(number, &d) != number.len)
        return scaled(number, 1000000, micro_dollars);
    d.exponent += 6;
    return !d.negative && decimal_to_int(&d, micro_dollars);
}

const char *text_find_word(slice text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t same = 0;
        while (same < text.len && words[i][same] && lower(text.data[same]) == lower(words[i][same]))
            same++;
        if (same == text.len && !words[i][same])
            return words[i];
    }
    return NULL;
}

bool text_parse_flag(slice text, bool *flag)
{
    static const char *const YES[] = {"true", "yes", "on"}, *const NO[] = {"false", "no", "off"};
    bool is_yes = text_find_word(text, YES, COUNT_OF(YES)) != NULL;
    if (!is_yes && !text_find_word(text, NO, COUNT_OF(NO)))
        return false;
    *flag = is_yes;
    return true;
}

size_t text_parse_index(slice text)
{
    slice digits = take_all(&text, "0123456789");
    int64_t index = 0;
    bool plain = text.len == 0 && digits.len > 0 && (digits.len == 1 || digits.data[0] != '0');
    return plain && scaled(digits, 1, &index) ? (size_t)index : SIZE_MAX;
}

slice text_take_until(slice *text, char separator)
{
    const char *end = memchr(text->data, separator, text->len);
    slice part = {text->data, end ? (size_t)(end - text->data) : text->len};
    *text = slice_from(*text, part.len + (end != NULL));
    return part;
}

static uint64_t add_sign(buf *out, int64_t amount)
{
    buf_add_str(out, amount < 0 ? "-" : "");
    return amount < 0 ? 0 - (uint64_t)amount : (uint64_t)amount;
}

void text_add_duration(buf *out, int64_t ms)
{
    uint64_t left = add_sign(out, ms);
    if (left < SECOND_MS) {
        buf_printf(out, "%" PRIu64 "%s", left, left ? "ms" : "s");
    } else if (left < MINUTE_MS) {
        buf_printf(out, "%" PRIu64, left / SECOND_MS);
        if (left % SECOND_MS >= 100)
            buf_printf(out, ".%" PRIu64, left % SECOND_MS / 100);
        buf_add_str(out, "s");
    } else {
        const unit *large = &UNITS[left >= DAY_MS ? 1 : left >= HOUR_MS ? 2 : 3], *small = large + 1;
        buf_printf(out, "%" PRIu64 "%s", left / (uint64_t)large->ms, large->names[0]);
        left = left % (uint64_t)large->ms / (uint64_t)small->ms;
        if (left > 0)
            buf_printf(out, "%" PRIu64 "%s", left, small->names[0]);
    }
}

void text_add_money(buf *out, int64_t micro_dollars)
{
    uint64_t amount = add_sign(out, micro_dollars), fraction = amount % 1000000;
    int decimals = 6;
    for (; decimals > 2 && fraction % 10 == 0; decimals--)
        fraction /= 10;
    buf_printf(out, "$%" PRIu64 ".%0*" PRIu64, amount / 1000000, decimals, fraction);
}

enum { LONGEST_WORD = 64 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring letter case. */
static size_t edits_between(slice a, slice b)
{
    size_t rows[3][LONGEST_WORD + 1] = {{0}};
    for (size_t j = 0; j <= b.len; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a.len; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b.len; j++) {
            int x = lower(a.data[i - 1]), y = lower(b.data[j - 1]);
            row[j] = least(least(above[j], row[j - 1]) + 1, above[j - 1] + (x != y));
            if (i > 1 && j > 1 && x == lower(b.data[j - 2]) && y == lower(a.data[i - 2]))
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a.len % 3][b.len];
}

typedef struct {
    slice word;
    const char *best;
    size_t best_edits;
} search;

static void consider(search *s, slice choice)
{
    size_t longer = s->word.len > choice.len ? s->word.len : choice.len;
    size_t allowed = least(longer / 3, 3);
    if (longer > LONGEST_WORD || longer - least(s->word.len, choice.len) > allowed)
        return;
    size_t edits = edits_between(s->word, choice);
    if (edits <= allowed && (!s->best || edits < s->best_edits)) {
        s->best = choice.data;
        s->best_edits = edits;
    }
}

const char *text_nearest(const char *word, const char *const *choices, size_t count)
{
    search s = {.word = slice_of(word)};
    for (size_t i = 0; i < count; i++)
        if (choices[i])
            consider(&s, slice_of(choices[i]));
    return s.best;
}

const char *text_nearest_key(const char *word, val object)
{
    enum { MOST_KEYS = 1000 }; /* a larger object is data, and its keys are not names to misspell */
    search s = {.word = slice_of(word)};
    for (size_t i = 0; i < val_len(object) && i < MOST_KEYS; i++) {
        slice key = val_key_at(object, i);
        if (key.data && strlen(key.data) == key.len)
            consider(&s, key);
    }
    return s.best;
}

const char *text_describe(arena *a, val v)
{
    val_kind kind = val_kind_of(v);
    const char *text = NULL;
    if (kind == VAL_BOOL)
        text = val_is_true(v) ? "true" : "false";
    else if (kind == VAL_STR || val_is_number(v))
        text = arena_printf(a, "the %s %s", kind == VAL_STR ? "string" : "number", json_excerpt(a, v));
    return text ? text : val_kind_name(kind);
}

const char *text_one_of(arena *a, const char *const *words, size_t count)
{
    const char *text = "";
    for (size_t i = 0; text && i < count; i++)
        text = arena_printf(a, "%s%s%s", text, i == 0 ? "" : i + 1 < count ? ", " : " or ", words[i]);
    return text ? text : "another";
}

const char *text_unknown(arena *a, const char *what, slice word, const char *const *known, size_t count)
{
    const char *copy = arena_copy(a, word.data, word.len), *quoted = text_quote(a, word);
    const char *near = copy ? text_nearest(copy, known, count) : NULL;
    const char *text =
        near ? arena_printf(a, "unknown %s %s (did you mean \"%s\"?)", what, quoted, near)
             : arena_printf(a, "unknown %s %s; use %s", what, quoted, text_one_of(a, known, count));
    return text ? text : "an unknown word";
}

const char *text_quote(arena *a, slice text)
{
    enum { MORE_THAN_IS_SHOWN = 100 };
    return json_excerpt(a, val_text(a, utf8_prefix(text, MORE_THAN_IS_SHOWN)));
}

/* Finds stretches of a given prose, by its letters and digits alone.
 *
 * A table of every window of the prose, by rolling hash, decides what matches. A bitmap of its short runs of
 * letters tells how much of the text's end could lie in the prose: never too little, and seldom too much. So
 * a stream is held back by a few letters, not by a window, and the table is rarely consulted. */
#include "journal/base/limits.h"
#include "sdk/screen/finder.h"
#include "sdk/screen/spelling.h"

#include <stdlib.h>

enum { RUN = 6, RING = 256 };
_Static_assert(LIMIT_PROSE_STRETCH_BYTES < RING, "a search must remember a whole window");
static const uint64_t MULTIPLIER = 0x9E3779B97F4A7C15;

typedef struct {
    finder base;
    buf letters;
    size_t window;    /* 0 if the prose is too short to look for */
    uint64_t leaving; /* MULTIPLIER to the power of `window` */
    unsigned bits;    /* both arrays have 2^bits items */
    uint32_t *ends;   /* of distinct windows in `letters`; 0 in a free slot */
    uint32_t *runs;
} prose_finder;

typedef struct {
    uint64_t hash;   /* of the latest window */
    uint64_t latest; /* eight letters, the newest in the lowest byte */
} roller;

typedef struct {
    roller rolled;
    size_t count;
    size_t likely; /* how many of the latest letters may lie in the prose; at most a window */
    size_t starts[RING];
    char letters[2 * RING]; /* the ring twice over, so that any window is in one piece */
} prose_search;

static void roll(const prose_finder *f, roller *r, char entering, char leaving)
{
    r->hash = r->hash * MULTIPLIER + (uint8_t)entering - f->leaving * (uint8_t)leaving;
    r->latest = r->latest << 8 | (uint8_t)entering;
}

static size_t bit_of_run(const prose_finder *f, const roller *r, size_t len)
{
    uint64_t run = r->latest & ((UINT64_C(1) << (8 * (len < RUN ? len : RUN))) - 1);
    return (size_t)((run * MULTIPLIER) >> (64 - 5 - f->bits));
}

static bool may_have_run(const prose_finder *f, const roller *r, size_t len)
{
    size_t bit = bit_of_run(f, r, len);
    return f->runs[bit / 32] >> (bit % 32) & 1;
}

/* The slot that holds this window, or the free one where it would go. */
static uint32_t *slot_of(const prose_finder *f, const roller *r, const char *window)
{
    size_t slot = (size_t)((r->hash * MULTIPLIER) >> (64 - f->bits));
    while (f->ends[slot] && memcmp(f->letters.data + f->ends[slot] - f->window, window, f->window) != 0)
        slot = (slot + 1) & (((size_t)1 << f->bits) - 1);
    return &f->ends[slot];
}

static bool index_letters(prose_finder *f)
{
    const slice letters = buf_slice(&f->letters);
    f->window = letters.len < LIMIT_PROSE_STRETCH_BYTES ? letters.len : LIMIT_PROSE_STRETCH_BYTES;
    for (size_t i = 0; i < f->window; i++)
        f->leaving *= MULTIPLIER;
    while (((size_t)1 << f->bits) < 2 * letters.len)
        f->bits++;
    f->ends = calloc((size_t)1 << f->bits, sizeof *f->ends);
    f->runs = calloc((size_t)1 << f->bits, sizeof *f->runs);
    if (!f->ends || !f->runs)
        return false;
    roller r = {0};
    for (size_t end = 1; end <= letters.len; end++) {
        roll(f, &r, letters.data[end - 1], (char)(end > f->window ? letters.data[end - 1 - f->window] : 0));
        for (size_t len = 1; len <= RUN; len++) {
            size_t bit = bit_of_run(f, &r, len);
            f->runs[bit / 32] |= 1U << (bit % 32);
        }
        if (end >= f->window)
            *slot_of(f, &r, letters.data + end - f->window) = (uint32_t)end;
    }
    return true;
}

/* True if the letter completes a window of the prose. */
static bool take_letter(const prose_finder *f, prose_search *at, char letter, size_t start)
{
    size_t place = at->count++ % RING;
    at->starts[place] = start;
    at->letters[place] = at->letters[place + RING] = letter;
    const char *window = at->letters + place + RING + 1 - f->window;
    roll(f, &at->rolled, letter, window[-1]);
    at->likely += at->likely < f->window;
    while (at->likely > 0 && !may_have_run(f, &at->rolled, at->likely))
        at->likely = (at->likely < RUN ? at->likely : RUN) - 1;
    return at->likely == f->window && *slot_of(f, &at->rolled, window);
}

/* Only beyond ASCII can a text spell more letters than it has bytes. */
static bool is_too_short(const prose_finder *f, slice text)
{
    size_t plain = 0;
    while (plain < text.len && plain < f->window && (uint8_t)text.data[plain] < 0x80)
        plain++;
    return plain == text.len && plain < f->window;
}

static const char *advance(const finder *base, search *s, slice text, bool last, buf *found)
{
    const prose_finder *f = (const prose_finder *)base;
    if (last && is_too_short(f, text))
        return NULL;
    if (!s->state && !(s->state = calloc(1, sizeof(prose_search))))
        return FINDER_NO_MEMORY;
    prose_search *at = s->state;
    spelled character = {0};
    while (f->window && s->read < text.len) {
        size_t start = s->read;
        char byte = text.data[start];
        if (byte == ' ' || (byte >= 'a' && byte <= 'z')) { /* most text, which needs no spelling */
            character.len = byte != ' ';
            character.bytes[0] = byte;
            s->read++;
        } else {
            s->read = spell_character(SPELL_LETTERS, text, start, &character);
        }
        for (size_t i = 0; i < character.len; i++)
            if (take_letter(f, at, character.bytes[i], start))
                finding_add(found, (finding){at->starts[(at->count - f->window) % RING], s->read,
                                             "repeats the system prompt"});
    }
    s->settled = last || !at->likely ? text.len : at->starts[(at->count - at->likely) % RING];
    return NULL;
}

static void destroy(finder *base)
{
    prose_finder *f = (prose_finder *)base;
    buf_free(&f->letters);
    free(f->ends);
    free(f->runs);
    free(f);
}

finder *finder_of_prose(slice prose, problem *p)
{
    prose_finder *f = malloc(sizeof *f);
    if (f) {
        *f = (prose_finder){{advance, destroy}, .leaving = 1};
        if (spell_text(SPELL_LETTERS, prose, &f->letters) &&
            (f->letters.len < LIMIT_PROSE_LEAST_BYTES || index_letters(f)))
            return &f->base;
        destroy(&f->base);
    }
    problem_set(p, FINDER_NO_MEMORY);
    return NULL;
}

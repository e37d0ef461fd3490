/* The keywords for lists. */
#include "sdk/schema/validator.h"

#include "journal/base/hash.h"

#include <stdlib.h>

/* The same for equal values: 1 and 1.0, or objects with their keys in any order. */
static uint64_t fingerprint(val v)
{
    if (val_is_number(v)) {
        int64_t whole = 0;
        double near = val_real_or(v, 0);
        return val_to_int(v, &whole) ? hash_checksum((slice){(const char *)&whole, sizeof whole}, VAL_INT)
                                     : hash_checksum((slice){(const char *)&near, sizeof near}, VAL_REAL);
    }
    uint64_t sum = hash_checksum(val_slice(v), val_kind_of(v)) + val_is_true(v);
    for (size_t i = 0; val_at(v, i); i++)
        sum +=
            hash_checksum(val_key_at(v, i), fingerprint(val_at(v, i)) + (val_kind_of(v) == VAL_LIST ? i : 0));
    return sum;
}

typedef struct {
    uint64_t fingerprint;
    size_t index;
} printed_item;

static int compare_items(const void *left, const void *right)
{
    const printed_item *a = left, *b = right;
    if (a->fingerprint != b->fingerprint)
        return a->fingerprint < b->fingerprint ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static bool none_repeats(const schema_visit *v, const printed_item *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = i + 1; j < count && items[j].fingerprint == items[i].fingerprint; j++)
            if (schema_equal(v, val_at(v->value, items[i].index), val_at(v->value, items[j].index)) ||
                !schema_goes_on(v, true))
                return SCHEMA_FAULT(v, "items must all differ, but [%zu] and [%zu] are equal", items[i].index,
                                    items[j].index);
    return true;
}

static bool fits_unique(const schema_visit *v)
{
    size_t count = val_len(v->value);
    if (count < 2 || !val_is_true(val_get(v->schema, "uniqueItems")))
        return true;
    if (!schema_spend(v, count + val_size(v->value) / 4))
        return false;
    printed_item *items = calloc(count, sizeof *items);
    if (!items)
        return schema_no_memory(v);
    for (size_t i = 0; i < count; i++)
        items[i] = (printed_item){fingerprint(val_at(v->value, i)), i};
    qsort(items, count, sizeof *items, compare_items);
    bool fits = none_repeats(v, items, count);
    free(items);
    return fits;
}

static bool fits_contains(const schema_visit *v)
{
    val wanted = val_get(v->schema, "contains");
    if (!wanted)
        return true;
    size_t found = 0;
    for (size_t i = 0; i < val_len(v->value) && schema_goes_on(v, true); i++)
        found +=
            schema_fits(v->validator, NULL, &(schema_place){v->at, .index = i}, wanted, val_at(v->value, i));
    if (found == 0 && !val_get(v->schema, "minContains"))
        return SCHEMA_FAULT(v, "must have an item that fits %s", schema_excerpt(v, wanted));
    return schema_fits_count(v, found, "minContains", "maxContains", "items that fit \"contains\"");
}

bool schema_fits_list(const schema_visit *v)
{
    val first = val_get(v->schema, "prefixItems"), others = val_get(v->schema, "items");
    bool fits = schema_fits_count(v, val_len(v->value), "minItems", "maxItems", "items");
    for (size_t i = 0; i < val_len(v->value) && schema_goes_on(v, fits); i++) {
        val schema = i < val_len(first) ? val_at(first, i) : others;
        if (!schema)
            break;
        fits &= schema_fits(v->validator, v->out, &(schema_place){v->at, .index = i}, schema,
                            val_at(v->value, i));
    }
    if (schema_goes_on(v, fits))
        fits &= fits_unique(v);
    if (schema_goes_on(v, fits))
        fits &= fits_contains(v);
    return fits;
}

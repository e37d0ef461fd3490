#include "journal/name_set.h"

enum { FEW_TESTS = 8 };

bool name_set_has(name_set *set, slice name)
{
    if (!set->names)
        return true;
    if (set->count <= FEW_TESTS || set->tests++ < FEW_TESTS) {
        for (size_t i = 0; i < set->count; i++)
            if (strncmp(set->names[i], name.data, name.len) == 0 && set->names[i][name.len] == '\0')
                return true;
        return false;
    }
    if (set->index.count == 0)
        for (size_t i = 0; i < set->count && !set->failed; i++)
            set->failed = !map_put(&set->index, slice_of(set->names[i]), set);
    return map_get(&set->index, name) != NULL;
}

void name_set_free(name_set *set)
{
    map_free(&set->index);
}

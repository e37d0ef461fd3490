#include "sdk/flow/secret_names.h"

#include "journal/base/limits.h"
#include "sdk/model/model.h"

/* Their members are the user's own data, whatever the keys are called. */
static bool holds_data(slice key)
{
    static const char *const KEYS[] = {"parameters", "output", "env", "headers", "query", "body", "rules"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (slice_equal(key, slice_of(KEYS[i])))
            return true;
    return false;
}

static val add_names(arena *a, val found, val names, val least)
{
    if (val_kind_of(names) == VAL_STR)
        return val_with(a, found, val_slice(names).data, least);
    for (size_t i = 0; val_at(names, i); i++)
        found = add_names(a, found, val_at(names, i), least);
    return found;
}

/* The keys of `v` are the user's own words if it is `keyed_by_name`, as the servers under "mcp" are. */
static val gather(arena *a, val found, val v, bool keyed_by_name, val least)
{
    for (size_t i = 0; val_at(v, i); i++) {
        slice key = val_kind_of(v) == VAL_OBJECT && !keyed_by_name ? val_key_at(v, i) : slice_of("");
        if (key.len > 4 && strcmp(key.data + key.len - 4, "_env") == 0)
            found = add_names(a, found, val_at(v, i), least);
        else if (!holds_data(key))
            found = gather(a, found, val_at(v, i), slice_equal(key, slice_of("mcp")), least);
    }
    return found;
}

val secret_names(arena *a, val settings)
{
    val model = val_get(settings, "model"), key_least = val_int(a, LIMIT_KEY_LEAST_BYTES);
    val found = gather(a, val_object(a, NULL, NULL), model, false, key_least);
    for (; !val_is_null(model); model = val_get(model, "fallback")) {
        const char *usual = model_usual_key(a, model);
        found = usual ? val_with(a, found, usual, key_least) : found;
    }
    val least = val_int(a, LIMIT_SECRET_LEAST_BYTES);
    found = gather(a, found, val_get(settings, "notify"), false, least);
    return gather(a, found, val_get(settings, "agent"), false, least);
}

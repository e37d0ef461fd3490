#include "workers/process/environment.h"

#include "engine/value/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const INHERITED[] = {"PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR"};
enum { OWN_COUNT = 3 };

/* `variables` has room for it, and for a NULL after it. Running out of memory shows in `a`. */
static void set(arena *a, char **variables, const char *name, const char *value)
{
    char *entry = value ? arena_printf(a, "%s=%s", name, value) : NULL;
    if (!entry)
        return;
    while (*variables && strncmp(*variables, entry, strlen(name) + 1) != 0)
        variables++;
    *variables = entry;
}

static bool is_name(slice name)
{
    return name.len > 0 && strcspn(name.data, "=") == name.len;
}

static bool set_given(arena *a, char **variables, val given, problem *why)
{
    if (!val_is_null(given) && val_kind_of(given) != VAL_OBJECT)
        return problem_set(why, "env must be an object of names and values");
    for (size_t i = 0; i < val_len(given); i++) {
        slice name = val_key_at(given, i);
        val value = val_at(given, i);
        slice text = val_slice(val_kind_of(value) == VAL_STR ? value : json_text(a, value));
        if (!is_name(name))
            return problem_set(why, "env: \"%s\" cannot be the name of a variable", name.data);
        if (strlen(text.data) != text.len)
            return problem_set(why, "env: the value of %s holds a NUL", name.data);
        set(a, variables, name.data, text.data);
    }
    return true;
}

static bool set_passed(arena *a, char **variables, val names, secrets *hidden, problem *why)
{
    if (!val_is_null(names) && val_kind_of(names) != VAL_LIST)
        return problem_set(why, "pass_env must be a list of names");
    for (size_t i = 0; i < val_len(names); i++) {
        slice name = val_slice(val_at(names, i));
        if (!is_name(name))
            return problem_set(why, "pass_env: item %zu is not the name of a variable", i + 1);
        const char *value = getenv(name.data);
        a->failed |= value && !secrets_add(hidden, a, name.data, value);
        set(a, variables, name.data, value);
    }
    return true;
}

char **environment_for(arena *a, const effect *e, secrets *hidden, problem *why)
{
    val given = val_get(e->input, "env"), passed = val_get(e->input, "pass_env");
    size_t most = COUNT_OF(INHERITED) + val_len(given) + val_len(passed) + OWN_COUNT;
    char **variables = arena_array(a, most + 1, sizeof(char *));
    if (variables) {
        set(a, variables, "PATH", "/usr/local/bin:/usr/bin:/bin");
        for (size_t i = 0; i < COUNT_OF(INHERITED); i++)
            set(a, variables, INHERITED[i], getenv(INHERITED[i]));
        if (!set_given(a, variables, given, why) || !set_passed(a, variables, passed, hidden, why))
            return NULL;
        set(a, variables, "PAWL_RUN", e->run);
        set(a, variables, "PAWL_IDEMPOTENCY_KEY", e->key);
        set(a, variables, "PAWL_ATTEMPT", e->key ? arena_printf(a, "%" PRIu32, e->attempt) : NULL);
        a->failed |= !secrets_add_named(hidden, a, val_get(e->input, "hide"));
    }
    if (a->failed)
        problem_set(why, "out of memory");
    return a->failed ? NULL : variables;
}

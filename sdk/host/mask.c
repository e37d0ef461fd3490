#include "sdk/host/mask.h"

#include "engine/value/json.h"

val settings_of_start(arena *a, const store_record *start)
{
    return record_field(a, val_slice(record_field(a, start->body, START_SETTINGS)), 0);
}

/* A step's result may hold it as a part of some JSON text. */
static val add_both_forms(arena *a, val literals, val match)
{
    slice quoted = val_slice(json_text(a, match));
    literals = val_append(a, literals, match);
    if (quoted.len > val_len(match) + 2)
        literals = val_append(a, literals, val_strn(a, (slice){quoted.data + 1, quoted.len - 2}));
    return literals;
}

static val add_recorded(arena *a, val checks, const tree *t)
{
    size_t cursor = 0;
    val by_check = NULL;
    for (const node *n = NULL; t && (n = map_next(&t->nodes, &cursor));) {
        val matches = n->kind == CALL_CHECK && n->end ? val_get(node_result(a, n), "matches") : NULL;
        for (size_t i = 0; i < val_len(matches); i++) {
            const char *name = node_name(a, n);
            if (val_len(val_at(matches, i)) > 0)
                by_check = val_with(a, by_check, name,
                                    add_both_forms(a, val_get(by_check, name), val_at(matches, i)));
        }
    }
    for (size_t i = 0; i < val_len(by_check); i++)
        checks = val_append(a, checks,
                            val_object(a, "name", val_strn(a, val_key_at(by_check, i)), "kind",
                                       val_str(a, "literals"), "literals", val_at(by_check, i), NULL));
    return val_failed(by_check) ? by_check : checks;
}

mask mask_open(pawl_host *h, arena *a, val settings, const tree *t)
{
    val checks = add_recorded(a, val_get(settings, "agent") ? screens_for_output(a, settings) : NULL, t);
    if (a->failed)
        return (mask){h, .failure = val_out_of_memory()};
    if (!val_failed(checks) && val_len(checks) == 0)
        return (mask){h};
    problem p;
    mask m = {h, screens_take(&h->screens, checks, &p)};
    a->failed |= !m.screen && strstr(p.message, "out of memory");
    if (!m.screen)
        m.failure = val_unless_starved(
            a, val_fail(a, "check", "it cannot be shown, because its checks cannot be run: %s", p.message));
    return m;
}

val mask_apply(const mask *m, arena *a, val v)
{
    return m->failure ? m->failure : m->screen && v ? screen_mask(m->screen, a, v) : v;
}

void mask_close(const mask *m)
{
    if (m->screen)
        screens_give_back(&m->host->screens, m->screen);
}

static mask mask_of_run(pawl_host *h, arena *a, const char *id)
{
    store_record *start = NULL;
    size_t count = 0;
    store_reader reader = {a};
    store_result result = store_read(h->store, &reader, id, 1, 1, &start, &count);
    if (result == STORE_FAILED)
        return (mask){h, .failure = host_store_failure(a, reader.problem.message)};
    bool readable = result == STORE_OK && count > 0;
    /* With no definition to go by, the checks that every agent has. */
    val settings = readable ? settings_of_start(a, start)
                            : val_object(a, "agent", val_object_of(a, NULL, NULL, 0), NULL);
    return mask_open(h, a, settings, NULL);
}

val mask_for_run(pawl_host *h, arena *a, const run_info *info, val v)
{
    mask m = mask_of_run(h, a, info->id);
    v = mask_apply(&m, a, v);
    mask_close(&m);
    return v;
}

/* Whoever approves must see exactly what is asked. */
static bool is_spared(val wait)
{
    return val_is_str(val_get(wait, "kind"), "approval") ||
           (val_is_null(val_get(wait, "payload")) && !val_get(wait, "message"));
}

val mask_apply_to_wait(const mask *m, arena *a, val wait)
{
    static const char *const keys[] = {"payload", "message"};
    for (size_t i = 0; i < COUNT_OF(keys) && !is_spared(wait); i++)
        if (val_get(wait, keys[i]))
            wait = val_with(a, wait, keys[i], mask_apply(m, a, val_get(wait, keys[i])));
    return wait;
}

val mask_wait(pawl_host *h, arena *a, val wait)
{
    if (is_spared(wait))
        return wait;
    mask m = mask_of_run(h, a, val_str_or(val_get(wait, "run"), "-"));
    wait = mask_apply_to_wait(&m, a, wait);
    mask_close(&m);
    return wait;
}

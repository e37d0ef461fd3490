#include "sdk/host/screens.h"

#include "engine/value/pack.h"
#include "journal/base/hash.h"
#include "sdk/flow/secret_names.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_KEPT = 64 };

const char *const BUILT_IN_CHECKS[BUILT_IN_CHECK_COUNT] = {"credentials", "identity", "internal"};

typedef struct {
    list_link link;
    digest key;
    screen *screen;
    size_t users;
} cached;

static val secret_values(arena *a, val settings)
{
    val names = secret_names(a, settings);
    val values = val_failed(names) ? names : NULL;
    for (size_t i = 0; i < val_len(names); i++) {
        const char *value = getenv(val_key_at(names, i).data);
        if (value && (int64_t)strlen(value) >= val_int_or(val_at(names, i), 1))
            values = val_append(a, values, val_text(a, slice_of(value)));
    }
    return values;
}

val screens_built_in(arena *a, val settings, size_t index)
{
    val agent = val_get(settings, "agent");
    val protect = val_get(agent, "protect");
    val name = val_str(a, BUILT_IN_CHECKS[index]);
    bool internal = val_is_str(name, "internal");
    val literals = val_is_str(name, "credentials") ? secret_values(a, settings)
                                                   : val_get(protect, internal ? "terms" : "identity");
    return val_object(a, "name", name, "kind", name, "literals", literals, "prose",
                      internal ? val_get(agent, "system") : NULL, NULL);
}

val screens_pattern(arena *a, val written)
{
    return val_object(a, "name", val_get(written, "name"), "kind", val_str(a, "pattern"), "pattern",
                      val_get(written, "match"), NULL);
}

val screens_for_output(arena *a, val settings)
{
    val agent = val_get(settings, "agent");
    val off = val_get(val_get(agent, "protect"), "disable");
    val checks = val_list(a, NULL, 0);
    for (size_t i = 0; i < BUILT_IN_CHECK_COUNT; i++)
        if (!val_holds_str(off, BUILT_IN_CHECKS[i]))
            checks = val_append(a, checks, screens_built_in(a, settings, i));
    val written = val_get(agent, "checks");
    for (size_t i = 0; i < val_len(written); i++)
        if (val_is_str(val_get(val_at(written, i), "hook"), "pre_response"))
            checks = val_append(a, checks, screens_pattern(a, val_at(written, i)));
    return checks;
}

static void forget(cached *entry)
{
    list_remove(&entry->link);
    screen_free(entry->screen);
    free(entry);
}

static cached *find_or_make(screen_cache *cache, const digest *key, val checks, problem *p)
{
    LIST_EACH(&cache->entries, cached, link, entry)
        if (memcmp(&entry->key, key, sizeof *key) == 0)
            return entry;
    LIST_EACH(&cache->entries, cached, link, entry)
        if (entry->users == 0 && cache->entries.count >= MOST_KEPT)
            forget(entry);
    cached *made = calloc(1, sizeof *made);
    if (made)
        *made = (cached){.key = *key, screen_new(checks, p)};
    if (made && made->screen)
        return made;
    free(made);
    return NULL;
}

const screen *screens_take(screen_cache *cache, val checks, problem *p)
{
    problem_set(p, "%s", val_failed(checks) ? val_failure_message(checks) : "out of memory");
    buf packed = {0};
    bool usable = !val_failed(checks) && val_pack(&packed, checks);
    slice bytes = buf_slice(&packed);
    digest key = hash_digest(&bytes, 1);
    buf_free(&packed);
    if (!usable)
        return NULL;
    pthread_mutex_lock(&cache->mutex);
    cached *entry = find_or_make(cache, &key, checks, p);
    if (entry) {
        entry->users++;
        list_remove(&entry->link);
        list_push(&cache->entries, &entry->link);
    }
    pthread_mutex_unlock(&cache->mutex);
    return entry ? entry->screen : NULL;
}

void screens_give_back(screen_cache *cache, const screen *s)
{
    pthread_mutex_lock(&cache->mutex);
    LIST_EACH(&cache->entries, cached, link, entry)
        entry->users -= entry->screen == s;
    pthread_mutex_unlock(&cache->mutex);
}

void screens_free(screen_cache *cache)
{
    LIST_EACH(&cache->entries, cached, link, entry)
        forget(entry);
}

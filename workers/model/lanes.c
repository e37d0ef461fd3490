#include "workers/model/lanes.h"

#include "workers/base/finish.h"

#include <stdlib.h>

struct lane {
    lanes *all;
    buf key;
    list waiting;
    int64_t running;
    bool advancing;
};

typedef struct { /* in its effect's arena */
    effect *effect;
    val settings;
    lane *lane;
    list_link link;
} waiter;

static void free_lane(lane *l)
{
    buf_free(&l->key);
    free(l);
}

/* Starting one effect can finish it, or bring more. Those calls leave the work to the outermost. */
static void advance(lane *l)
{
    if (l->advancing)
        return;
    l->advancing = true;
    for (waiter *w; (w = LIST_ITEM(l->waiting.first, waiter, link));) {
        if (l->running >= val_int_or(val_get(w->settings, "max_concurrent"), INT64_MAX))
            break;
        list_remove(&w->link);
        l->running++;
        l->all->start(l->all->owner, w->effect, w->settings, l);
    }
    l->advancing = false;
    if (l->running == 0) {
        map_remove(&l->all->by_model, buf_slice(&l->key));
        free_lane(l);
    }
}

void lane_leave(lane *place)
{
    place->running--;
    advance(place);
}

static void on_stop(effect *e)
{
    waiter *w = e->executor;
    list_remove(&w->link);
    advance(w->lane);
    finish_effect(e, val_fail(&e->arena, "cancelled", "the request to the model was stopped"), EFFECT_FINAL);
}

static lane *lane_for(lanes *all, val settings)
{
    lane *fresh = calloc(1, sizeof *fresh), *found = NULL;
    if (!fresh)
        return NULL;
    fresh->all = all;
    val client = val_get(settings, "client");
    if (buf_printf(&fresh->key, "%s %s", val_slice(client ? client : val_get(settings, "base_url")).data,
                   val_slice(val_get(settings, "name")).data)) {
        found = map_get(&all->by_model, buf_slice(&fresh->key));
        if (!found && map_put(&all->by_model, buf_slice(&fresh->key), fresh))
            return fresh;
    }
    free_lane(fresh);
    return found;
}

void lanes_enter(lanes *all, effect *e, val settings)
{
    waiter *w = ARENA_NEW(&e->arena, waiter);
    lane *l = w ? lane_for(all, settings) : NULL;
    if (!l) {
        finish_effect(e, val_out_of_memory(), EFFECT_MAY_RETRY);
        return;
    }
    *w = (waiter){e, settings, l};
    e->executor = w;
    e->stop = on_stop;
    list_push(&l->waiting, &w->link);
    advance(l);
}

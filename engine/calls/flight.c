#include "engine/calls/flight.h"

#include <stdlib.h>

effect *flight_begin(scope *c, flight *f)
{
    *f = (flight){.scope = c, .effect = malloc(sizeof(effect))};
    if (f->effect) {
        *f->effect = (effect){.waiter = f};
        list_push(&c->run->flights, &f->link);
    } else {
        run_trouble(c->run, FATE_DROPPED, NULL);
    }
    scope_stop_if_troubled(c);
    return f->effect;
}

bool flight_is_grounded(const flight *f)
{
    return !f->launched && (f->scope->run->stage->draining || (f->scope->cancelled && !f->despite_cancel));
}

int64_t flight_deadline_ms(const flight *f, int64_t timeout_ms)
{
    int64_t began_ms = f->launched ? atomic_load(&f->effect->began_ms) : INT64_MAX;
    if (began_ms == INT64_MAX)
        began_ms = run_now(f->scope->run);
    return add_saturating(began_ms != 0 ? began_ms : f->launched_ms, timeout_ms);
}

spend flight_spent(const flight *f)
{
    spend spent = f->finished ? f->effect->spent : (spend){0};
    spend_add(&spent, (spend){atomic_load(&f->effect->billed_cost), atomic_load(&f->effect->billed_tokens)});
    return spent;
}

void flight_stop(flight *f)
{
    const world *w = f->scope->run->world;
    if (f->launched && !f->finished && !atomic_exchange(&f->effect->stopping, true))
        w->stop(w->data, f->effect);
}

void flight_end(flight *f)
{
    flight_stop(f);
    list_remove(&f->link);
    if (f->launched && !f->finished) {
        f->effect->waiter = NULL;
        f->scope->run->stage->bodies -= f->effect->code != NULL;
    } else {
        effect_free(f->effect);
    }
    f->effect = NULL;
}

void flight_launch_all(run *r)
{
    LIST_EACH(&r->flights, flight, link, f) {
        if (f->launched || flight_is_grounded(f))
            continue;
        f->launched = true;
        r->stage->bodies += f->effect->code != NULL;
        f->launched_ms = run_now(r);
        r->world->launch(r->world->data, f->effect);
    }
}

void flight_finished(effect *e)
{
    if (!e->waiter) {
        effect_free(e);
        return;
    }
    e->waiter->finished = true;
    e->waiter->scope->run->stage->bodies -= e->code != NULL;
    scope_wake(e->waiter->scope);
}

void flight_abandon_all(run *r)
{
    LIST_EACH(&r->flights, flight, link, f)
        flight_end(f);
}

/* A flight ties an effect to the scope that waits for it. The effect is launched after the run's next commit,
 * and the run stays in memory while it has any flight. */
#pragma once

#include "engine/scope/scope.h"

typedef struct flight {
    list_link link;
    scope *scope;
    effect *effect;
    bool despite_cancel; /* launch it even though the scope is cancelled */
    bool launched, finished;
    int64_t launched_ms;
} flight;

/* `f` is on the scope's stack. The caller fills in the effect before it next yields. */
effect *flight_begin(scope *c, flight *f);
/* True if it has not been launched, and now never will be. */
bool flight_is_grounded(const flight *f);
/* When it will have been at work for `timeout_ms`; until it has begun, the earliest that this can be. */
int64_t flight_deadline_ms(const flight *f, int64_t timeout_ms);
/* What it cost, or if it has not finished, what its body has billed so far. */
spend flight_spent(const flight *f);
void flight_stop(flight *f);
/* Frees the effect, or if it is still under way, stops it and leaves it to be freed when it finishes. */
void flight_end(flight *f);

void flight_launch_all(run *r);
void flight_finished(effect *e);
void flight_abandon_all(run *r);

/* Holds requests back, first come first served, so that a model has no more than its "max_concurrent" at
 * once. Settings with one "name", and one "base_url" or "client", share a lane. Zero it and set its first two
 * members. */
#pragma once

#include "engine/base/effect.h"
#include "journal/base/map.h"

typedef struct lane lane;

typedef struct {
    /* Must see to it that lane_leave(place) is called, which it may do itself. */
    void (*start)(void *owner, effect *e, val settings, lane *place);
    void *owner;
    map by_model; /* lanes in use; the owner frees it */
} lanes;

/* Starts the effect now or later. If it is stopped first, or memory runs out, it is finished here. */
void lanes_enter(lanes *all, effect *e, val settings);
void lane_leave(lane *place);

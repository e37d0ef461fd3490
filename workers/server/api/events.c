/* A run's events, as they are. */
#include "engine/shared/status.h"
#include "sdk/value/text.h"
#include "workers/server/api/api.h"
#include "workers/server/live/follower.h"

static void voice(follower *f, arena *a, const char *type, val data)
{
    const char *id = follower_id(f, a);
    reply_event(f->exchange, id, type, id ? data : val_out_of_memory());
}

val api_events(exchange *x)
{
    run_info info;
    val failure = host_find_run(x->server->host, &x->arena, route_text(x, "id"), &info);
    if (failure)
        return failure;
    const char *last = route_text(x, route_text(x, "Last-Event-ID") ? "Last-Event-ID" : "after");
    client_place place = {0};
    if (last && (!follower_parse_id(slice_of(last), &place) || place.sequence > info.position))
        return pawl_fail("invalid", "%s is the id of no event of run %s; leave it out to start over",
                         text_quote(&x->arena, slice_of(last)), info.id);
    if (place.sequence == info.position && status_ended(info.status)) {
        x->status = MHD_HTTP_NO_CONTENT;
        return NULL;
    }
    follower *f = follower_new(x, voice, &failure);
    if (f)
        follower_aim(f, info.id, place);
    return failure;
}

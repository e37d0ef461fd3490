#include "sdk/pump/outlook.h"

#include "sdk/host/host.h"

#include <poll.h>

enum { PAUSE_MS = 20 };

static void tell(pawl_host *h, const char *text)
{
    arena a = {0};
    app_notify(&h->app, h, &(event){EVENT_WARNING, NULL, "", 0, val_str(&a, text)});
    arena_free(&a);
}

void outlook_check_lease(outlook *o, pawl_host *h)
{
    store_standing before = o->standing;
    o->standing = store_stand(h->store);
    if (o->standing.term != before.term) {
        bool had_runs = driver_run_count(h->pump.driver) > 0;
        driver_disown(h->pump.driver);
        h->pump.claim_wanted = true;
        if (had_runs)
            tell(h, "this worker has lost its lease, and stops its work in flight; its runs will go on from "
                    "what was recorded");
    }
    if (before.away && !o->standing.away) {
        h->pump.claim_wanted = o->wanted = true;
        if (h->pump.failing)
            tell(h, "the store was away, and is back");
        h->pump.failing = false;
    }
}

bool outlook_waits_out(store *s, store_result result)
{
    store_standing now = result == STORE_FAILED ? store_stand(s) : (store_standing){0};
    return now.away && now.owner != 0 && poll(NULL, 0, PAUSE_MS) <= 0;
}

bool outlook_begin(outlook *o)
{
    o->under_way = o->wanted && !o->standing.away;
    o->wanted = false;
    return o->under_way;
}

void outlook_read(outlook *o, pawl_host *h)
{
    if (!o->under_way || store_stand(h->store).away)
        return;
    if (store_renew(h->store, &(store_reader){&o->arena}, &o->runs_with_mail, &o->run_count) != STORE_OK)
        o->run_count = 0;
    o->tick_ms = h->on_demand ? 0 : ticker_peek(h);
}

void outlook_end(outlook *o, pawl_host *h)
{
    if (!o->under_way)
        return;
    for (size_t i = 0; i < o->run_count; i++)
        driver_poke(h->pump.driver, o->runs_with_mail[i]);
    ticker_expect(&h->pump.ticker, o->tick_ms);
    arena_free(&o->arena);
    *o = (outlook){o->standing, o->wanted};
}

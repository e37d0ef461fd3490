/* Each owner is the real pump and engine. Preparing a batch, writing it and hearing that it was written are
 * three moves, so anything can happen between them. A host outlives the processes that it stands for: only
 * its app and compiled checks are kept from one to the next. */
#include "engine/scope/scope.h"
#include "journal/backend.h"
#include "journal/runs/runs.h"
#include "sdk/pump/outlet.h"
#include "tests/sim/sim.h"

owner owners[OWNERS];
static pawl_host client_host; /* it never pumps, like a command typed at a terminal */
pawl_host *const client = &client_host;

static const kv_methods *real_methods;
static kv_methods methods;
static store_backend faulty_backend;
static uint64_t newest_life;

bool owners_is_alive(uint64_t life)
{
    for (size_t i = 0; i < OWNERS; i++)
        if (owners[i].life == life)
            return owners[i].phase != OWNER_DOWN && owners[i].phase != OWNER_STALLED;
    return false;
}

static bool seems_alive(kv *handle, uint64_t other)
{
    return real_methods->is_alive(handle, other) && owners_is_alive(other);
}

static kv *open_again(kv *handle, problem *p)
{
    kv *next = real_methods->open_again(handle, p);
    INVARIANT(next);
    next->methods = &methods;
    newest_life = next->owner;
    return next;
}

static store *open_store(void)
{
    problem p;
    kv *handle = kv_open_memory(&p);
    INVARIANT(handle);
    real_methods = handle->methods;
    methods = *real_methods;
    methods.is_alive = seems_alive;
    methods.open_again = open_again;
    handle->methods = &methods;
    return runs_open(handle, &p);
}

static void write_or_fail(store *s, store_op *const *ops, size_t count, int64_t time_ms)
{
    owner *o = owners;
    while (o->host.store != s)
        o++;
    if (o->next_write != FAULT_WRITE_FAILS) {
        client->store->backend->write(s, ops, count, time_ms);
        for (size_t i = 0; i < count; i++)
            shadow_written(o, ops[i]);
    }
    if (o->next_write == TALLY_COUNT)
        return;
    tally(o->next_write);
    o->next_write = TALLY_COUNT;
    for (size_t i = 0; i < count; i++)
        op_refuse(ops[i], STORE_FAILED, "the disk did not answer");
}

static int64_t now_ms(pawl_host *h)
{
    (void)h;
    return sim.now_ms;
}

static uint64_t draw(pawl_host *h)
{
    (void)h;
    return sim_mix(&sim.random);
}

static void launch(pawl_host *h, effect *e)
{
    shadow_launched((owner *)h, e);
    list_push(&((owner *)h)->launched, &e->link);
}

static void stop(pawl_host *h, effect *e)
{
    if (e->code)
        return; /* a body is only told */
    list_remove(&e->link);
    e->result = val_fail(&e->arena, "cancelled", "it was stopped");
    e->verdict = EFFECT_FINAL;
    driver_finished(h->pump.driver, e);
}

static const host_ops OPS = {now_ms, draw, launch, stop};

static void open_host(pawl_host *h)
{
    INVARIANT(host_init(h, &OPS, workload_setup, &(pawl_open_opts){"memory:"}));
    pump_close(&h->pump);
    store_close(h->store);
    h->store = NULL;
}

void owners_open(void)
{
    open_host(client);
    for (size_t i = 0; i < OWNERS; i++)
        open_host(&owners[i].host);
}

void owners_close(void)
{
    host_free(client);
    for (size_t i = 0; i < OWNERS; i++)
        host_free(&owners[i].host);
}

void owner_start(owner *o, bool changed_build)
{
    o->host.store = store_open_again(client->store, NULL);
    INVARIANT(o->host.store && pump_open(&o->host.pump, &o->host));
    faulty_backend = *client->store->backend;
    faulty_backend.write = write_or_fail;
    o->host.store->backend = &faulty_backend;
    o->life = newest_life;
    o->phase = OWNER_IDLE;
    o->wants_turn = true;
    o->changed_build = changed_build;
    o->next_write = TALLY_COUNT;
    sim_trace("owner %d starts", (int)(o - owners));
}

static void end_process(owner *o)
{
    if (o->phase == OWNER_DOWN)
        return;
    pump_close(&o->host.pump);
    list_move_all(&o->performed, &o->launched);
    for (effect *e = NULL; (e = LIST_POP(&o->performed, effect, link));)
        effect_free(e);
    store_close(o->host.store);
    o->host.store = NULL;
    o->phase = OWNER_DOWN;
}

void owner_crash(owner *o)
{
    if (o->host.pump.commit_count > 0 && (o->phase == OWNER_PREPARED || o->phase == OWNER_WRITTEN))
        tally(o->phase == OWNER_PREPARED ? SAW_COMMIT_VANISH : SAW_COMMIT_UNACKNOWLEDGED);
    end_process(o);
}

void owners_begin_seed(void)
{
    client->store = open_store();
    INVARIANT(client->store && pump_open(&client->pump, client));
    for (size_t i = 0; i < OWNERS; i++)
        owner_start(&owners[i], false);
}

void owners_end_seed(void)
{
    for (size_t i = 0; i < OWNERS; i++)
        end_process(&owners[i]);
    pump_close(&client->pump);
    store_close(client->store);
    client->store = NULL;
}

void owner_evict(owner *o)
{
    o->host.pump.draining = true;
    driver_drain(o->host.pump.driver);
    o->wants_turn = true;
}

/* One that was taken for dead still writes the commits that it had prepared, however late. */
void owner_come_back(owner *o)
{
    if (o->phase == OWNER_STALLED) {
        const pump *p = &o->host.pump;
        store_write(o->host.store, BUF_ITEMS(&p->batch, store_op *), p->commit_count, sim.now_ms);
        end_process(o);
    }
    if (o->phase == OWNER_DOWN)
        owner_start(o, false);
}

static bool is_up(const owner *o)
{
    return o->phase != OWNER_DOWN && o->phase != OWNER_STALLED;
}

void owner_poll(owner *o)
{
    if (!is_up(o))
        return;
    pump_poll(&o->host.pump);
    o->wants_turn = true;
}

static bool take_turn(owner *o)
{
    pump *p = &o->host.pump;
    int64_t due_ms = pump_next_turn_ms(p);
    if (!o->wants_turn && (due_ms == 0 || due_ms > sim.now_ms))
        return false;
    o->wants_turn = false;
    if (pump_turn(p))
        o->phase = OWNER_PREPARED;
    if (p->draining && pump_is_empty(p)) {
        end_process(o);
        owner_start(o, false);
    }
    return true;
}

static bool move_batch(owner *o)
{
    if (o->phase == OWNER_IDLE)
        return false;
    if (o->phase == OWNER_PREPARED) {
        pump_write(&o->host.pump);
        o->phase = OWNER_WRITTEN;
        return true;
    }
    o->phase = OWNER_IDLE;
    o->wants_turn = true;
    pump_written(&o->host.pump);
    return true;
}

static bool perform_one(owner *o)
{
    effect *e = LIST_POP(&o->launched, effect, link);
    if (!e)
        return false;
    int64_t *due_ms = ARENA_NEW(&e->arena, int64_t);
    INVARIANT(due_ms);
    *due_ms = sim.now_ms + outside_perform(o, e);
    e->executor = due_ms;
    list_push(&o->performed, &e->link);
    return true;
}

static bool deliver_one(owner *o)
{
    LIST_EACH(&o->performed, effect, link, e) {
        if (*(const int64_t *)e->executor > sim.now_ms)
            continue;
        val text = val_get(val_get(e->result, "message"), "content");
        list_remove(&e->link);
        if (e->kind == EFFECT_MODEL && val_len(text) > 0)
            outlet_stream(&o->host, e, val_slice(text));
        outlet_close(&o->host, e);
        driver_finished(o->host.pump.driver, e);
        o->wants_turn = true;
        return true;
    }
    return false;
}

bool owner_step(owner *o)
{
    static bool (*const moves[])(owner *) = {take_turn, move_batch, perform_one, deliver_one};
    sim.current = o;
    unsigned first = sim_draw(COUNT_OF(moves));
    for (size_t i = 0; is_up(o) && i < COUNT_OF(moves); i++)
        if (moves[(first + i) % COUNT_OF(moves)](o))
            return true;
    return false;
}

int64_t owner_next_ms(const owner *o)
{
    if (!is_up(o))
        return 0;
    int64_t next_ms = pump_next_turn_ms(&o->host.pump);
    LIST_EACH(&o->performed, effect, link, e)
        next_ms = time_earlier(next_ms, *(const int64_t *)e->executor);
    return next_ms;
}

#include "sdk/pump/pump.h"

#include "engine/scope/scope.h"
#include "sdk/host/host.h"
#include "sdk/notify/notify.h"
#include "sdk/pump/world.h"

/* While a batch is being written turns are short, so that the next need not wait for one. */
enum { RUNS_IN_A_SHORT_TURN = 64 };
enum { CLAIM_AT_ONCE = 512, CLAIM_AGAIN_MS = 1000 };

bool pump_open(pump *p, pawl_host *host)
{
    *p = (pump){host, world_of(host), .claim_wanted = true};
    ticker_look_soon(&p->ticker);
    p->driver = driver_new(&p->world);
    return p->driver != NULL;
}

void pump_close(pump *p)
{
    driver_free(p->driver);
    ticker_free(&p->ticker);
    arena_free(&p->outlook.arena);
    arena_free(&p->errand_ids);
    buf_free(&p->next);
    buf_free(&p->batch);
    buf_free(&p->landed);
    arena_free(&p->claimed);
    *p = (pump){0};
}

static void warn(pump *p, const char *run_id, const char *what, const char *why)
{
    arena a = {0};
    val text = val_strf(&a, "%s: %s", what, why ? why : "out of memory");
    app_notify(&p->host->app, p->host, &(event){EVENT_WARNING, run_id, "", 0, text});
    arena_free(&a);
}

void pump_poll(pump *p)
{
    p->outlook.wanted = p->claim_wanted = true;
    board_fire(&p->host->board, NULL);
}

static const store_command *commands_of(const store_op *op, size_t *count)
{
    *count = op->type == OP_COMMIT   ? op->commit.command_count
             : op->type == OP_SUBMIT ? op->submit.command_count
                                     : 0;
    return op->type == OP_COMMIT ? op->commit.commands : op->submit.commands;
}

/* What a host that drives on demand claims: the families that are waited for, and its errands. */
static const char **wanted_roots(pump *p, size_t *count)
{
    const char **watched = board_roots(&p->host->board, &p->claimed, count);
    size_t errands = val_len(p->errands);
    const char **roots =
        watched && errands > 0 ? arena_array(&p->claimed, *count + errands, sizeof *roots) : NULL;
    if (!roots)
        return watched;
    memcpy((void *)roots, (const void *)watched, *count * sizeof *roots);
    for (size_t i = 0; i < errands; i++)
        roots[(*count)++] = arena_str(&p->claimed, val_str_or(val_at(p->errands, i), ""));
    p->errands = NULL;
    arena_free(&p->errand_ids);
    return roots;
}

static bool ticks(const pump *p)
{
    return !p->host->on_demand && !p->draining && !p->outlook.standing.away;
}

static void add_claim(pump *p)
{
    pawl_host *h = p->host;
    size_t room = driver_room(p->driver);
    if (!p->claim_wanted || room == 0)
        return;
    p->claim_wanted = false;
    p->wake_ms = 0;
    store_claim claim = {BUF_ITEMS(&h->app.workflow_names, const char *),
                         BUF_COUNT(&h->app.workflow_names, const char *),
                         .limit = room < CLAIM_AT_ONCE ? room : CLAIM_AT_ONCE};
    if (h->on_demand)
        claim.roots = wanted_roots(p, &claim.root_count);
    p->claim = (store_op){OP_CLAIM, .claim = claim, &p->claimed};
    p->claim_term = p->outlook.standing.term;
    store_op *op = &p->claim;
    p->claiming =
        !p->claimed.failed && (!h->on_demand || claim.root_count > 0) && buf_add(&p->batch, &op, sizeof op);
    if (p->claimed.failed || p->batch.failed)
        p->wake_ms = host_now(h) + CLAIM_AGAIN_MS;
    if (!p->claiming)
        arena_free(&p->claimed);
}

static void add_submissions(pump *p)
{
    board_take_submissions(&p->host->board, &p->submissions);
    LIST_EACH(&p->submissions, submission, link, s) {
        for (size_t i = 0; i < s->count; i++)
            s->ops[i]->result = STORE_FAILED; /* unless it gets into the batch */
        buf_add(&p->batch, s->ops, s->count * sizeof *s->ops);
        p->claim_wanted = true;
    }
}

static void tell_driver(pump *p)
{
    for (size_t i = 0; i < BUF_COUNT(&p->landed, store_op *); i++)
        driver_written(p->driver, BUF_ITEMS(&p->landed, store_op *)[i]);
    p->landed.failed = false;
    buf_truncate(&p->landed, 0);
}

bool pump_turn(pump *p)
{
    board *b = &p->host->board;
    if (!p->draining && board_is_stopped(b)) {
        p->draining = true;
        driver_drain(p->driver);
    }
    if (board_take(b, &b->written_directly))
        p->outlook.wanted = p->claim_wanted = true;
    outlook_check_lease(&p->outlook, p->host);
    /* A turn of its own, so that the host can start the effects before any scope runs. */
    if (p->writing && p->landed.len > 0) {
        tell_driver(p);
        return false;
    }
    p->next.failed = false;
    /* Commits that are ready go first, so that the disk is busy while the other runs take their turn. */
    if ((p->writing || p->next.len == 0) && !p->outlook.standing.away)
        driver_turn(p->driver, p->writing ? RUNS_IN_A_SHORT_TURN : SIZE_MAX, &p->next);
    if (p->writing)
        return false;
    buf spare = p->batch;
    p->batch = p->next;
    p->next = spare;
    p->commit_count = BUF_COUNT(&p->batch, store_op *);
    for (size_t i = 0; i < p->commit_count; i++)
        p->claim_wanted |= BUF_ITEMS(&p->batch, store_op *)[i]->commit.command_count > 0;
    add_submissions(p);
    p->claim_wanted |= ticks(p) && ticker_add(&p->ticker, p->host, &p->batch);
    if (p->wake_ms != 0 && p->wake_ms <= host_now(p->host)) {
        p->wake_ms = 0;
        p->claim_wanted = true;
    }
    p->claim_wanted |= board_take(b, &b->changed);
    add_claim(p);
    p->writing = outlook_begin(&p->outlook) || p->batch.len > 0 || p->submissions.count > 0;
    return p->writing;
}

void pump_write(pump *p)
{
    store_write(p->host->store, BUF_ITEMS(&p->batch, store_op *), BUF_COUNT(&p->batch, store_op *),
                host_now(p->host));
    outlook_read(&p->outlook, p->host);
}

static void hand_back(pump *p, const run_info *info)
{
    int64_t wake_ms = host_now(p->host) + CLAIM_AGAIN_MS;
    arena a = {0};
    store_op op = {OP_COMMIT,
                   .commit = {info->id, info->epoch, info->position, .inbox_read = info->inbox_read,
                              .status = RUN_WAITING, wake_ms},
                   &a};
    store_write(p->host->store, &(store_op *){&op}, 1, host_now(p->host));
    arena_free(&a);
    p->may_own_strays |= op.result == STORE_FAILED;
    p->wake_ms = time_earlier(p->wake_ms, wake_ms);
}

/* A write that was reported failed may have taken effect: a claim, or a commit whose repeat is then fenced.
 * Nobody takes a run from a living owner, so this one must let go. */
static void hand_back_strays(pump *p)
{
    arena a = {0};
    run_info *runs = NULL;
    size_t count = 0;
    const run_filter running = {RUN_BIT(RUN_RUNNING)};
    p->may_own_strays = p->outlook.standing.away || store_list_runs(p->host->store, &(store_reader){&a},
                                                                    &running, &runs, &count) != STORE_OK;
    for (size_t i = 0; i < count && !p->may_own_strays; i++)
        if (runs[i].owner == p->outlook.standing.owner && runs[i].owned &&
            !driver_holds(p->driver, runs[i].id))
            hand_back(p, &runs[i]);
    arena_free(&a);
    if (p->may_own_strays)
        p->wake_ms = time_earlier(p->wake_ms, host_now(p->host) + CLAIM_AGAIN_MS);
}

static void adopt_claimed(pump *p)
{
    const store_claim *claim = &p->claim.claim;
    bool is_stale = p->claim_term != p->outlook.standing.term;
    p->may_own_strays |= is_stale;
    if (p->claim.result != STORE_OK || is_stale) {
        p->wake_ms = time_earlier(p->wake_ms, host_now(p->host) + CLAIM_AGAIN_MS);
        return;
    }
    p->wake_ms = time_earlier(p->wake_ms, claim->next_wake_ms);
    p->claim_wanted |= claim->run_count == claim->limit;
    for (size_t i = 0; i < claim->run_count; i++) {
        const claimed_run *claimed = &claim->runs[i];
        if (p->landed.len > 0 && driver_holds(p->driver, claimed->info.id))
            tell_driver(p); /* it left in this same batch */
        if (claimed->damage) {
            warn(p, claimed->info.id, "the run is quarantined", claimed->damage);
            notify_of_damage(p->host, &claimed->info, claimed->damage);
            board_fire(&p->host->board, NULL);
        } else if (!driver_adopt(p->driver, claimed)) {
            hand_back(p, &claimed->info);
        }
    }
}

/* Once for each spell of trouble, since every write is tried again each second. */
static void report_failures(pump *p)
{
    const store_op *failed = p->claiming && p->claim.result != STORE_OK ? &p->claim : NULL;
    for (size_t i = 0; i < p->commit_count && !failed; i++) {
        const store_op *op = BUF_ITEMS(&p->batch, store_op *)[i];
        if (op->result == STORE_FAILED || op->result == STORE_DAMAGED)
            failed = op;
    }
    if (failed && !p->failing)
        warn(p, NULL, "nothing new will start until the store can be written", failed->why);
    if (failed || p->commit_count > 0)
        p->failing = failed != NULL;
}

static void follow_up(pump *p, const store_op *op)
{
    size_t count = 0;
    const store_command *commands = commands_of(op, &count);
    for (size_t i = 0; i < count; i++) {
        if (commands[i].type != COMMAND_START) {
            driver_poke(p->driver, commands[i].run);
        } else if (p->host->on_demand && op->type == OP_COMMIT &&
                   strcmp(commands[i].workflow, NOTIFY_WORKFLOW) == 0) {
            p->errands = val_append(&p->errand_ids, p->errands, val_str(&p->errand_ids, commands[i].run));
            p->claim_wanted = true;
        }
    }
    if (op->type == OP_COMMIT)
        p->wake_ms = time_earlier(p->wake_ms, op->commit.wake_ms);
}

void pump_written(pump *p)
{
    store_op **ops = BUF_ITEMS(&p->batch, store_op *);
    outlook_check_lease(&p->outlook, p->host);
    tell_driver(p);
    report_failures(p);
    ticker_notice(&p->ticker, ops, p->commit_count);
    for (size_t i = 0; i < BUF_COUNT(&p->batch, store_op *); i++) {
        if (ops[i]->result == STORE_OK)
            follow_up(p, ops[i]);
        p->may_own_strays |= i < p->commit_count ? ops[i]->result == STORE_FENCED
                                                 : ops[i] == &p->claim && ops[i]->result == STORE_FAILED;
        bool can_wait = p->next.len > 0 && ops[i]->result == STORE_OK;
        if (i < p->commit_count && !(can_wait && buf_add(&p->landed, &ops[i], sizeof *ops)))
            driver_written(p->driver, ops[i]);
    }
    ticker_written(&p->ticker, p->host);
    if (p->claiming)
        adopt_claimed(p);
    outlook_end(&p->outlook, p->host);
    if (p->may_own_strays)
        hand_back_strays(p);
    arena_free(&p->claimed);
    board_finish_submissions(&p->host->board, &p->submissions);
    buf_truncate(&p->batch, 0);
    p->writing = p->claiming = false;
}

int64_t pump_next_work_ms(const pump *p)
{
    int64_t driver_ms = p->outlook.standing.away ? 0 : driver_next_turn_ms(p->driver);
    if (p->writing)
        return p->landed.len > 0 ? 1 : driver_ms;
    if (p->next.len > 0 || p->outlook.wanted || (p->claim_wanted && driver_room(p->driver) > 0))
        return 1;
    return time_earlier(driver_ms, p->wake_ms);
}

int64_t pump_next_turn_ms(const pump *p)
{
    return time_earlier(pump_next_work_ms(p), ticks(p) && !p->writing ? p->ticker.next_ms : 0);
}

bool pump_is_empty(const pump *p)
{
    return !p->writing && driver_run_count(p->driver) == 0;
}

#include "engine/scope/call.h"

#include "engine/scope/nest.h"
#include "engine/value/json.h"
#include "engine/value/utf8.h"
#include "journal/base/limits.h"

#include <string.h>

/* A scope that never waits still commits this often, which bounds memory and lets a cancel in. */
enum { BATCH_RECORDS = 1024, BATCH_BYTES = 8 * 1024 * 1024 };

node *call_next(const scope *c)
{
    return node_next_child(c->node, c->cursor);
}

void call_pass(scope *c, node *n)
{
    c->cursor = n;
    c->sequence = n->sequence;
    c->fresh = false;
    if (!c->frame.error)
        c->ignored = 0;
}

bool call_name_is_valid(const char *name)
{
    return name && *name && strlen(name) <= LIMIT_ID_BYTES && utf8_valid_len(slice_of(name)) == strlen(name);
}

bool failure_unwinds(val failure)
{
    return val_failed_as(failure, "cancelled") || val_failed_as(failure, "halted") ||
           val_failed_as(failure, "restore");
}

static const char *describe(arena *a, call_kind kind, const char *name, val input)
{
    if (!input)
        return arena_printf(a, "%s \"%s\"", CALL_TRAITS[kind].name, name);
    return arena_printf(a, "%s \"%s\" with %s", CALL_TRAITS[kind].name, name, json_excerpt(a, input));
}

static _Noreturn void diverge(scope *c, const node *n, const char *expected, const char *found)
{
    arena *a = &c->arena;
    scope_stop_if_troubled(c);
    uint64_t position = n ? n->id : c->node->id;
    val why = val_fail(a, "diverged", "at position %llu the journal has %s, but the code %s",
                       (unsigned long long)position, expected, found);
    val data = val_object(a, "position", val_int(a, (int64_t)position), "expected", val_str(a, expected),
                          "found", val_str(a, found), NULL);
    why = val_fail_with(a, why, data);
    scope_stop_if_troubled(c);
    run_trouble(c->run, FATE_DIVERGED, why);
    scope_stop_if_troubled(c);
    invariant_broken(__FILE__, __LINE__, "a diverged scope went on");
}

_Noreturn void call_diverge(scope *c, const node *expected, const char *format, ...)
{
    arena *a = &c->arena;
    va_list args;
    va_start(args, format);
    const char *found = arena_vprintf(a, format, args);
    va_end(args);
    diverge(c, expected,
            expected ? describe(a, expected->kind, node_name(a, expected), NULL)
                     : arena_printf(a, "no more calls in \"%s\"", c->name),
            found);
}

void call_warn(scope *c, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    val text = val_vstrf(&c->run->batch.arena, format, args);
    va_end(args);
    run_emit(c->run, EVENT_WARNING, c->name, 0, text);
}

static slice begin_body(arena *a, const scope *c, uint64_t id, uint64_t sequence, const call *k)
{
    val fields[BEGIN_FIELDS] = {val_int(a, (int64_t)id),       val_int(a, (int64_t)c->node->id),
                                val_int(a, (int64_t)sequence), val_int(a, k->kind),
                                val_str(a, k->name),           k->input};
    return record_body(a, fields, BEGIN_FIELDS);
}

static void match(scope *c, const node *n, const call *k)
{
    arena packed = {0};
    slice body = begin_body(&packed, c, n->id, n->sequence, k);
    bool same = body.data && slice_equal(body, n->begin->record.body);
    c->arena.failed |= packed.failed;
    arena_free(&packed);
    if (same)
        return;
    arena *a = &c->arena;
    if (n->kind != k->kind || strcmp(node_name(a, n), k->name) != 0)
        call_diverge(c, n, "calls %s", describe(a, k->kind, k->name, NULL));
    val recorded = node_input(a, n);
    val input = k->input ? k->input : val_null();
    if (val_equal(recorded, input))
        return;
    if (!k->lenient)
        diverge(c, n, describe(a, n->kind, k->name, recorded),
                arena_printf(a, "calls it with %s", json_excerpt(a, input)));
    if (!c->run->warned)
        call_warn(c, "at position %llu the input of %s has changed; what is on record stands",
                  (unsigned long long)n->id, describe(a, k->kind, k->name, NULL));
    c->run->warned = true;
}

node *call_begin(scope *c, uint64_t sequence, const call *k)
{
    run *r = c->run;
    uint64_t id = r->tree.next_id;
    run_append(r, RECORD_BEGIN, begin_body(&r->batch.arena, c, id, sequence, k));
    scope_stop_if_troubled(c);
    return tree_find(&r->tree, id);
}

/* False if it had to wait, in which case anything may have changed. */
static bool may_begin(scope *c)
{
    run *r = c->run;
    if (r->replaying)
        scope_go_live(c);
    else if (BUF_COUNT(&r->batch.records, store_record) >= BATCH_RECORDS ||
             r->batch.arena.total > BATCH_BYTES)
        scope_commit_now(c);
    else if (run_is_held_back(r))
        scope_wait(c, (waiting){WAIT_DRAIN});
    else
        return true;
    return false;
}

static bool is_possible(scope *c, const call *k)
{
    const char *kind = CALL_TRAITS[k->kind].name;
    if (!call_name_is_valid(k->name))
        scope_fail(c, val_fail(&c->arena, "invalid", "the name of a %s must be 1 to %d bytes of UTF-8", kind,
                               LIMIT_ID_BYTES));
    else if (CALL_TRAITS[k->kind].scope && c->depth >= LIMIT_SCOPE_DEPTH)
        scope_fail(c, val_fail(&c->arena, "limit", "%s \"%s\" is nested more than %d scopes deep", kind,
                               k->name, LIMIT_SCOPE_DEPTH));
    else if (val_refused(k->input))
        scope_fail(c, k->input);
    else
        return true;
    call_ignore(c, MISUSE_WEIGHT);
    return false;
}

node *call_open(scope *c, const call *k)
{
    uint64_t sequence = ++c->sequence;
    node *next = call_next(c);
    bool skipped = (c->frame.error && !k->always) || !is_possible(c, k);
    if (next && next->sequence == sequence) {
        if (skipped)
            call_diverge(c, next, "skips it after the failure \"%s\"", val_failure_message(c->frame.error));
        match(c, next, k);
        call_pass(c, next);
        return next;
    }
    while (!skipped && (k->always || !c->cancelled)) {
        if (next || c->node->undo || c->node->end)
            call_diverge(c, next, "calls %s", describe(&c->arena, k->kind, k->name, NULL));
        if (may_begin(c)) {
            call_pass(c, call_begin(c, sequence, k));
            c->fresh = true;
            return c->cursor;
        }
    }
    if (!skipped)
        scope_fail(c, c->cancelled);
    call_ignore(c, 1);
    return NULL;
}

void call_ignore(scope *c, unsigned weight)
{
    c->ignored += weight;
    if (c->ignored > LIMIT_IGNORED_CALLS && c->children.count == 0)
        nest_close(c, c->frame.error);
}

void call_end(scope *c, node *n, const outcome *o)
{
    run *r = c->run;
    if (n != c->node)
        n->waiter = NULL;
    run_append(r, RECORD_END, record_end_body(&r->batch.arena, n->id, o));
    scope_stop_if_troubled(c);
}

outcome call_adopt(scope *c, node *n, arena *a)
{
    outcome o = {0};
    if (n->flags & ENDED_NEEDED)
        a = &c->arena;
    if (!record_outcome(a, n->end->record.body, &o) && !a->failed)
        run_trouble(
            c->run, FATE_BROKEN,
            val_fail(a, "damaged", "the result of call %llu cannot be read", (unsigned long long)n->id));
    scope_stop_if_troubled(c);
    if (o.carried) {
        c->spent = spend_of(val_at(o.carried, 0));
        c->once = val_is_true(val_at(o.carried, 1));
    }
    spend_add(&c->spent, o.spent);
    c->once |= (o.flags & ENDED_ONCE) != 0;
    for (size_t i = 0; i < val_len(o.undo); i++) {
        val step = val_at(o.undo, i);
        buf_add(&c->undo, &step, sizeof step);
    }
    for (size_t i = 0; i < val_len(o.queued); i++)
        c->queued = val_append(&c->arena, c->queued, val_at(o.queued, i));
    if (val_len(o.thread) == sizeof c->thread)
        memcpy(&c->thread, val_slice(o.thread).data, sizeof c->thread);
    return o;
}

val call_result(scope *c, node *n)
{
    val result = call_adopt(c, n, &c->arena).result;
    if (val_failed(result))
        scope_fail(c, result);
    return result;
}

node *call_enter(scope *c, const call *k, val *result)
{
    node *n = call_open(c, k);
    if (!n || n->end) {
        *result = n ? call_result(c, n) : c->frame.error;
        return NULL;
    }
    n->waiter = c;
    scope_go_live(c);
    return n;
}

val call_finish(scope *c, node *n, const outcome *o)
{
    call_end(c, n, o);
    return call_result(c, n);
}

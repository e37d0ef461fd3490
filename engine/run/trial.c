#include "engine/run/trial.h"

#include "engine/calls/flight.h"

/* If others' bodies take longer than this, the suspect goes ahead unmarked. Should it crash, the next process
 * tries it before anything else has begun. */
enum { SUSPECT_CRASHES = 2, PATIENCE_MS = 10000 };

static const node *open_step(const node *n)
{
    if (!n || n->end)
        return NULL;
    const node *found = n->kind == CALL_STEP ? n : open_step(n->undo);
    LIST_EACH(&n->children, node, link, child)
        found = found ? found : open_step(child);
    return found;
}

static void convict(run *r, uint32_t crashes)
{
    arena *a = &r->arena;
    const node *step = open_step(r->tree.root);
    run_trouble(r, FATE_BROKEN,
                val_fail(a, "crashed",
                         "its process ended %u times with no progress, the last while it ran alone%s%s%s",
                         crashes, step ? ", at step \"" : "", step ? node_name(a, step) : "",
                         step ? "\"" : ""));
}

void trial_judge(run *r, const run_info *info, const run_detail *detail)
{
    r->crashes = info->crashes;
    r->suspect = !r->checking && info->crashes >= SUSPECT_CRASHES;
    r->detail_changed |= detail->mark != 0;
    int64_t foretold = detail->mark < 0 ? -detail->mark : detail->mark;
    if (!r->suspect || foretold == 0 || info->crashes < foretold)
        return;
    /* A cancel needs only its undo steps. The mark is negative if even those crashed. */
    if (detail->mark > 0 && node_note(r->tree.root, "cancel")) {
        r->orphaned = true;
        return;
    }
    r->mark = detail->mark;
    convict(r, info->crashes);
}

static trial_ruling hold(run *r)
{
    list_push(&r->stage->held, &r->ready_link);
    return TRIAL_HOLD;
}

static bool has_work(const run *r)
{
    int64_t due_ms = scope_next_due_ms(r);
    return (due_ms != 0 && due_ms <= run_now(r)) || r->runnable.count > 0 || r->poked || r->guard.scope;
}

trial_ruling trial_admit(run *r)
{
    stage *s = r->stage;
    if (r->fate != FATE_GOING)
        return TRIAL_GO;
    if (!r->suspect)
        return s->stand && s->stand != r && s->in_session ? hold(r) : TRIAL_GO;
    if (s->stand == r && s->in_session) {
        if (!s->needs_mark)
            return TRIAL_GO;
        s->needs_mark = false;
        r->mark = (r->orphaned ? -1 : 1) * ((int64_t)r->crashes + 1);
        return TRIAL_MARK;
    }
    if (!has_work(r))
        return TRIAL_HOLD;
    if (!s->stand) {
        s->stand = r;
        s->patience_ms = run_now(r) + PATIENCE_MS;
    }
    return hold(r);
}

int64_t trial_call(stage *s, int64_t now_ms)
{
    if (!s->stand || s->in_session)
        return 0;
    s->needs_mark = s->bodies == 0 && s->writing == 0 && s->ready.count == 0;
    if (!s->needs_mark && now_ms < s->patience_ms)
        return s->patience_ms;
    s->in_session = true;
    list_remove(&s->stand->ready_link);
    list_push(&s->ready, &s->stand->ready_link);
    return 0;
}

static bool has_bodies(const run *r)
{
    LIST_EACH(&r->flights, flight, link, f)
        if (f->effect->code)
            return true;
    return false;
}

static bool is_heard_out(const run *r)
{
    return !r->suspect || r->fate != FATE_GOING || (!r->must_commit && !has_bodies(r));
}

void trial_review(run *r)
{
    r->suspect &= !r->progressed;
    if (r->stage->stand != r || !is_heard_out(r))
        return;
    r->mark = 0;
    r->detail_changed = r->stage->adjourning = true;
}

bool trial_adjourn(run *r, bool leaving)
{
    stage *s = r->stage;
    if (s->stand != r || (!leaving && (!s->adjourning || r->detail_changed)))
        return false;
    s->stand = NULL;
    s->in_session = s->adjourning = false;
    list_move_all(&s->ready, &s->held);
    return true;
}

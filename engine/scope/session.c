#include "engine/scope/session.h"

#include "engine/scope/thread.h"
#include "engine/shared/sessions.h"
#include "engine/value/pack.h"

#include <string.h>

static const char BASE[] = "thread:base";

typedef struct {
    const char *name;
    store_row row;
    val fields[SESSION_FIELDS];
    size_t place; /* of this scope in the line; its length if it is not in it */
} session;

static bool is_in_state(scope *c, const char *state)
{
    return val_is_str(val_at(node_note_value(&c->arena, c->node, "session"), 1), state);
}

static val ticket(const scope *c, arena *a)
{
    return VAL_LIST_OF(a, val_str(a, c->run->id), val_int(a, (int64_t)c->node->id));
}

/* It lives in the scope's scratch, until the next read. */
static session read_session(scope *c, const char *name)
{
    arena *a = &c->scratch;
    scope_stop_if_troubled(c);
    arena_free(a);
    const char *key = arena_printf(a, SESSION_ROWS "%s", name);
    scope_stop_if_troubled(c);
    session s = {name, run_read_row(c->run, a, key)};
    if (s.row.version > 0)
        val_unpack_fields(a, s.row.body, s.fields, SESSION_FIELDS);
    val mine = ticket(c, a);
    while (s.place < val_len(s.fields[SESSION_LINE]) &&
           !val_equal(val_at(s.fields[SESSION_LINE], s.place), mine))
        s.place++;
    scope_stop_if_troubled(c);
    return s;
}

static slice state_note(scope *c, const char *name, const char *state)
{
    arena *a = &c->run->batch.arena;
    return run_note_body(c->run, c->node, "session", VAL_LIST_OF(a, val_str(a, name), val_str(a, state)),
                         c->node);
}

/* False if someone else changed the row first. */
static bool write_session(scope *c, batch_mark mark, session *s, const char *state)
{
    run *r = c->run;
    arena *a = &r->batch.arena;
    s->fields[SESSION_UPDATED] = val_int(a, run_now(r));
    if (s->row.version == 0)
        s->fields[SESSION_CREATED] = s->fields[SESSION_UPDATED];
    s->row.key = arena_str(a, s->row.key);
    s->row.body = record_body(a, s->fields, SESSION_FIELDS);
    run_change(r, (row_change){ROW_PUT, ROW_REQUIRE_VERSION, s->row});
    run_stage(r, RECORD_NOTE, state_note(c, s->name, state));
    return scope_commit_guarded(c, mark, RUN_RUNNING);
}

static const char *run_at(const session *s, size_t place)
{
    return val_str_or(val_at(val_at(s->fields[SESSION_LINE], place), 0), NULL);
}

static void hold(scope *c, const session *s)
{
    run *r = c->run;
    run_append(r, RECORD_NOTE, state_note(c, s->name, "holding"));
    if (node_note(c->node, BASE))
        return;
    c->thread = s->row.pin;
    run_note(r, c->node, BASE, thread_head(c, &r->batch.arena));
    if (!digest_is_zero(&c->thread))
        run_keep_blob(r, (store_blob){c->thread});
}

static val wait_in_line(scope *c)
{
    for (const scope *outer = c->parent; outer; outer = outer->parent)
        if (outer->session && strcmp(outer->session, c->session) == 0)
            return val_fail(&c->arena, "invalid",
                            "session \"%s\" is already open in the enclosing scope \"%s\"", c->session,
                            outer->name);
    scope_go_live(c);
    while (!c->cancelled) {
        session s = read_session(c, c->session);
        val line = s.fields[SESSION_LINE];
        if (s.place == val_len(line)) {
            s.fields[SESSION_LINE] =
                val_append(&c->scratch, val_len(line) > 0 ? line : NULL, ticket(c, &c->scratch));
            write_session(c, run_mark(c->run), &s, "waiting");
        } else if (s.place > 0) {
            scope_wait(c, (waiting){WAIT_SESSION, .id = run_at(&s, s.place - 1), .name = c->session});
        } else {
            hold(c, &s);
            scope_stop_if_troubled(c);
            return NULL;
        }
    }
    return c->cancelled;
}

val session_enter(scope *c)
{
    if (!c->session || c->run->orphaned)
        return NULL;
    bool had_it = node_note(c->node, BASE) && (is_in_state(c, "holding") || is_in_state(c, "left"));
    val failure = had_it ? NULL : wait_in_line(c);
    thread_set_head(c, node_note_value(&c->arena, c->node, BASE));
    return failure;
}

static bool is_last(scope *c, const session *s)
{
    return val_equal(s->fields[SESSION_LAST], ticket(c, &c->scratch));
}

/* A turn that is retried or rerun began from an older head. What it said goes after what was said since. */
static digest head_after(scope *c, session *s)
{
    const digest mine = c->thread;
    val before = s->fields[SESSION_BEFORE_LAST];
    if (is_last(c, s) && val_len(before) == sizeof mine)
        memcpy(&s->row.pin, val_slice(before).data, sizeof mine);
    s->fields[SESSION_BEFORE_LAST] = val_bytes(&c->scratch, digest_slice(&s->row.pin));
    if (memcmp(&s->row.pin, &c->first_thread, sizeof mine) == 0)
        return mine;
    val messages = thread_read(c, &c->scratch, NULL);
    c->thread = c->first_thread;
    size_t earlier = val_len(thread_read(c, &c->scratch, NULL));
    c->thread = s->row.pin;
    for (size_t i = earlier; i < val_len(messages); i++)
        thread_add(c, val_at(messages, i));
    const digest joined = c->thread;
    c->thread = mine;
    return joined;
}

static void add_turn(scope *c, session *s)
{
    run *r = c->run;
    arena *a = &r->batch.arena;
    val id = val_str(a, r->id);
    if (is_last(c, s))
        return;
    s->fields[SESSION_LAST] = ticket(c, &c->scratch);
    const char *key = arena_printf(a, TURN_ROWS "%s/%012lld", s->name, (long long)++s->row.count);
    run_change(r, (row_change){ROW_PUT, .row = {key, .body = record_body(a, &id, 1)}, r->id});
}

bool session_leave(scope *c)
{
    run *r = c->run;
    if (!node_note(c->node, "session") || is_in_state(c, "left"))
        return false;
    const char *name = val_str_or(val_at(node_note_value(&c->arena, c->node, "session"), 0), "");
    bool held = is_in_state(c, "holding");
    for (;;) {
        session s = read_session(c, name);
        /* An orphan's thread was never checked. */
        if (r->orphaned)
            c->thread = c->first_thread;
        if (held)
            s.row.pin = head_after(c, &s);
        batch_mark mark = run_mark(r);
        if (held)
            add_turn(c, &s);
        if (run_at(&s, s.place + 1))
            run_send(r, message_wake(arena_str(&r->batch.arena, run_at(&s, s.place + 1))));
        val line = NULL;
        for (size_t i = 0; i < val_len(s.fields[SESSION_LINE]); i++)
            if (i != s.place)
                line = val_append(&c->scratch, line, val_at(s.fields[SESSION_LINE], i));
        s.fields[SESSION_LINE] = line;
        if (write_session(c, mark, &s, "left"))
            return true;
    }
}

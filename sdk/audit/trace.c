/* pawl_trace: the stages of a turn, read out of its calls, each with the audit rows that belong to it. */
#include "engine/shared/requests.h"
#include "engine/shared/status.h"
#include "sdk/agent/turn/pipeline.h"
#include "sdk/agent/turn/turn.h"
#include "sdk/audit/audit.h"

#include <string.h>

typedef struct {
    dossier *d;
    arena *a;
    val rows;
    size_t next_row;
    val events;
} tracing;

static bool is_inside(const node *n, const node *outer)
{
    while (n && n != outer)
        n = n->parent;
    return n != NULL;
}

/* The next rows, for as long as they have this hook, or with NULL, no hook of a stage of its own. */
static val take_rows(tracing *t, const char *hook, const node *before)
{
    val taken = val_list(t->a, NULL, 0);
    for (val row = NULL; (row = val_at(t->rows, t->next_row)); t->next_row++) {
        const node *of = tree_find(&t->d->tree, (uint64_t)val_int_or(val_get(row, "position"), 0));
        if (hook ? !val_key_is(row, "hook", hook)
                 : val_key_is(row, "hook", "pre_response") || (before && is_inside(of, before)))
            break;
        taken = val_append(t->a, taken, row);
    }
    return taken;
}

static val content(const tracing *t, val v)
{
    return val_is_null(v) ? NULL : mask_apply(&t->d->mask, t->a, value_for_report(t->a, v));
}

static val error_of(const tracing *t, val result)
{
    if (!val_failed(result))
        return NULL;
    return val_object(t->a, "code", val_str(t->a, val_failure_code(result)), "message",
                      content(t, val_str(t->a, val_failure_message(result))), NULL);
}

static void add_event(tracing *t, const char *name, int64_t time_ms, val details, val rows)
{
    val told = val_object(t->a, "event", val_str(t->a, name), "time", val_int(t->a, time_ms), NULL);
    for (size_t i = 0; i < val_len(details); i++)
        told = val_with(t->a, told, val_key_at(details, i).data, val_at(details, i));
    t->events = val_append(t->a, t->events, val_with(t->a, told, "audit", rows));
}

static int64_t time_of(const node *n)
{
    return (n->end ? n->end : n->begin)->record.time_ms;
}

static void add_request(tracing *t)
{
    const node *root = t->d->tree.root;
    val rows = take_rows(t, "pre_turn", NULL);
    bool refused = false;
    for (size_t i = 0; i < val_len(rows); i++)
        refused |= val_key_is(val_at(rows, i), "decision", "block");
    add_event(t, "turn.start", root->begin->record.time_ms,
              val_object(t->a, "message", content(t, node_input(t->a, root)), "opener",
                         val_get(t->d->settings, "opener"), "label", val_get(val_at(rows, 0), "label"),
                         "refused", val_bool(refused), NULL),
              rows);
}

/* As the agent file or the handler's registration gave it when the turn began. */
static val trace_text(const tracing *t, const node *turn, const char *name)
{
    val pipeline = pipeline_resolve(t->a, t->d->settings, node_note_value(t->a, turn->parent, "extensions"));
    val items = val_get(pipeline, val_get(t->d->settings, "opener") ? "openers" : "handlers");
    val text = val_get(val_at(items, pipeline_find(items, name)), "trace");
    return text ? text : val_str(t->a, name);
}

static void add_handler(tracing *t, const node *n, const char *name)
{
    arena *a = t->a;
    val reply = n->end ? node_result(a, n) : NULL;
    val rows = take_rows(t, NULL, node_next_child(n->parent, n));
    const char *told = !n->end ? "handler.start" : val_is_null(reply) ? "handler.pass" : "handler.end";
    add_event(t, told, time_of(n),
              val_object(a, "handler", val_str(a, name), "trace", trace_text(t, n->parent, name), "answer",
                         content(t, val_kind_of(reply) == VAL_STR ? reply : val_get(reply, "answer")),
                         "metadata", content(t, val_get(reply, "metadata")), "error", error_of(t, reply),
                         NULL),
              rows);
}

static void add_model(tracing *t, const node *llm)
{
    arena *a = t->a;
    val tools = val_list(a, NULL, 0);
    val model = NULL;
    LIST_EACH(&llm->children, node, link, round) {
        LIST_EACH(&round->children, node, link, made) {
            if (made->kind == CALL_TOOL)
                tools = val_append(a, tools, val_str(a, node_name(a, made)));
            if (made->kind == CALL_MODEL)
                model = val_str(a, node_name(a, made));
        }
    }
    val result = llm->end ? node_result(a, llm) : NULL;
    add_event(t, llm->end ? "model.end" : "model.start", time_of(llm),
              val_object(a, "model", model, "rounds", val_int(a, (int64_t)llm->children.count), "tools",
                         tools, "answer", val_failed(result) ? NULL : content(t, result), "error",
                         error_of(t, result), NULL),
              take_rows(t, NULL, NULL));
}

/* One for each text that was checked: a turn that is cancelled just after its answer has two. */
static bool add_guard(tracing *t)
{
    arena *a = t->a;
    val rows = val_list(a, NULL, 0);
    val blocking = NULL;
    val last = NULL;
    for (val row = NULL; (row = val_at(t->rows, t->next_row)); t->next_row++) {
        bool is_response = val_key_is(row, "hook", "pre_response");
        if (is_response && last && !val_equal(val_get(row, "digest"), val_get(last, "digest")))
            break;
        rows = val_append(a, rows, row);
        last = is_response ? row : last;
        if (is_response && !blocking && val_key_is(row, "decision", "block"))
            blocking = row;
    }
    if (last)
        add_event(t, "guard.end", val_int_or(val_get(last, "time"), 0),
                  val_object(a, "decision", val_str(a, blocking ? "block" : "allow"), "check",
                             val_get(blocking, "check"), "reason", val_get(blocking, "reason"), NULL),
                  rows);
    return last != NULL;
}

/* A budget on the whole run puts two scopes around the workflow. */
static const node *find_turn(arena *a, const node *n)
{
    LIST_EACH(&n->children, node, link, child) {
        if (child->kind == CALL_SCOPE && n->kind != CALL_BUDGET &&
            strcmp(node_name(a, child), TURN_SCOPE) == 0)
            return child;
        if (child->kind == CALL_BUDGET || n->kind == CALL_BUDGET)
            return find_turn(a, child);
    }
    return NULL;
}

static val trace(dossier *d)
{
    arena *a = &d->arena;
    if (strcmp(d->info.workflow, PAWL_AGENT) != 0)
        return val_fail(a, "invalid", "run %s is of the workflow \"%s\", and no agent's turn", d->info.id,
                        d->info.workflow);
    tracing t = {d, a, audit_rows(d)};
    add_request(&t);
    const node *turn = find_turn(a, d->tree.root);
    for (const node *n = NULL; turn && (n = node_next_child(turn, n));) {
        const char *name = node_name(a, n);
        if (n->kind == CALL_LLM)
            add_model(&t, n);
        else if (n->kind == CALL_SCOPE && strncmp(name, HANDLER_SCOPE, strlen(HANDLER_SCOPE)) == 0)
            add_handler(&t, n, name + strlen(HANDLER_SCOPE));
    }
    while (add_guard(&t))
        continue;
    const node *root = d->tree.root;
    val result = root->end ? node_result(a, root) : NULL;
    if (result)
        add_event(&t, "turn.end", time_of(root),
                  val_object(a, "answer", val_failed(result) ? NULL : content(&t, result), "error",
                             error_of(&t, result), NULL),
                  val_list(a, NULL, 0));
    val session = val_get(d->settings, "session");
    return val_object(a, "id", val_str(a, d->info.id), "agent", val_str(a, d->info.name), "session",
                      session ? session : val_null(), "status", val_str(a, status_name(d->info.status)),
                      "events", t.events, NULL);
}

pawl_val pawl_trace(pawl_host *h, const char *run_id)
{
    return dossier_read(h, __func__, run_id, trace, NULL);
}

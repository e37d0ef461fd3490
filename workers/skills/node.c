#include "workers/skills/node.h"

#include "engine/value/json.h"
#include "journal/base/descriptor.h"
#include "journal/base/limits.h"
#include "workers/process/child.h"
#include "workers/skills/script.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct node_process {
    node_plan plan;
    child child;
    buf line, unlogged;
    tail printed;
    int log_fd;
};

static void on_closed(void *owner)
{
    node_process *n = owner;
    buf_free(&n->line);
    buf_free(&n->unlogged);
    tail_free(&n->printed);
    free(n);
}

static void close_all(node_process *n)
{
    descriptor_close(&n->log_fd);
    child_close(&n->child);
}

static void add_to_log(node_process *n, slice piece, bool last)
{
    if (n->log_fd < 0)
        return;
    buf text = {0};
    buf_add(&n->unlogged, piece.data, piece.len);
    secrets_filter(n->plan.hidden, &n->unlogged, last, &text);
    if (descriptor_write(n->log_fd, buf_slice(&text)) != 0)
        descriptor_close(&n->log_fd); /* a full disk ends the log, and not the call */
    buf_free(&text);
}

static void hear_lines(node_process *n, slice piece)
{
    buf *line = &n->line;
    while (piece.len > 0) {
        bool whole = line_gather(line, &piece);
        if (whole && !line->failed)
            buf_truncate(line, line->len - 1);
        if (line->failed || line->len > LIMIT_SKILL_MESSAGE_BYTES) {
            child_shut(&n->child, CHILD_CHANNEL);
            n->plan.heard(n->plan.owner, (slice){NULL, line->len});
            return;
        }
        if (whole) {
            n->plan.heard(n->plan.owner, buf_slice(line));
            buf_truncate(line, 0);
        }
    }
}

static void on_heard(void *owner, child_stream from, slice piece)
{
    node_process *n = owner;
    if (from == CHILD_CHANNEL) {
        hear_lines(n, piece);
    } else {
        tail_add(&n->printed, n->plan.hidden, piece);
        add_to_log(n, piece, false);
    }
}

static void on_exited(void *owner)
{
    node_process *n = owner;
    int number = 0;
    process_state state = process_look(&n->child.process, &number);
    child_drain(&n->child, CHILD_CHANNEL);
    child_drain(&n->child, CHILD_OUT);
    add_to_log(n, slice_of(""), true);
    close_all(n);
    process_close(&n->child.process, false);
    n->plan.ended(n->plan.owner, state, number, &n->printed);
}

/* The call follows the host on standard input, where no other user can read its settings. It is JSON in a
 * string, because an object literal would treat the key __proto__ as code does. */
static bool write_script(buf *script, val call)
{
    buf json = {0};
    bool whole = json_write(&json, call, JSON_COMPACT);
    buf_add_str(script, SKILL_SCRIPT);
    json_write_string(script, buf_slice(&json));
    buf_free(&json);
    return whole && buf_add_str(script, ");\n");
}

static bool launch(node_process *n, problem *why)
{
    buf script = {0};
    bool whole = write_script(&script, n->plan.call) || problem_set(why, "out of memory");
    char *const argv[] = {"node", "-", (char *)n->plan.name, NULL}; /* the name is for ps */
    const slice input = buf_slice(&script);
    const child_plan plan = {argv,   n->plan.environment,  n->plan.folder,
                             &input, .merge_errors = true, .with_channel = true};
    int error = whole ? child_start(&n->child, &plan, why) : ENOMEM;
    buf_free(&script);
    if (error == ENOENT && access(plan.directory, X_OK) == 0)
        problem_set(why, "skills need Node.js 18 or later, and there is no \"node\" in PATH; install it");
    return !error;
}

static bool open_log(node_process *n, problem *why)
{
    const char *path = n->plan.log;
    n->log_fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0600) : -1;
    return !path || n->log_fd >= 0 || problem_set(why, "cannot write its log %s: %s", path, strerror(errno));
}

node_process *node_start(uv_loop_t *loop, const node_plan *plan, problem *why)
{
    static const child_hooks hooks = {on_heard, .exited = on_exited, .closed = on_closed};
    node_process *n = calloc(1, sizeof *n);
    if (!n) {
        problem_set(why, "out of memory");
        return NULL;
    }
    n->plan = *plan;
    child_init(&n->child, loop, &hooks, n);
    if (open_log(n, why) && launch(n, why))
        return n;
    close_all(n);
    return NULL;
}

bool node_send(node_process *n, val message)
{
    return child_send(&n->child, CHILD_CHANNEL, message);
}

bool node_is_running(const node_process *n)
{
    return child_is_running(&n->child);
}

void node_signal(node_process *n, int number)
{
    process_signal(&n->child.process, number);
}

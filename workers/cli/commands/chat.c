/* `chat`: each line is a turn of one session. */
#include "engine/value/utf8.h"
#include "journal/base/hash.h"
#include "journal/base/limits.h"
#include "sdk/agent/turn/pipeline.h"
#include "sdk/value/frame.h"
#include "workers/cli/commands/commands.h"
#include "workers/cli/drive/drive.h"
#include "workers/cli/drive/interrupts.h"
#include "workers/cli/view/standing.h"

#include <errno.h>
#include <poll.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

static const char WELCOME[] = "welcome";

typedef struct {
    cli *cli;
    val settings;
    const char *session;
    bool prompts; /* someone is typing */
    bool input_ended;
    buf unread;
    int code; /* of the turns so far */
} chat;

static void prompt(const chat *t)
{
    if (!t->prompts)
        return;
    pen_put(&t->cli->err, INK_BOLD, "> ");
    pen_flush(&t->cli->err);
    t->cli->err.column = 0; /* the terminal will echo the line break */
}

/* False if a signal ends the chat. */
static bool read_more(chat *t)
{
    cli *c = t->cli;
    struct pollfd sources[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = interrupts_fd(c->interrupts), .events = POLLIN}};
    if (poll(sources, COUNT_OF(sources), -1) < 0)
        return errno == EINTR;
    if (interrupts_take(c->interrupts)) {
        buf_truncate(&t->unread, 0);
        pen_end(&c->err);
        pen_line(&c->err, INK_DIM, "Ctrl-D or /exit leaves the chat.");
        prompt(t);
    } else if (!sources[1].revents) {
        char piece[4096];
        ssize_t len = read(STDIN_FILENO, piece, sizeof piece);
        t->input_ended = len == 0 || (len < 0 && errno != EINTR && errno != EAGAIN);
        buf_add(&t->unread, piece, len > 0 ? (size_t)len : 0);
    }
    return interrupts_code(c->interrupts) == 0;
}

static slice trimmed(slice line)
{
    line = utf8_without_mark(line);
    while (line.len > 0 && strchr(" \t\r", line.data[line.len - 1]))
        line.len--;
    return line;
}

/* A line, or the failure to make one. NULL when the chat is over. */
static val read_message(chat *t)
{
    prompt(t);
    const char *end = NULL;
    for (size_t seen = 0; !(end = memchr(buf_slice(&t->unread).data + seen, '\n', t->unread.len - seen));) {
        if (t->unread.failed || t->unread.len > LIMIT_VALUE_BYTES) {
            t->code = cli_fail(t->cli, CODE_USAGE, "a line of the input is too long to be a message");
            return NULL;
        }
        seen = t->unread.len;
        if (t->input_ended)
            break;
        if (!read_more(t))
            return NULL;
        seen = seen < t->unread.len ? seen : t->unread.len;
    }
    if (t->unread.len == 0)
        return NULL;
    size_t len = end ? (size_t)(end - t->unread.data) : t->unread.len;
    val message = val_strn(frame_arena(), trimmed((slice){t->unread.data, len}));
    buf_drop_front(&t->unread, len + (end != NULL));
    return val_is_str(message, "/exit") || val_is_str(message, "/quit") ? NULL : message;
}

/* False if it still holds the session, so that no other turn can follow. */
static bool see_through(chat *t, const char *run)
{
    bool ended = false;
    int code = drive_turn(t->cli, run, &ended);
    /* Someone who has seen a turn fail and typed on has dealt with it. A script has not. */
    if (!ended)
        t->code = code;
    else if (!t->prompts)
        t->code = cli_worse(t->code, code);
    return ended && interrupts_code(t->cli->interrupts) == 0;
}

static bool take_turn(chat *t, val message, val opener)
{
    const pawl_start_opts opts = {.name = format_member(val_get(t->settings, "agent"), "name"),
                                  .settings = pawl_with(t->settings, "opener", opener)};
    val id = pawl_start(t->cli->host, PAWL_AGENT, message, &opts);
    if (!val_failed(id))
        return see_through(t, val_slice(id).data);
    t->code = cli_refuse(t->cli, id);
    return false;
}

static val welcome_of(const chat *t)
{
    val openers = val_get(pipeline_of(t->cli->host, t->settings), "openers");
    val welcome = val_at(openers, pipeline_find(openers, WELCOME));
    return val_is_true(val_get(welcome, "enabled")) ? pawl_str(WELCOME) : NULL;
}

/* Turns that an earlier process left come first. */
static bool begin(chat *t)
{
    cli *c = t->cli;
    val session = pawl_session(c->host, t->session), line = val_get(session, "line");
    if (val_failed(session) && !val_failed_as(session, "not_found")) {
        t->code = cli_refuse(c, session);
        return false;
    }
    int64_t turns = val_int_or(val_get(session, "turns"), 0);
    if (t->prompts)
        pen_line(&c->err, INK_DIM, "Session %s, with %s so far. Ctrl-C cancels a turn, and Ctrl-D leaves.",
                 t->session, format_count(turns, "turn").text);
    for (size_t i = 0; i < val_len(line); i++) {
        pen_line(&c->err, INK_DIM, "Finishing the turn %s first.", val_str_or(val_at(line, i), ""));
        if (!see_through(t, val_str_or(val_at(line, i), "")))
            return false;
    }
    val opener = val_get(t->settings, "opener");
    if (!opener && turns == 0 && val_len(line) == 0)
        opener = welcome_of(t);
    return !opener || take_turn(t, NULL, opener);
}

/* Each turn has a frame of its own, so a long chat does not grow. */
static bool converse(chat *t)
{
    pawl_frame *scratch = pawl_frame_open();
    if (!scratch) {
        t->code = cli_refuse(t->cli, val_out_of_memory());
        return false;
    }
    val message = read_message(t);
    if (val_failed(message))
        cli_fail(t->cli, CODE_USAGE, "that line was not sent: %s", val_failure_message(message));
    if (val_failed(message) && !t->prompts)
        t->code = cli_worse(t->code, CODE_USAGE);
    bool more = message && (val_len(message) == 0 || take_turn(t, message, NULL));
    pawl_frame_close(scratch);
    return more;
}

static val new_session_name(void)
{
    digest random;
    char text[9];
    randombytes_buf(&random, sizeof random);
    digest_text(&random, text, sizeof text - 1);
    return pawl_strf("chat-%s", text);
}

static int run_chat(cli *c)
{
    chat t = {c, settings_read(c, c->operands[0]), .prompts = isatty(STDIN_FILENO) && c->err.terminal};
    if (!t.settings || !settings_open(c, t.settings, &(cli_opening){.create = true, .driving = DRIVE_ONE}))
        return CODE_USAGE;
    if (!val_get(t.settings, "session"))
        t.settings = pawl_with(t.settings, "session", new_session_name());
    t.session = format_member(t.settings, "session");
    if (t.prompts)
        interrupts_divert(c->interrupts);
    for (bool more = begin(&t); more;)
        more = converse(&t);
    buf_free(&t.unread);
    if (t.prompts && t.input_ended)
        pen_end(&c->err);
    if (!c->json && !cli_value(c, "quiet"))
        standing_put_command(c, &c->err, "To continue this chat:", "chat", c->operands[0],
                             pawl_as_str(pawl_strf("--session %s", t.session)));
    return interrupts_code(c->interrupts) ? interrupts_code(c->interrupts) : t.code;
}

static const cli_option OPTIONS[] = {
    {"session", "SESSION", "continue this conversation, or start it (default: a new one)"},
    {"opener", "NAME", "begin with this opener (default: `welcome`, in a new conversation)"},
    SETTINGS_OPTIONS,
    QUIET_OPTION,
    {NULL}};

const cli_command CHAT_COMMAND = {
    "chat",
    "AGENT.yaml",
    1,
    1,
    "Talk with an agent",
    "Each line is a turn. Approvals are asked in place, Ctrl-C cancels the turn under way, and Ctrl-D or\n"
    "/exit leaves. The lines may also come from a pipe.",
    OPTIONS,
    run_chat};

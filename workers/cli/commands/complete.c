/* `__complete`, which packaging/completion.sh asks what may follow the line in $PAWL_LINE. The line is not an
 * argument, since it may hold a password.
 * It prints "files" or "folders", for the shell to look for, or "words" and then each way to finish the last
 * word. What fits an operand or a value is told by the name that help gives it. */
#include "engine/shared/status.h"
#include "journal/store.h"
#include "sdk/value/frame.h"
#include "workers/cli/commands/commands.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { NEWEST_RUNS = 1000 };

typedef struct {
    const cli_command *command;
    const cli_option *pending; /* the option whose value comes next */
    size_t operand_count;
    bool options_end;
    const char *store;
    const char *word; /* the last, without its quotes */
} typed_line;

static const cli_option *option_named(const typed_line *t, slice name)
{
    const cli_option *tables[] = {GLOBAL_OPTIONS, t->command ? t->command->options : NULL};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const cli_option *option = tables[i]; option && option->name; option++)
            if (slice_equal(name, slice_of(option->name)))
                return option;
    return NULL;
}

/* If the word is --NAME=VALUE, it becomes the value of a pending option. */
static void split_at_equals(typed_line *t)
{
    const char *equals = strchr(t->word, '=');
    if (t->pending || t->options_end || !equals || strncmp(t->word, "--", 2) != 0)
        return;
    t->pending = option_named(t, (slice){t->word + 2, (size_t)(equals - t->word) - 2});
    if (t->pending)
        t->word = equals + 1;
}

static bool is_at_option(const typed_line *t)
{
    return !t->pending && !t->options_end && t->word[0] == '-';
}

static void take_word(typed_line *t)
{
    if (t->pending) {
        if (strcmp(t->pending->name, "store") == 0)
            t->store = t->word;
        t->pending = NULL;
    } else if (is_at_option(t) && t->word[1]) {
        const cli_option *option = option_named(t, slice_of(t->word + strspn(t->word, "-")));
        t->pending = option && option->value ? option : NULL;
        t->options_end = strcmp(t->word, "--") == 0;
    } else if (t->command) {
        t->operand_count++;
    } else {
        static const cli_command UNKNOWN = {.operands = ""};
        t->command = &UNKNOWN;
        for (const cli_command *const *command = COMMANDS; *command; command++)
            if (strcmp(t->word, (*command)->name) == 0)
                t->command = *command;
    }
}

/* Unquotes the word at `text` in place. Returns where the next starts, or NULL if the line ends in it. */
static char *read_word(typed_line *t, char *text)
{
    char *to = text, quote = 0;
    t->word = text;
    for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
        if (*text == quote)
            quote = 0;
        else if (!quote && strchr("'\"", *text))
            quote = *text;
        else if (*text == '\\' && text[1] && (!quote || (quote == '"' && strchr("$`\"\\", text[1]))))
            *to++ = *++text;
        else
            *to++ = *text;
    }
    char *next = *text ? text + 1 + strspn(text + 1, " \t\n") : NULL;
    *to = '\0';
    return next;
}

/* False if it ends in the program's name. */
static bool read_line(typed_line *t, char *text)
{
    text = read_word(t, text + strspn(text, " \t\n"));
    if (!text)
        return false;
    while (text) {
        text = read_word(t, text);
        split_at_equals(t);
        if (text)
            take_word(t);
    }
    return true;
}

/* No id or name needs quoting. One that did, from a store that was tampered with, must not reach a shell. */
static void offer(cli *c, const typed_line *t, const char *word)
{
    if (word && strncmp(word, t->word, strlen(t->word)) == 0 && strcmp(cli_quote(word), word) == 0)
        pen_line(&c->out, INK_PLAIN, "%s", word + strlen(t->word));
}

static void offer_options(cli *c, const typed_line *t, const cli_option *option)
{
    for (; option && option->name; option++)
        offer(c, t, arena_printf(frame_arena(), "--%s", option->name));
}

/* Only a folder: a key must not wait for a server. */
static bool open_store(cli *c, const typed_line *t)
{
    const char *path = t->store, *home = getenv("HOME");
    if (path && home && strncmp(path, "~/", 2) == 0) {
        path = arena_printf(frame_arena(), "%s%s", home, path + 1);
        if (!path)
            return false;
    }
    c->given_count = 0;
    if (path)
        c->given[c->given_count++] = (given_option){option_named(t, slice_of("store")), path};
    return store_is_folder(cli_store(c)) && cli_open(c, NULL);
}

static void offer_members(cli *c, const typed_line *t, val objects, const char *key)
{
    for (size_t i = 0; i < val_len(objects); i++)
        offer(c, t, val_str_or(val_get(val_at(objects, i), key), NULL));
}

/* What help calls the next operand. "[AGENT.yaml...]" gives AGENT, for this one and all after it. */
static slice next_operand(const typed_line *t)
{
    const char *name = t->command->operands;
    if (t->operand_count >= t->command->most_operands)
        return slice_of("");
    for (size_t i = 0; i < t->operand_count && strchr(name, ' '); i++)
        name = strchr(name, ' ') + 1;
    name += strspn(name, "[");
    return (slice){name, strcspn(name, " .|]")};
}

static bool is(slice name, const char *text)
{
    return slice_equal(name, slice_of(text));
}

static void offer_values(cli *c, const typed_line *t, slice name)
{
    if (is(name, "COMMAND"))
        for (const cli_command *const *command = COMMANDS; *command; command++)
            offer(c, t, (*command)->summary ? (*command)->name : NULL);
    else if (is(name, "STATUS"))
        for (run_status status = RUN_QUEUED; status < RUN_STATUS_COUNT; status++)
            offer(c, t, t->command != &GC_COMMAND || status_ended(status) ? status_name(status) : NULL);
    else if (is(name, "RUN") && open_store(c, t))
        offer_members(c, t, pawl_runs(c->host, &(pawl_runs_opts){.limit = NEWEST_RUNS}), "id");
    else if (is(name, "REQUEST") && open_store(c, t))
        offer_members(c, t, pawl_requests(c->host, NULL), "id");
    else if (is(name, "SESSION") && open_store(c, t))
        offer_members(c, t, pawl_sessions(c->host), "name");
    else if (is(name, "SCHEDULE") && open_store(c, t))
        offer_members(c, t, pawl_schedules(c->host), "name");
}

static int complete(cli *c)
{
    typed_line t = {0};
    char *text = arena_str(frame_arena(), getenv("PAWL_LINE"));
    if (!text || !read_line(&t, text))
        return cli_fail(c, CODE_USAGE, "this is for bash's completion, which sets PAWL_LINE");
    if (is_at_option(&t)) {
        pen_line(&c->out, INK_PLAIN, "words");
        offer_options(c, &t, t.command ? t.command->options : NULL);
        offer_options(c, &t, GLOBAL_OPTIONS);
        return CODE_OK;
    }
    slice name = t.pending   ? slice_of(t.pending->value ? t.pending->value : "")
                 : t.command ? next_operand(&t)
                             : slice_of("COMMAND");
    bool is_file = is(name, "FILE") || is(name, "YAML") || is(name, "AGENT");
    bool is_folder = is(name, "DIR") || is(name, "PLACE") || is(name, "TARGET");
    pen_line(&c->out, INK_PLAIN, "%s", is_file ? "files" : is_folder ? "folders" : "words");
    offer_values(c, &t, name);
    return CODE_OK;
}

const cli_command COMPLETE_COMMAND = {"__complete", "", 0, 0, .run = complete};

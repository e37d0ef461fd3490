/* From argv to a command, its options and its operands. getopt_long is no use here: it keeps global state
 * that belongs to the program, and takes abbreviations, which a later option would break. */
#include "engine/value/json.h"
#include "journal/base/limits.h"
#include "sdk/value/frame.h"
#include "sdk/value/text.h"
#include "workers/base/textfile.h"
#include "workers/cli/cli.h"

#include <ctype.h>
#include <string.h>

enum { MOST_NAMES = 64 };

const cli_option GLOBAL_OPTIONS[] = {
    {"store", "PLACE", "a folder or a postgres:// URL (default: $PAWL_STORE, else ./.pawl)"},
    {"json", NULL, "print JSON"},
    {"plugin", "FILE", "load workflows, tools, handlers and checks in C; may be repeated", .repeats = true},
    {"help", NULL, "describe the command", .repeats = true},
    {"version", NULL, "print the version"},
    {NULL}};

static const char *did_you_mean(const char *dashes, const char *word, const char *const *names, size_t count)
{
    const char *nearest = text_nearest(word, names, count);
    const char *text = nearest ? arena_printf(frame_arena(), " (did you mean %s%s?)", dashes, nearest) : NULL;
    return text ? text : "";
}

const cli_command *cli_find_command(cli *c, const char *name)
{
    const char *names[MOST_NAMES];
    size_t count = 0;
    for (; COMMANDS[count]; count++) {
        INVARIANT(count < MOST_NAMES);
        names[count] = COMMANDS[count]->summary ? COMMANDS[count]->name : NULL;
        if (strcmp(name, COMMANDS[count]->name) == 0)
            return COMMANDS[count];
    }
    cli_fail(c, CODE_USAGE, "unknown command \"%s\"%s; see `%s help`", name,
             did_you_mean("", name, names, count), cli_name(c));
    return NULL;
}

static const cli_option *find_option(cli *c, const char *word)
{
    const char *start = word + strspn(word, "-"), *names[MOST_NAMES];
    const char *name =
        strcmp(word, "-h") == 0 ? "help" : arena_copy(frame_arena(), start, strcspn(start, "="));
    /* One dash is kept free for short options. */
    bool is_spelled_out = word[1] == '-' || strcmp(word, "-h") == 0;
    const cli_option *tables[] = {GLOBAL_OPTIONS, c->command ? c->command->options : NULL};
    size_t count = 0;
    for (size_t i = 0; name && i < COUNT_OF(tables); i++) {
        for (const cli_option *option = tables[i]; option && option->name; option++) {
            INVARIANT(count < MOST_NAMES);
            names[count++] = option->name;
            if (is_spelled_out && strcmp(name, option->name) == 0)
                return option;
        }
    }
    cli_fail(c, CODE_USAGE, "unknown option %.*s%s; see `%s help%s%s`", (int)strcspn(word, "="), word,
             did_you_mean("--", name ? name : "", names, count), cli_name(c), c->command ? " " : "",
             c->command ? c->command->name : "");
    return NULL;
}

/* Not `-`, a negative number, or a message that starts with a dash. */
static bool is_option(const char *word)
{
    size_t dashes = strspn(word, "-");
    return (dashes == 1 || dashes == 2) && isalpha((unsigned char)word[dashes]) &&
           word[strcspn(word, "= \n")] != ' ';
}

/* Returns how many words it took; 0, having said why, for a bad option. */
static int take_option(cli *c, const char *word, const char *next)
{
    const cli_option *option = find_option(c, word);
    if (!option)
        return 0;
    const char *equals = strchr(word, '=');
    const char *value = equals ? equals + 1 : option->value && next && !is_option(next) ? next : "";
    if (option->value && !*value)
        cli_fail(c, CODE_USAGE, "--%s needs a value: --%s %s", option->name, option->name, option->value);
    else if (!option->value && equals)
        cli_fail(c, CODE_USAGE, "--%s takes no value", option->name);
    else if (!option->repeats && cli_value(c, option->name))
        cli_fail(c, CODE_USAGE, "--%s is given twice; keep one", option->name);
    else {
        c->given[c->given_count++] = (given_option){option, value};
        return value == next ? 2 : 1;
    }
    return 0;
}

static bool check_operands(cli *c)
{
    const cli_command *command = c->command;
    const char *space = *command->operands ? " " : "";
    if (c->operand_count < command->least_operands)
        cli_fail(c, CODE_USAGE, "an argument is missing; usage: %s %s %s", cli_name(c), command->name,
                 command->operands);
    else if (c->operand_count > command->most_operands)
        cli_fail(c, CODE_USAGE,
                 "\"%s\" is one argument too many (quote text that has spaces); usage: %s %s%s%s",
                 c->operands[command->most_operands], cli_name(c), command->name, space, command->operands);
    else
        return true;
    return false;
}

bool cli_parse(cli *c, int argc, char **argv)
{
    c->given = arena_array(frame_arena(), (size_t)argc + 1, sizeof *c->given);
    c->operands = arena_array(frame_arena(), (size_t)argc + 2, sizeof *c->operands);
    if (!c->given || !c->operands || !(argv = cli_hide_passwords(c, argc, argv))) {
        cli_fail(c, CODE_FAILED, "out of memory");
        return false;
    }
    bool options_end = false;
    for (int i = 1, taken = 1; i < argc; i += taken) {
        taken = 1;
        if (!options_end && strcmp(argv[i], "--") == 0)
            options_end = true;
        else if (!options_end && is_option(argv[i]))
            taken = take_option(c, argv[i], i + 1 < argc ? argv[i + 1] : NULL);
        else if (c->command)
            c->operands[c->operand_count++] = argv[i];
        else
            taken = (c->command = cli_find_command(c, argv[i])) != NULL;
        if (taken == 0)
            return false;
    }
    c->json = cli_value(c, "json") != NULL;
    if (cli_value(c, "version") || cli_value(c, "help") || !c->command) {
        c->operands[0] = c->command ? c->command->name : NULL;
        c->operand_count = c->command != NULL;
        c->command = cli_find_command(c, cli_value(c, "version") ? "version" : "help");
        return true;
    }
    return check_operands(c);
}

const char *cli_value(const cli *c, const char *option)
{
    for (size_t i = 0; i < c->given_count; i++)
        if (strcmp(c->given[i].option->name, option) == 0)
            return c->given[i].value;
    return NULL;
}

bool cli_count(cli *c, const char *option, int64_t *count)
{
    const char *text = cli_value(c, option);
    if (!text)
        return true;
    *count = text[strspn(text, "0123456789")] ? 0 : val_int_or(val_number(frame_arena(), slice_of(text)), 0);
    if (*count < 1)
        cli_fail(c, CODE_USAGE, "--%s must be a whole number from 1 up, not \"%s\"", option, text);
    return *count >= 1;
}

static bool read_value(cli *c, const char *what, const char *path, const char *given,
                       val (*convert)(arena *a, slice text), val *v)
{
    buf text = {0};
    val failure = path ? textfile_read(frame_arena(), path, LIMIT_VALUE_BYTES, &text) : NULL;
    *v = failure ? failure : convert(frame_arena(), path ? buf_slice(&text) : slice_of(given));
    buf_free(&text);
    if (failure)
        cli_fail(c, CODE_USAGE, "%s", val_failure_message(failure));
    else if (val_failed_as(*v, "json"))
        cli_fail(c, CODE_USAGE, "%s is not JSON: %s%s", path ? textfile_name(path) : what,
                 val_failure_message(*v),
                 !path && isalpha((unsigned char)*given) ? "; write text as '\"text\"'" : "");
    else if (val_failed(*v))
        cli_fail(c, CODE_USAGE, "%s: %s", what, val_failure_message(*v));
    return !val_failed(*v);
}

bool cli_json(cli *c, const char *what, const char *text, val *v)
{
    if (!text)
        return true;
    return read_value(c, what,
                      *text == '@'             ? text + 1
                      : strcmp(text, "-") == 0 ? text
                                               : NULL,
                      text, json_parse, v);
}

bool cli_text(cli *c, const char *what, const char *text, val *v)
{
    return !text || read_value(c, what, strcmp(text, "-") == 0 ? text : NULL, text, val_strn, v);
}

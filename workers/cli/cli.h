/* The command line's core: what a command is, what it was given, and the host that it works on.
 * To add a command, define a cli_command in commands/ and list it in commands/help.c.
 * Strings and values live in the frame that pawl_main opens. */
#pragma once

#include "workers/cli/print/format.h"

#include <pawl/pawl.h>

/* The exit codes, which are fixed. */
enum { CODE_OK, CODE_FAILED, CODE_USAGE, CODE_NEEDS_SOMEONE, CODE_CANCELLED };

typedef struct cli cli;

typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* what help calls its value; NULL for a switch */
    const char *help;
    bool repeats;
} cli_option;

typedef struct {
    const char *name;
    const char *operands; /* as help shows them */
    size_t least_operands, most_operands;
    const char *summary;
    const char *details;       /* for `help COMMAND`; may be NULL */
    const cli_option *options; /* ends with a NULL name; may be NULL */
    int (*run)(cli *c);        /* returns the exit code */
} cli_command;

typedef struct {
    const cli_option *option;
    const char *value; /* "" for a switch */
} given_option;

struct cli {
    const char *program; /* as it was typed, for commands that we suggest */
    char **words;        /* the arguments, passwords included; NULL follows the last */
    pawl_setup_fn setup;
    const cli_command *command;
    given_option *given;
    size_t given_count;
    const char **operands; /* NULL follows the last */
    size_t operand_count;
    bool json;
    pen out, err;
    pawl_host *host;               /* once it is open */
    struct interrupts *interrupts; /* while this process drives runs */
    struct live *live;             /* likewise */
    bool *retired;                 /* shared with its supervisor, if it has one */
};

extern const cli_option GLOBAL_OPTIONS[];
extern const cli_command *const COMMANDS[]; /* ends with NULL */

/* arguments.c */

/* Fills in the command, options and operands. False, having said why, for bad usage. */
bool cli_parse(cli *c, int argc, char **argv);
const cli_command *cli_find_command(cli *c, const char *name); /* NULL, having said why, if there is none */
const char *cli_value(const cli *c, const char *option);       /* NULL if it was not given */
/* These return false, having said why, for a bad value. Without one they leave the result as it is. */
bool cli_count(cli *c, const char *option, int64_t *count); /* a whole number from 1 up */
/* JSON as it is, `@FILE`, or `-` for standard input. `what` names it in messages. */
bool cli_json(cli *c, const char *what, const char *text, val *v);
/* Text as it is, or `-` for standard input. */
bool cli_text(cli *c, const char *what, const char *text, val *v);

/* cli.c */

/* Writes "PROGRAM: message" and returns `code`. */
int cli_fail(cli *c, int code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Writes the message of a host function's failure, and returns the exit code that goes with it. */
int cli_refuse(cli *c, val failure);
int cli_code_of(val failure);
/* The exit code of two outcomes together: the lowest but 0. */
int cli_worse(int code, int other);
/* Whether this process has any workflow but the agent's. */
bool cli_has_code(const cli *c);
/* The program's name, without its folder. */
const char *cli_name(const cli *c);
/* A command to paste: PROGRAM VERB ID REST, with the store and plugins that this process was given. `id` and
 * `rest` may be NULL. `rest` is not quoted. */
const char *cli_suggest(const cli *c, const char *verb, const char *id, const char *rest);
const char *cli_quote(const char *word); /* for a shell, if it needs it */

/* passwords.c */

/* Takes passwords out of the process's title. Returns the arguments as they were; NULL if out of memory. */
char **cli_hide_passwords(cli *c, int argc, char **argv);
const char *cli_printable(const char *location);
const char *cli_without_passwords(const cli *c, const char *message); /* cli_fail does this by itself */

/* open.c */

typedef enum {
    DRIVE_NONE,
    DRIVE_ONE,  /* the run that is waited for, telling what it does */
    DRIVE_MANY, /* the runs that are waited for, under a progress bar */
    DRIVE_ALL   /* every run in the store, with a log */
} cli_driving;

typedef struct {
    bool create;   /* make the store if there is none */
    bool no_store; /* only the program's code is wanted */
    cli_driving driving;
    const char *workflow; /* refuse, before the store is touched, unless this one is registered */
    void (*observer)(const pawl_event *event, void *data); /* may be NULL */
    void *observer_data;
    val agents; /* the settings of the agents whose schedules the host is to store */
} cli_opening;

/* Loads the plugins and opens c->host. NULL opens a store that exists, and drives nothing. False, having
 * said why, if it cannot. */
bool cli_open(cli *c, const cli_opening *how);
/* Waits for the steps in flight. pawl_main calls it for commands that do not. */
void cli_close(cli *c);
const char *cli_store(const cli *c); /* its folder or URL; show it through cli_printable */
/* True, having said so, if no --store was given and the usual one has not been made yet. To a command that
 * lists or resumes, that is a store with nothing in it. */
bool cli_store_is_unmade(cli *c);

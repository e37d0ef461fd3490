/* Opening the host for a command: plugins, the store, and the watch for Ctrl-C. */
#include "sdk/app/plugins.h"
#include "sdk/host/host.h"
#include "sdk/value/frame.h"
#include "workers/cli/cli.h"
#include "workers/cli/drive/crashes.h"
#include "workers/cli/drive/interrupts.h"
#include "workers/cli/drive/live.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 1000 };

typedef struct {
    const cli_opening *how;
    live *live;
    pawl_setup_fn *setups; /* the program's, then each plugin's */
    size_t setup_count;
} assembly;

static void add_setup(assembly *parts, pawl_setup_fn setup)
{
    for (size_t i = 0; i < parts->setup_count; i++)
        if (parts->setups[i] == setup)
            return;
    parts->setups[parts->setup_count++] = setup;
}

static bool gather_setups(cli *c, assembly *parts)
{
    parts->setups = arena_array(frame_arena(), c->given_count + 1, sizeof *parts->setups);
    if (!parts->setups) {
        cli_fail(c, CODE_FAILED, "out of memory");
        return false;
    }
    if (c->setup)
        add_setup(parts, c->setup);
    for (size_t i = 0; i < c->given_count; i++) {
        if (strcmp(c->given[i].option->name, "plugin") != 0)
            continue;
        problem p;
        pawl_setup_fn setup = plugin_open(c->given[i].value, &p);
        if (!setup) {
            cli_fail(c, CODE_USAGE, "%s", p.message);
            return false;
        }
        add_setup(parts, setup);
    }
    return true;
}

static void set_up(pawl_app *app)
{
    const assembly *parts = pawl_app_state(app);
    pawl_set_state(app, NULL); /* from here on the state is the program's own */
    for (size_t i = 0; i < parts->setup_count; i++)
        parts->setups[i](app);
    /* Told here, a misspelt name creates no store. */
    if (parts->how->workflow && !app_workflow(app, parts->how->workflow))
        app_note_mistake(app, app_lacks(app, &app->arena, parts->how->workflow));
    if (parts->how->observer)
        pawl_observe(app, parts->how->observer, parts->how->observer_data);
    for (size_t i = 0; i < val_len(parts->how->agents); i++)
        pawl_add_agent_schedules(app, val_at(parts->how->agents, i));
    bool is_batch = parts->how->driving == DRIVE_MANY && parts->how->workflow;
    if (parts->live)
        app_observe(app, live_observe, parts->live, is_batch ? LIVE_BATCH_EVENTS : ALL_EVENTS);
}

static void explain_unknown_workflow(cli *c, const char *wanted, val registered)
{
    buf names = {0};
    for (size_t i = 0; i < val_len(registered); i++)
        if (!val_is_str(val_at(registered, i), PAWL_AGENT))
            buf_printf(&names, "%s%s", names.len ? ", " : "", val_str_or(val_at(registered, i), ""));
    if (names.len > 0)
        cli_fail(c, CODE_USAGE, "there is no workflow \"%s\"; this program has: %s", wanted, names.data);
    else
        cli_fail(c, CODE_USAGE,
                 "there is no agent file or workflow \"%s\"; workflows come from --plugin FILE", wanted);
    buf_free(&names);
}

static bool prepare_to_drive(cli *c, cli_driving driving)
{
    /* A parent that ignores SIGCHLD passes that on, and the exit status of every tool would be lost. */
    (void)signal(SIGCHLD, SIG_DFL);
    /* A reader that goes away, such as `head`, must not cut a step short. */
    (void)signal(SIGPIPE, SIG_IGN);
    crashes_explain();
    c->live = live_open(c, driving);
    c->interrupts = c->live ? interrupts_start() : NULL;
    if (!c->interrupts)
        cli_fail(c, CODE_FAILED, "cannot watch for signals: %s", strerror(errno));
    return c->interrupts != NULL;
}

/* Else it would wait for good, as it does for a full disk. */
static bool refuses_seal(cli *c)
{
    const char *seal = "";
    (void)store_get_seal(c->host->store, &(store_reader){frame_arena()}, &seal);
    if (*seal)
        cli_fail(c, CODE_USAGE, "%s", seal);
    return *seal != '\0';
}

static bool is_away(const char *location, problem *p)
{
    bool away = false;
    if (!store_is_folder(location))
        store_close(store_open(location, &(store_options){.away = &away}, p));
    return away;
}

/* A worker outlasts an outage, so it also waits for the end of one that it starts in. False if it is asked to
 * stop meanwhile. Any other trouble is left for the real opening to report. */
static bool await_store(cli *c)
{
    struct pollfd stop = {interrupts_fd(c->interrupts), POLLIN};
    problem told = {""};
    problem p;
    for (int pause_ms = FIRST_PAUSE_MS; is_away(cli_store(c), &p);) {
        if (strcmp(p.message, told.message) != 0)
            pen_line(&c->err, INK_WARN, "Waiting for the store: %s", p.message);
        pen_flush(&c->err);
        told = p;
        if (poll(&stop, 1, pause_ms) > 0)
            return false;
        pause_ms = 2 * pause_ms < LONGEST_PAUSE_MS ? 2 * pause_ms : LONGEST_PAUSE_MS;
    }
    return true;
}

bool cli_open(cli *c, const cli_opening *how)
{
    assembly parts = {.how = how ? how : &(const cli_opening){0}};
    if (parts.how->driving != DRIVE_NONE && !prepare_to_drive(c, parts.how->driving))
        return false;
    parts.live = c->live;
    if (!gather_setups(c, &parts) || (parts.how->driving == DRIVE_ALL && !await_store(c)))
        return false;
    c->host =
        pawl_open(set_up, &(pawl_open_opts){.store = parts.how->no_store ? "memory:" : cli_value(c, "store"),
                                            .state = &parts,
                                            .must_exist = !parts.how->create && !parts.how->no_store,
                                            .on_demand = parts.how->driving != DRIVE_ALL});
    if (!c->host && val_failed_as(pawl_error(), "no_workflow"))
        explain_unknown_workflow(c, parts.how->workflow, val_failure_data(pawl_error()));
    else if (!c->host)
        cli_fail(c, CODE_USAGE, "%s", val_failure_message(pawl_error()));
    else if (c->interrupts)
        interrupts_aim(c->interrupts, c->host);
    return c->host && (parts.how->driving == DRIVE_NONE || !refuses_seal(c));
}

void cli_close(cli *c)
{
    if (c->interrupts)
        interrupts_aim(c->interrupts, NULL);
    if (c->host)
        pawl_close(c->host);
    if (c->interrupts)
        interrupts_end(c->interrupts);
    if (c->live)
        live_close(c->live);
    c->host = NULL;
    c->live = NULL;
    c->interrupts = NULL;
}

static bool is_missing_or_empty(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT;
    size_t entries = 0;
    while (entries <= 2 && readdir(folder))
        entries++;
    closedir(folder);
    return entries <= 2; /* "." and ".." */
}

const char *cli_store(const cli *c)
{
    const char *path = cli_value(c, "store") ? cli_value(c, "store") : getenv("PAWL_STORE");
    return path && *path ? path : "./.pawl";
}

bool cli_store_is_unmade(cli *c)
{
    const char *path = cli_store(c);
    if (cli_value(c, "store") || !store_is_folder(path) || !is_missing_or_empty(path))
        return false;
    if (c->json)
        pen_json(&c->out, pawl_list(NULL, 0));
    pen_line(&c->err, INK_PLAIN, "No runs yet: there is no store at %s.", path);
    return true;
}

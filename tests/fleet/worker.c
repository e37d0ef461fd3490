/* A user's program for tests of many workers. Its steps append "WHAT NAME PID" to ./ledger, which is the
 * world outside the store. */
#include <fcntl.h>
#include <pawl/pawl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void note(const char *what, pawl_val name)
{
    const char *line = pawl_as_str(pawl_strf("%s %s %d\n", what, pawl_as_str(name), (int)getpid()));
    int ledger = open("ledger", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (ledger < 0 || write(ledger, line, strlen(line)) < 0)
        abort();
    close(ledger);
}

static bool is_held(pawl_val name)
{
    return access("hold-all", F_OK) == 0 ||
           access(pawl_as_str(pawl_strf("hold-%d", (int)getpid())), F_OK) == 0 ||
           access(pawl_as_str(pawl_strf("hold-%s", pawl_as_str(name))), F_OK) == 0;
}

/* Stays while there is a ./hold-all, ./hold-PID or ./hold-NAME, unless it is told to stop. */
static pawl_val act(pawl_io *io, pawl_val name)
{
    note("begin", name);
    while (is_held(name) && !pawl_stopping(io))
        nanosleep(&(struct timespec){.tv_nsec = 20L * 1000 * 1000}, NULL);
    note(pawl_stopping(io) ? "stopped" : "end", name);
    return pawl_str("done");
}

static pawl_val pass(pawl_io *io, pawl_val name)
{
    (void)io;
    note("pass", name);
    return name;
}

/* It never says to try again, since a frozen worker may still be about to begin. */
static pawl_resolution settle(pawl_io *io, pawl_val name, pawl_val *result)
{
    (void)io;
    note("probe", name);
    *result = pawl_str("probed");
    return PAWL_RESOLVE_DONE;
}

static const pawl_step_def quick = {.name = "pass", .fn = pass};
static const pawl_step_def plain = {.name = "act", .fn = act};
static const pawl_step_def once = {.name = "act-once", .fn = act, .once = true};
static const pawl_step_def probed = {.name = "act-probed", .fn = act, .once = true, .probe = settle};

static pawl_val job(pawl_ctx *c, pawl_val name)
{
    pawl_step(c, &quick, name);
    pawl_val outcome = pawl_step(c, &probed, name);
    pawl_step(c, &quick, name);
    return outcome;
}

static pawl_val step(pawl_ctx *c, pawl_val name)
{
    return pawl_step(c, &plain, name);
}

static pawl_val step_once(pawl_ctx *c, pawl_val name)
{
    return pawl_step(c, &once, name);
}

static pawl_val two_steps(pawl_ctx *c, pawl_val name)
{
    step_once(c, name);
    return step(c, pawl_strf("after-%s", pawl_as_str(name)));
}

static pawl_val in_session(pawl_ctx *c, pawl_val name)
{
    return pawl_scope(c, "turn", step, name, &(pawl_scope_opts){.session = "shared"});
}

static pawl_val spender(pawl_ctx *c, pawl_val input)
{
    (void)input;
    pawl_val name = pawl_receive_signal(c, "go", NULL);
    pawl_spend(c, 0, 100);
    return step(c, name);
}

static pawl_val start_spender(pawl_ctx *c, pawl_val input)
{
    return pawl_child(c, "spender", input, NULL);
}

static pawl_val spenders(pawl_ctx *c, pawl_val items)
{
    return pawl_fork(c, "all", start_spender, items, NULL);
}

static void set_up(pawl_app *app)
{
    pawl_add_workflow(app, "job", job);
    pawl_add_workflow(app, "step", step);
    pawl_add_workflow(app, "once", step_once);
    pawl_add_workflow(app, "two-steps", two_steps);
    pawl_add_workflow(app, "spender", spender);
    pawl_add_workflow(app, "spenders", spenders);
    /* These let a test choose the worker. */
    const char *role = getenv("ROLE");
    if (role && strchr(role, 'a')) {
        pawl_add_workflow(app, "step-a", step);
        pawl_add_workflow(app, "session-a", in_session);
    }
    if (role && strchr(role, 'b')) {
        pawl_add_workflow(app, "step-b", step);
        pawl_add_workflow(app, "session-b", in_session);
    }
}

int main(int argc, char **argv)
{
    return pawl_main(argc, argv, set_up);
}

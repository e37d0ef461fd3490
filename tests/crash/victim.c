/* The program that test_kill.py kills: Pawl's command line, with a workflow whose steps write down all that
 * they do in the file $LEDGER. `victim inspect` prints what the store holds.
 *
 * $KILL_AT is "EVENT N US": SIGKILL comes US microseconds after the Nth such event in this process.
 *   body   a line is added to the ledger
 *   sync   a flush begins, which is in the middle of a commit
 *   start  the program starts */
#include <pawl/pawl.h>

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Global, because fdatasync has no other way to reach it. */
static struct {
    const char *event;
    atomic_long events_left;
    long delay_us;
} doom;

static void read_doom(const char *plan)
{
    char *rest = plan ? strchr(plan, ' ') : NULL;
    if (!rest)
        return;
    doom.event = plan;
    doom.events_left = strtol(rest, &rest, 10);
    doom.delay_us = strtol(rest, NULL, 10);
}

static void count_event(const char *event)
{
    if (!doom.event || strncmp(doom.event, event, strlen(event)) != 0 || --doom.events_left != 0)
        return;
    if (doom.delay_us == 0)
        raise(SIGKILL);
    timer_t timer;
    struct sigevent fatal = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = {.tv_nsec = doom.delay_us * 1000}};
    if (timer_create(CLOCK_MONOTONIC, &fatal, &timer) != 0 || timer_settime(timer, 0, &when, NULL) != 0)
        abort();
}

/* Takes the place of the C library's, for LMDB too. */
__attribute__((visibility("default"))) int fdatasync(int fildes)
{
    count_event("sync");
    return (int)syscall(SYS_fdatasync, fildes);
}

/* One write, so that the lines of steps that run side by side do not mix. */
static void write_ledger(const char *event, pawl_val facts)
{
    const char *path = getenv("LEDGER");
    pawl_val line = pawl_strf("%s\n", pawl_json(pawl_with(facts, "event", pawl_str(event))));
    int ledger = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (ledger < 0 || write(ledger, pawl_as_str(line), pawl_len(line)) != (ssize_t)pawl_len(line))
        abort();
    close(ledger);
    count_event("body");
}

/* Its result names the process, so a run's output shows which execution of each step counted. */
static pawl_val act(pawl_io *io, pawl_val input)
{
    pawl_val result = pawl_strf("%s by %d", pawl_get_str(input, "step"), (int)getpid());
    pawl_val facts = pawl_with(input, "key", pawl_str(pawl_idempotency_key(io)));
    facts = pawl_with(facts, "result", result);
    write_ledger("begin", facts);
    write_ledger("effect", facts);
    write_ledger("end", facts);
    return result;
}

static const pawl_step_def plain = {.name = "plain", .fn = act};
static const pawl_step_def once = {.name = "once", .fn = act, .once = true};

/* Runs the steps PLACE.plain and PLACE.once. Each is given the results so far, and adds its own. */
static pawl_val run_pair(pawl_ctx *c, const char *place, pawl_val results)
{
    const pawl_step_def *steps[] = {&plain, &once};
    for (size_t i = 0; i < 2; i++) {
        pawl_val input =
            pawl_object("step", pawl_strf("%s.%s", place, steps[i]->name), "after", results, NULL);
        pawl_val result = pawl_step(c, steps[i], input);
        results = pawl_append(results, result);
    }
    return results;
}

static pawl_val branch(pawl_ctx *c, pawl_val place)
{
    return run_pair(c, pawl_as_str(place), pawl_list(NULL, 0));
}

static pawl_val iteration(pawl_ctx *c, pawl_val state)
{
    int64_t round = pawl_get_int(state, "round");
    pawl_val place = pawl_strf("%s.round%" PRId64, pawl_get_str(state, "job"), round);
    pawl_val results = run_pair(c, pawl_as_str(place), pawl_get(state, "results"));
    if (round == 2)
        return pawl_halt(c, results);
    return pawl_with(pawl_with(state, "results", results), "round", pawl_int(round + 1));
}

static pawl_val job(pawl_ctx *c, pawl_val input)
{
    pawl_val name = pawl_get(input, "job");
    pawl_val results = run_pair(c, pawl_as_str(pawl_strf("%s.first", pawl_as_str(name))), pawl_list(NULL, 0));
    pawl_val places[] = {pawl_strf("%s.left", pawl_as_str(name)), pawl_strf("%s.right", pawl_as_str(name))};
    pawl_val branches = pawl_fork(c, "sides", branch, pawl_list(places, 2), NULL);
    for (size_t i = 0; i < 4; i++)
        results = pawl_append(results, pawl_at(pawl_at(branches, i / 2), i % 2));
    pawl_approve(c, "go-on", name, NULL);
    pawl_val state = pawl_object("job", name, "round", pawl_int(0), "results", results, NULL);
    return pawl_loop(c, "rounds", iteration, state);
}

void pawl_setup(pawl_app *app)
{
    pawl_add_workflow(app, "job", job);
}

static bool print_entry(pawl_val entry, void *unused)
{
    (void)unused;
    if (strcmp(pawl_get_str(entry, "kind"), "step") == 0)
        puts(pawl_json(entry));
    return true;
}

/* Prints each run's report and steps, one a line, and drives nothing. */
static int inspect(void)
{
    pawl_frame *frame = pawl_frame_open();
    pawl_host *host = pawl_open(NULL, &(pawl_open_opts){.on_demand = true});
    if (host) {
        pawl_val runs = pawl_runs(host, NULL);
        for (size_t i = 0; i < pawl_len(runs); i++) {
            const char *id = pawl_get_str(pawl_at(runs, i), "id");
            puts(pawl_json(pawl_report(host, id)));
            pawl_val outcome = pawl_history(host, id, print_entry, NULL);
            if (pawl_failed(outcome))
                puts(pawl_json(outcome));
        }
        pawl_close(host);
    }
    bool failed = pawl_error() != NULL;
    if (failed)
        fprintf(stderr, "%s\n", pawl_failure_message(pawl_error()));
    pawl_frame_close(frame);
    return failed;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "inspect") == 0)
        return inspect();
    read_doom(getenv("KILL_AT"));
    count_event("start");
    return pawl_main(argc, argv, pawl_setup);
}

#include "tests/faults/trial.h"

#include "sdk/host/host.h"
#include "sdk/value/frame.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_MS = 1000, PATIENCE_S = 90, OPEN_FOLDERS = 8 };

pawl_host *host;

static struct {
    const story *story;
    host_kind where;
    fault kind;
    size_t nth;
    bool restarted, starved; /* the last call was made again after it ran out of memory */
    bool asking_again;
    time_t deadline;
    pawl_frame *frame, *asking;
    arena *arena;
    char folder[PATH_MAX];
} now;

void blame(const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fprintf(stderr, "on the %s, failing %s %zu: %s\n", now.where == ON_KIT ? "test kit" : "real host",
            fault_name(now.kind), now.nth, text);
    _exit(1); /* a host's threads may be at work, so no later test could be trusted */
}

pawl_val json(const char *with_single_quotes)
{
    char *text = arena_str(frame_arena(), with_single_quotes);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    val parsed = json_parse(frame_arena(), slice_of(text));
    if (val_failed(parsed))
        blame("%s: %s", text, val_failure_message(parsed));
    return parsed;
}

const char *text_in(pawl_val object, const char *key)
{
    return val_str_or(val_get(object, key), "");
}

static const char *shown(val v)
{
    return val_failed(v) ? val_failure_message(v) : pawl_json(v);
}

void expect_json(pawl_val found, const char *with_single_quotes)
{
    if (!val_equal(found, json(with_single_quotes)))
        blame("expected %s, but found %s", with_single_quotes, shown(found));
}

void expect_text(const char *found, const char *expected)
{
    if (strcmp(found, expected) != 0)
        blame("expected <%s>, but found <%s>", expected, found);
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0 && fclose(file) == 0);
}

static void set_up(pawl_app *app)
{
    ledger_set_up(app);
    if (now.story->setup)
        now.story->setup(app);
}

/* On the kit, every program is taken for the target of a notification. */
static pawl_val hear_notification(pawl_io *io UNUSED, pawl_val program)
{
    val heard = val_get(program, "input");
    char label[64];
    snprintf(label, sizeof label, "told:%s", text_in(heard, "event"));
    ledger_add(label, text_in(heard, "id"), false);
    return NULL;
}

static pawl_val open_host(void)
{
    host = now.where == ON_KIT ? pawl_test_open(set_up, &(pawl_test_opts){.exec = hear_notification})
                               : pawl_open(set_up, &(pawl_open_opts){"store"});
    return host ? val_null() : pawl_error();
}

/* Only once a write has been tried again in vain. */
static void restart_if_stuck(void)
{
    if (now.kind != FAULT_DISK_RESTART || now.restarted || !host || faults_struck() < 2)
        return;
    now.restarted = true;
    if (now.where == ON_REAL_HOST)
        pawl_close(host);
    faults_disarm();
    granted(now.where == ON_KIT ? pawl_test_crash(host, 0, NULL) : open_host(), NULL);
}

void ask_begin(void)
{
    if (time(NULL) > now.deadline)
        blame("it does not come to an end: %s", host ? shown(pawl_runs(host, NULL)) : "");
    restart_if_stuck();
    now.starved &= now.asking_again;
    now.asking = pawl_frame_open();
    faults_shelter(false);
}

static bool tells_of_the_fault(val failure)
{
    const char *message = val_failure_message(failure);
    if (now.kind == FAULT_ALLOCATION)
        return strstr(message, "memory");
    return val_failed_as(failure, "store") && strstr(message, "the disk ");
}

pawl_val ask_end(pawl_val answer)
{
    faults_shelter(true);
    now.asking_again = val_failed(answer) && faults_struck() > 0 && tells_of_the_fault(answer);
    now.starved |= now.asking_again && now.kind < FAULT_WRITE;
    val kept = now.asking_again ? NULL : answer ? val_copy(now.arena, answer) : val_null();
    pawl_frame_close(now.asking);
    return kept;
}

pawl_val granted(pawl_val answer, const char *code_if_done_already)
{
    if (val_failed(answer) &&
        !(now.starved && code_if_done_already && val_failed_as(answer, code_if_done_already)))
        blame("a call failed with %s: %s", val_failure_code(answer), val_failure_message(answer));
    return answer;
}

void start(const char *workflow, const char *id, pawl_val input, pawl_val settings)
{
    const pawl_start_opts opts = {id, .settings = settings};
    expect_text(val_str_or(granted(ASK(pawl_start(host, workflow, input, &opts)), NULL), ""), id);
}

static pawl_val let_time_pass(void)
{
    if (now.where == ON_REAL_HOST) {
        usleep(1000);
        return NULL;
    }
    pump_poll(&host->pump); /* as a real host does each second */
    pawl_test_advance(host, WAIT_MS);
    return NULL;
}

void pass_time(void)
{
    ASK(let_time_pass());
}

pawl_val settle(const char *id)
{
    val report = NULL;
    do
        report = ASK(pawl_wait(host, id, &(pawl_wait_opts){.timeout_ms = WAIT_MS}));
    while (val_failed_as(report, "timeout"));
    return granted(report, NULL);
}

static bool may_lose_results(void)
{
    return now.kind != FAULT_WRITE && now.kind != FAULT_FULL_DISK;
}

static void answer(val wait)
{
    const char *id = text_in(wait, "id"), *kind = text_in(wait, "kind");
    if (strcmp(kind, "approval") == 0) {
        granted(ASK(pawl_decide(host, id, PAWL_APPROVE, NULL)), "too_late");
    } else if (strcmp(kind, "in_doubt") == 0 && may_lose_results()) {
        const char *label = ledger_label_of(text_in(wait, "idempotency_key"));
        val result = label ? pawl_str(label) : NULL;
        granted(ASK(pawl_resolve(host, id, label ? PAWL_RESOLVE_DONE : PAWL_RESOLVE_RETRY,
                                 &(pawl_command_opts){.by = "test", .value = result})),
                "too_late");
    } else if (strcmp(kind, "in_doubt") == 0 || strcmp(kind, "blocked") == 0) {
        blame("the run waits for %s", shown(wait));
    }
}

pawl_val attend(const char *id)
{
    for (;; pass_time()) {
        val report = settle(id), waits = val_get(report, "waiting");
        if (strcmp(text_in(report, "status"), "completed") == 0)
            return val_get(report, "output");
        if (!val_is_null(val_get(report, "error")))
            blame("the run has come to %s", shown(report));
        for (size_t i = 0; i < val_len(waits); i++)
            answer(val_at(waits, i));
    }
}

static void found_damage(const store_place *place, const char *why, void *data UNUSED)
{
    blame("%s %s is damaged: %s", place->kind, place->name, why);
}

static void check_store(void)
{
    problem p;
    if (store_verify(host->store, &(store_check){found_damage}, &p) != STORE_OK)
        blame("the store cannot be verified: %s", p.message);
    val runs = granted(pawl_runs(host, &(pawl_runs_opts){"completed"}), NULL);
    for (size_t i = 0; i < val_len(runs); i++) {
        val warnings = val_get(granted(pawl_replay(host, text_in(val_at(runs, i), "id")), NULL), "warnings");
        if (val_len(warnings) > 0)
            blame("a replay warns: %s", shown(warnings));
    }
}

static void enter(const story *s, host_kind where)
{
    const char *parent = getenv("TMPDIR");
    snprintf(now.folder, sizeof now.folder, "%s/pawl-test-XXXXXX",
             parent && *parent == '/' ? parent : "/tmp");
    assert_true(mkdtemp(now.folder) && chdir(now.folder) == 0);
    faults_shelter(true);
    ledger_reset();
    now.story = s;
    now.where = where;
    now.restarted = false;
    now.deadline = time(NULL) + PATIENCE_S;
    now.frame = pawl_frame_open();
    now.arena = frame_arena();
}

void trial_begin(const story *s, host_kind where)
{
    enter(s, where);
    granted(open_host(), NULL);
}

static int remove_one(const char *path, const struct stat *about UNUSED, int kind UNUSED,
                      struct FTW *place UNUSED)
{
    return remove(path);
}

void trial_end(void)
{
    check_store();
    pawl_close(host);
    host = NULL;
    const char *offence = ledger_offence(may_lose_results());
    if (offence)
        blame("%s", offence);
    pawl_frame_close(now.frame);
    assert_int_equal(chdir("/"), 0);
    nftw(now.folder, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static size_t play(size_t nth)
{
    const story *s = now.story;
    if (s->prepare) {
        trial_begin(s, now.where);
        s->prepare();
        faults_arm(now.kind, nth);
    } else {
        enter(s, now.where);
        faults_arm(now.kind, nth);
        granted(ASK(open_host()), NULL);
    }
    s->play();
    size_t places = faults_disarm();
    now.restarted = true;
    if (s->check)
        s->check();
    trial_end();
    return places;
}

void sweep_places(fault kind, size_t most_trials, size_t (*trial)(size_t nth))
{
    const char *choice = getenv("PAWL_SWEEP");
    size_t only = choice ? strtoul(choice, NULL, 10) : 0, struck = 0, trials = 0;
    now.kind = kind;
    size_t places = trial(now.nth = 0);
    size_t stride = choice ? 1 : (places + most_trials - 1) / most_trials;
    for (now.nth = only ? only : 1; now.nth <= (only ? only : places); now.nth += stride, trials++) {
        now.deadline = time(NULL) + PATIENCE_S;
        trial(now.nth);
        struck += faults_struck() > 0;
    }
    print_message("    failing %s N: %zu places, %zu trials, %zu struck\n", fault_name(kind), places, trials,
                  struck);
    assert_true(only || struck > 0 || (kind == FAULT_READ && places == 0));
}

void sweep(const story *s, host_kind where, fault kind, size_t most_trials)
{
    now.story = s;
    now.where = where;
    sweep_places(kind, most_trials, play);
}

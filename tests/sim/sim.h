/* The simulator. One seed is one small world: two owners and a client on one store in memory, a few generated
 * runs, people who answer them, and faults. Everything is drawn from the seed, on one thread, in virtual
 * time.
 *
 *   sim.c       chooses what happens next        workload.c  the generated workflows and turns
 *   owners.c    the hosts, and their faults      outside.c   the steps, and what they did to the world
 *   people.c    decisions, signals and cancels   shadow.c    what is on disk, checked as it is written
 *   verdict.c   the checks once all has settled  tally.c     how often each thing happened
 *   queues.c    the runs' places in queues */
#pragma once

#include "sdk/host/host.h"
#include "tests/sim/tally.h"

#include <pawl/pawl.h>

enum { OWNERS = 2, STEP_TIMEOUT_MS = 5000 };

#define SESSION "talk"
/* In two parts, so that no scanner takes this file for a leak. */
#define SECRET \
    "AKIA" \
    "QW3RT5YU7IO9PA2S"
#define SOUR "sour" /* a text that makes the program's own response check fail */

typedef enum { OWNER_DOWN, OWNER_IDLE, OWNER_PREPARED, OWNER_WRITTEN, OWNER_STALLED } owner_phase;

typedef struct {
    pawl_host host;
    owner_phase phase;
    uint64_t life;            /* the store's name for this process */
    list launched, performed; /* of effect */
    bool wants_turn, changed_build;
    event_tally next_write; /* the fault that its next write meets, or TALLY_COUNT */
} owner;

/* One step of a generated workflow, and what it has done to the world. */
typedef struct {
    const char *at, *key;
    bool begun, recorded; /* on disk */
    bool applied, undoable, undone;
    bool barred;   /* a `once` step that nobody has said may run again */
    bool admitted; /* its failure says that it may have acted */
} place;

typedef struct shadow_call {
    struct shadow_call *parent;
    call_kind kind;
    uint64_t last_sequence;
    place *place;
    val input;
    int64_t attempt; /* the last whose start is on disk */
    bool ended, cancelled, shields;
    const char *decided; /* what a person was told that they had decided */
} shadow_call;

typedef struct {
    bool holding;
    uint64_t in_line_since; /* by the count of entries into any line; 0 if it is in none */
} queue_standing;

typedef struct shadow_run {
    const char *id;
    struct shadow_run *root;
    buf calls; /* of shadow_call *, by id */
    run_status status;
    uint64_t epoch, holder; /* the life of the owner that holds it, or 0 */
    bool is_turn, cancel_accepted, answer_checked;
    bool acted, mismatched; /* in this epoch: it did something new; its code differed from its records */
    bool orphaned;          /* of a root: one of the family was wound down without its code */
    bool was_queued;
    uint32_t crashes; /* as its last claim said */
    size_t records, causes, receiving;
    int64_t signals_sent, signals_kept;
    queue_standing queue;
    val result;
} shadow_run;

typedef struct {
    uint64_t seed, random, digest;
    int64_t now_ms;
    uint64_t line_entries;
    bool stormy, tracing, clock_went_back;
    owner *current; /* whose pump is running */
    arena arena;
    buf runs; /* of shadow_run * */
    map places, keys, requests;
    char violation[512]; /* the first; empty if there is none */
} simulation;

extern simulation sim;
extern owner owners[OWNERS];
extern pawl_host *const client;

/* sim.c */
/* NULL if all was well, or else what was not. */
const char *sim_play(uint64_t seed, bool tracing);
uint64_t sim_mix(uint64_t *state);
unsigned sim_draw(unsigned below);
bool sim_one_in(unsigned n);
void sim_trace(const char *format, ...) PRINTF_LIKE(1, 2);
void sim_violated(const char *check, const char *format, ...) PRINTF_LIKE(2, 3);
#define REQUIRE(holds, check, ...) ((holds) ? (void)0 : sim_violated(check, __VA_ARGS__))

/* owners.c */
void owners_open(void);
void owners_close(void);
void owners_begin_seed(void);
void owners_end_seed(void);
bool owners_is_alive(uint64_t life);
bool owner_step(owner *o); /* false if it has nothing to do now */
void owner_poll(owner *o);
int64_t owner_next_ms(const owner *o); /* 0 for never */
void owner_start(owner *o, bool changed_build);
void owner_crash(owner *o);
void owner_evict(owner *o);
void owner_come_back(owner *o);

/* workload.c */
void workload_setup(pawl_app *app);
void workload_start(const char *id);

/* outside.c */
extern const pawl_step_def PLAIN_STEP, UNDOABLE_STEP, ONCE_STEP, PROBED_STEP, UNDO_STEP;
place *place_at(const char *at);
int64_t outside_perform(owner *o, effect *e); /* returns how long it takes */

/* people.c: false if nobody had anything to do. */
bool people_act(void);
void people_cancel(void);

/* shadow.c */
shadow_run *shadow_add(const char *id, shadow_run *parent, bool is_turn);
shadow_run *shadow_find(const char *id);
void shadow_written(const owner *o, const store_op *op);
void shadow_launched(const owner *o, const effect *e);
void shadow_observe(const pawl_event *heard, void *data);
#define RUN_COUNT BUF_COUNT(&sim.runs, shadow_run *)
#define RUN_AT(i) (BUF_ITEMS(&sim.runs, shadow_run *)[i])

/* queues.c. Roots have one queue, and children another. */
val queues_join(val settings, bool is_root);
void queues_note(shadow_run *r, val state);
void queues_check_launch(const shadow_run *r);
void queues_check_empty(void);

/* verdict.c */
void verdict_on_conversation(val messages);
void verdict_on_text(const char *text, const char *where);
void verdict_on_all(void);

/* A proxy on loopback in front of the test's PostgreSQL, which fails as a network can. There is one at a
 * time, on a thread of its own. */
#pragma once

#include "tests/store/kit.h"

/* What happens to the next connection on which the client sends COMMIT. */
typedef enum {
    CUT_NEVER,
    CUT_BEFORE, /* the server gets all that came before COMMIT, and both ends are closed */
    CUT_LATE,   /* likewise, but the server's end stays open, and gets the rest with proxy_deliver_late */
    CUT_DURING, /* the server gets it, and both ends are closed at once */
    CUT_AFTER,  /* both are closed in place of the answer */
    CUT_SILENT  /* the server gets it, and the client hears nothing more */
} commit_cut;

/* Returns the location of the test's store by way of the proxy, with these parameters added. */
const char *proxy_start(const char *parameters);
/* With `then_partition`, the cut begins a partition. */
void proxy_cut_commit(commit_cut how, bool then_partition);
void proxy_cut_after(size_t bytes); /* in either direction; 0 for never */
void proxy_partition(bool on);      /* while it is on nothing passes, and nothing is closed */
void proxy_deliver_late(void);      /* returns once the server has answered or closed */
unsigned proxy_cuts(void);
unsigned proxy_round_trips(void);

int proxy_end(void **state);
#define PROXY_TEST(name) cmocka_unit_test_setup_teardown(name, kit_begin, proxy_end)

/* Tries it every few milliseconds, and fails the test after two minutes. */
#define await(condition) for (int tries = 0; !(condition); pause_or_fail(&tries, #condition))
void pause_or_fail(int *tries, const char *condition);

#include "tests/workflow/live.h"

#include "tests/workflow/scratch.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

enum { MOST_HOSTS = 4, PATIENCE_S = 60 };

static pawl_host *hosts[MOST_HOSTS];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int tallies[TALLY_COUNT];

static pawl_host **slot_of(const pawl_host *host)
{
    size_t i = 0;
    while (i < MOST_HOSTS - 1 && hosts[i] != host)
        i++;
    assert_ptr_equal(hosts[i], host);
    return &hosts[i];
}

pawl_host *live_open(pawl_setup_fn setup, bool on_demand)
{
    pawl_host **slot = slot_of(NULL);
    *slot = pawl_open(setup, &(pawl_open_opts){"store", .on_demand = on_demand});
    assert_ok(pawl_error());
    return *slot;
}

void live_close(pawl_host *host)
{
    *slot_of(host) = NULL;
    pawl_close(host);
}

pawl_val live_wait(pawl_host *host, const char *run)
{
    return pawl_wait(host, run, &(pawl_wait_opts){.timeout_ms = PATIENCE_S * 1000});
}

static void tally_raise(tally t, int by)
{
    pthread_mutex_lock(&mutex);
    tallies[t] += by;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

void tally_add(tally t)
{
    tally_raise(t, 1);
}

bool tally_reaches(tally t, int count)
{
    const struct timespec until = {time(NULL) + PATIENCE_S};
    pthread_mutex_lock(&mutex);
    while (tallies[t] < count && pthread_cond_timedwait(&changed, &mutex, &until) == 0)
        continue;
    bool reached = tallies[t] >= count;
    pthread_mutex_unlock(&mutex);
    return reached;
}

int live_begin(void **state)
{
    memset(tallies, 0, sizeof tallies);
    return scratch_begin(state);
}

int live_end(void **state)
{
    tally_raise(RELEASED, INT_MAX / 2); /* a test that failed may have left bodies waiting */
    for (size_t i = 0; i < MOST_HOSTS; i++)
        if (hosts[i])
            live_close(hosts[i]);
    return scratch_end(state);
}

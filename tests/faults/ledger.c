#include "tests/faults/ledger.h"

#include "engine/value/value.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ENTRIES = 4096, TEXT_BYTES = 64 };

typedef struct {
    char label[TEXT_BYTES], key[TEXT_BYTES];
    size_t count;
    bool recorded;
} entry;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static entry entries[MOST_ENTRIES];
static size_t entry_count;
static char offence[4 * TEXT_BYTES];

static entry *find(const char *label)
{
    for (size_t i = 0; i < entry_count; i++)
        if (strcmp(entries[i].label, label) == 0)
            return &entries[i];
    return NULL;
}

static void accuse(const entry *e, const char *what)
{
    if (!*offence)
        snprintf(offence, sizeof offence, "\"%.*s\" %s", TEXT_BYTES, e->label, what);
}

void ledger_reset(void)
{
    entry_count = 0;
    *offence = '\0';
}

void ledger_add(const char *label, const char *key, bool once)
{
    pthread_mutex_lock(&mutex);
    entry *e = find(label);
    if (!e) {
        INVARIANT(entry_count < MOST_ENTRIES);
        *(e = &entries[entry_count++]) = (entry){0};
        snprintf(e->label, sizeof e->label, "%s", label);
        snprintf(e->key, sizeof e->key, "%s", key);
    }
    if (e->recorded)
        accuse(e, "ran again after its result was recorded");
    if (strcmp(e->key, key) != 0)
        accuse(e, "ran under two keys");
    if (e->count++ > 0 && once)
        accuse(e, "is a `once` step, and ran twice");
    pthread_mutex_unlock(&mutex);
}

static pawl_val act(pawl_io *io, pawl_val label)
{
    ledger_add(pawl_as_str(label), pawl_idempotency_key(io), false);
    return label;
}

static pawl_val act_once(pawl_io *io, pawl_val label)
{
    ledger_add(pawl_as_str(label), pawl_idempotency_key(io), true);
    return label;
}

static pawl_val take_back(pawl_io *io, pawl_val label)
{
    pawl_val opposite = pawl_strf("-%s", pawl_as_str(label));
    return pawl_failed(opposite) ? opposite : act(io, opposite);
}

static const pawl_step_def TAKE_BACK = {"take_back", take_back};
const pawl_step_def ACT = {"act", act};
const pawl_step_def ACT_ONCE = {"act_once", act_once, .once = true};
const pawl_step_def ACT_UNDOABLY = {"act_undoably", act, &TAKE_BACK};

static void observe(const pawl_event *event, void *data)
{
    (void)data;
    pthread_mutex_lock(&mutex);
    entry *e = event->kind == PAWL_EVENT_STEP_ENDED ? find(val_str_or(event->value, "")) : NULL;
    if (e)
        e->recorded = true;
    pthread_mutex_unlock(&mutex);
}

void ledger_set_up(pawl_app *app)
{
    pawl_add_step(app, &TAKE_BACK);
    pawl_observe(app, observe, NULL);
}

size_t ledger_count(const char *label)
{
    pthread_mutex_lock(&mutex);
    const entry *e = find(label);
    size_t count = e ? e->count : 0;
    pthread_mutex_unlock(&mutex);
    return count;
}

const char *ledger_label_of(const char *key)
{
    const char *label = NULL;
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < entry_count; i++)
        label = strcmp(entries[i].key, key) == 0 ? entries[i].label : label;
    pthread_mutex_unlock(&mutex);
    return label;
}

static int by_label(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *joined(bool sorted)
{
    static const char *labels[MOST_ENTRIES];
    static char text[MOST_ENTRIES * TEXT_BYTES + 1];
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < entry_count; i++)
        labels[i] = entries[i].label;
    if (sorted)
        qsort((void *)labels, entry_count, sizeof *labels, by_label);
    char *end = text;
    *end = '\0';
    for (size_t i = 0; i < entry_count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? " " : ""), labels[i]);
    pthread_mutex_unlock(&mutex);
    return text;
}

const char *ledger_in_order(void)
{
    return joined(false);
}

const char *ledger_sorted(void)
{
    return joined(true);
}

const char *ledger_offence(bool may_repeat)
{
    for (size_t i = 0; i < entry_count && !may_repeat; i++)
        if (entries[i].count > 1)
            accuse(&entries[i], "ran twice, though its result was never lost");
    return *offence ? offence : NULL;
}

#include "tests/faults/faults.h"

#include "journal/runs/runs.h"
#include "tests/faults/allocator.h"
#include "tests/unit/unit.h"

#include <stdatomic.h>
#include <string.h>

enum { FULL_DISK_WRITES = 4 };

static atomic_bool armed;
static _Atomic fault planned;
static atomic_size_t first, seen, struck;
static _Thread_local bool is_sheltered;

static const kv_methods *real;
static kv_methods watched;
static kv *last_opened;

const char *fault_name(fault kind)
{
    static const char *const names[] = {"allocation", "read", "write", "a spell from write",
                                        "all until a restart, from write"};
    return names[kind];
}

void faults_arm(fault kind, size_t nth)
{
    planned = kind;
    first = nth;
    seen = struck = 0;
    armed = true;
}

size_t faults_disarm(void)
{
    armed = false;
    return seen;
}

size_t faults_struck(void)
{
    return struck;
}

bool faults_shelter(bool sheltered)
{
    bool before = is_sheltered;
    is_sheltered = sheltered;
    return before;
}

static bool strikes(fault kind)
{
    if (!armed || kind != (planned < FAULT_WRITE ? planned : FAULT_WRITE) ||
        (kind != FAULT_WRITE && is_sheltered))
        return false;
    size_t number = ++seen;
    size_t length = planned == FAULT_DISK_RESTART ? SIZE_MAX
                    : planned == FAULT_FULL_DISK  ? FULL_DISK_WRITES
                                                  : 1;
    bool fails = first > 0 && number >= first && number - first < length;
    struck += fails;
    return fails;
}

bool allocation_must_fail(void)
{
    return strikes(FAULT_ALLOCATION);
}

store *__real_runs_open(kv *handle, problem *p);

static store_result begin(kv_txn *t)
{
    if (t->writable || !strikes(FAULT_READ))
        return real->begin(t);
    problem_set(t->problem, "the disk does not answer");
    return STORE_FAILED;
}

static store_result commit(kv_txn *t)
{
    if (!strikes(FAULT_WRITE))
        return real->commit(t);
    real->abort(t);
    problem_set(t->problem, "the disk is full");
    return STORE_FAILED;
}

static kv *watch(kv *handle)
{
    if (handle)
        handle->methods = &watched;
    return last_opened = handle;
}

static kv *open_again(kv *handle, problem *p)
{
    return watch(real->open_again(handle, p));
}

/* The stores that are open at one time must be of one kind. With lld, a handle that is opened again comes
 * here too. */
store *__wrap_runs_open(kv *handle, problem *p)
{
    if (handle && handle->methods != real && handle->methods != &watched) {
        real = handle->methods;
        watched = *real;
        watched.begin = begin;
        watched.commit = commit;
        watched.open_again = open_again;
    }
    return __real_runs_open(watch(handle), p);
}

static bool damage_first(kv_txn *t, kv_table table, const char *text)
{
    kv_pair pair;
    store_result result = real->seek(t, table, (slice){"", 1}, false, &pair);
    for (; result == STORE_OK; result = real->step(t, table, false, &pair)) {
        const char *found = memmem(pair.value.data, pair.value.len, text, strlen(text));
        if (!found)
            continue;
        arena a = {0};
        char *changed = arena_copy(&a, pair.value.data, pair.value.len), *room = NULL;
        slice key = {arena_copy(&a, pair.key.data, pair.key.len), pair.key.len};
        changed[found - pair.value.data] ^= 1;
        assert_int_equal(real->put(t, table, key, pair.value.len, &room), STORE_OK);
        memcpy(room, changed, pair.value.len);
        arena_free(&a);
        return true;
    }
    return false;
}

void faults_damage(const char *text)
{
    problem p;
    kv_txn t = {last_opened, &p, .writable = true};
    size_t damaged = 0;
    assert_int_equal(real->begin(&t), STORE_OK);
    for (kv_table table = 0; table < TABLE_COUNT; table++)
        while (damage_first(&t, table, text))
            damaged++;
    assert_int_equal(real->commit(&t), STORE_OK);
    assert_true(damaged > 0);
}

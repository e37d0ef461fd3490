/* An owner's number is the offset of the byte that it locks; once enlisted, it locks the next byte too. The
 * number is made of the time and the process id, so that opening a store writes nothing and the locks alone
 * say who is there. A lock belongs to the open file, so that handles in one process differ. */
#include "journal/kv/owners.h"

#include "journal/kv/marker.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { PID_BITS = 22, TIME_BITS = 39, ENLISTED_BYTES = 2 };

#define TIME_SPAN_MS (INT64_C(1) << TIME_BITS) /* 17 years */
#define PAST_ALL_OWNERS (INT64_C(1) << (TIME_BITS + PID_BITS + 1))

int64_t owner_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static uint64_t new_number(void)
{
    static _Atomic int64_t last_ms; /* no two owners in one process get the same time */
    int64_t before_ms = atomic_load(&last_ms);
    int64_t now_ms = owner_now_ms();
    int64_t taken_ms = 0;
    do
        taken_ms = now_ms > before_ms ? now_ms : before_ms + 1;
    while (!atomic_compare_exchange_weak(&last_ms, &before_ms, taken_ms));
    return ((uint64_t)(taken_ms % TIME_SPAN_MS) << PID_BITS | (uint64_t)getpid()) * ENLISTED_BYTES;
}

static store_owner read_number(uint64_t number)
{
    uint64_t fields = number / ENLISTED_BYTES;
    int64_t time_ms = (int64_t)(fields >> PID_BITS);
    int64_t spans = (owner_now_ms() - time_ms + TIME_SPAN_MS / 2) / TIME_SPAN_MS;
    return (store_owner){number, .pid = (int64_t)(fields % (1U << PID_BITS)), time_ms + spans * TIME_SPAN_MS};
}

static bool lock_bytes(int marker, uint64_t start, off_t len)
{
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = (off_t)start, .l_len = len};
    return fcntl(marker, F_OFD_SETLK, &lock) == 0;
}

int owner_begin(int folder, uint64_t *owner, problem *p)
{
    *owner = new_number();
    int marker = openat(folder, MARKER_FILE, O_RDONLY | O_CLOEXEC);
    if (marker >= 0 && lock_bytes(marker, *owner, 1))
        return marker;
    problem_set(p, "cannot lock " MARKER_FILE ": %m");
    if (marker >= 0)
        close(marker);
    return -1;
}

bool owner_enlist(int marker, uint64_t owner)
{
    return lock_bytes(marker, owner, ENLISTED_BYTES);
}

/* Any one lock that another holds in the range, or else one of the type F_UNLCK. */
static bool find_lock(int marker, off_t start, off_t len, struct flock *lock)
{
    *lock = (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = len};
    return fcntl(marker, F_OFD_GETLK, lock) == 0;
}

/* When in doubt, yes: taking an owner for dead would repeat its steps in flight. */
static bool is_locked_by_another(int marker, uint64_t start, off_t len)
{
    struct flock lock;
    return !find_lock(marker, (off_t)start, len, &lock) || lock.l_type != F_UNLCK;
}

bool owner_is_alive(int marker, uint64_t other_owner)
{
    return is_locked_by_another(marker, other_owner, 1);
}

bool owner_has_company(int marker)
{
    return is_locked_by_another(marker, 0, 0);
}

static bool list_between(int marker, off_t start, off_t end, buf *owners)
{
    struct flock lock;
    for (; start<end; start = lock.l_len> 0 ? lock.l_start + lock.l_len : end) {
        if (!find_lock(marker, start, end - start, &lock))
            return false;
        if (lock.l_type == F_UNLCK)
            return true;
        if (!list_between(marker, start, lock.l_start, owners))
            return false;
        store_owner owner = read_number((uint64_t)lock.l_start);
        if (lock.l_len == ENLISTED_BYTES)
            buf_add(owners, &owner, sizeof owner);
    }
    return true;
}

bool owners_list(int folder, buf *owners)
{
    int marker = openat(folder, MARKER_FILE, O_RDONLY | O_CLOEXEC); /* an owner's own cannot see its lock */
    bool listed = marker >= 0 && list_between(marker, 0, PAST_ALL_OWNERS, owners);
    if (marker >= 0)
        close(marker);
    return listed;
}

bool owners_describe(arena *a, const buf *found, store_owner **owners, size_t *count)
{
    char name[HOST_NAME_MAX + 1] = "";
    (void)gethostname(name, sizeof name - 1);
    const char *host = arena_str(a, name);
    store_owner *copy = found->failed ? NULL : (void *)arena_copy(a, found->data, found->len);
    if (!host || !copy)
        return false;
    *owners = copy;
    *count = BUF_COUNT(found, store_owner);
    for (size_t i = 0; i < *count; i++) {
        copy[i].host = host;
        copy[i].seen_ms = owner_now_ms();
    }
    return true;
}

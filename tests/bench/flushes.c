/* Counts flushes by standing in for the C library's functions, so that the count comes from the timed run and
 * owes nothing to Pawl's own word. */
#include "bench.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAND_IN __attribute__((visibility("default")))

static _Atomic int64_t flushes;

int64_t flushes_so_far(void)
{
    return flushes;
}

STAND_IN int fsync(int fd)
{
    flushes++;
    return (int)syscall(SYS_fsync, fd);
}

STAND_IN int fdatasync(int fildes)
{
    flushes++;
    return (int)syscall(SYS_fdatasync, fildes);
}

STAND_IN ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    if (fcntl(fd, F_GETFL) & O_DSYNC)
        flushes++;
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

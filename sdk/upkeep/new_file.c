#include "sdk/upkeep/new_file.h"

#include "journal/base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static int write_and_sync(int fd, slice bytes)
{
    int error = descriptor_write(fd, bytes);
    return error || fsync(fd) == 0 ? error : errno;
}

/* A folder may be writable and not readable, and some file systems have nothing to sync. */
static int sync_name(const char *path)
{
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == EACCES ? 0 : errno;
    int error = fsync(fd) == 0 || errno == EINVAL ? 0 : errno;
    close(fd);
    return error;
}

int new_file_write(const char *path, mode_t mode, slice bytes)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno;
    int error = write_and_sync(fd, bytes);
    close(fd);
    error = error ? error : sync_name(path);
    if (error)
        (void)unlink(path);
    return error;
}

#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[PATH_MAX];

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
    if (!*folder) {
        char pattern[PATH_MAX];
        const char *parent = getenv("TMPDIR");
        snprintf(pattern, sizeof pattern, "%s/pawl-fuzz-XXXXXX", parent && *parent ? parent : "/tmp");
        REQUIRE(mkdtemp(pattern) && realpath(pattern, folder));
        atexit(remove_folder);
    }
    return folder;
}

const char *scratch_file(arena *a, const char *name, slice content)
{
    const char *path = arena_printf(a, "%s/%s", scratch_folder(), name);
    unlink(path); /* ext4 would write a file that is truncated and filled again to the disk */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && write(fd, content.data, content.len) == (ssize_t)content.len);
    close(fd);
    return path;
}

/* An agent file can name other files, and a generated one must not reach a terminal or a device. */
val __real_textfile_read(arena *a, const char *path, size_t max_bytes, buf *text);

val __wrap_textfile_read(arena *a, const char *path, size_t max_bytes, buf *text)
{
    char real[PATH_MAX];
    size_t len = strlen(scratch_folder());
    if (!realpath(path, real) || strncmp(real, folder, len) != 0 || real[len] != '/')
        return val_fail(a, "invalid", "%s: it is not in the scratch folder", path);
    return __real_textfile_read(a, path, max_bytes, text);
}

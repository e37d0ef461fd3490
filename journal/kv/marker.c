#include "journal/kv/marker.h"

#include "journal/base/hash.h"
#include "journal/kv/owners.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT_FILE MARKER_FILE ".new"
#define BEFORE_FORMAT "pawl store\nformat "
#define BEFORE_IDENTITY "\nidentity "

static bool sync_folder(int base, const char *path)
{
    int fd = openat(base, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == EACCES; /* a folder that we may only pass through is not one that we made */
    bool synced = fsync(fd) == 0 || errno == EINVAL; /* some file systems have nothing to sync */
    close(fd);
    return synced;
}

/* Makes the folder and those above it. Each new name is synced, or a power cut could take the store. */
static bool make_folders(const char *path)
{
    char part[PATH_MAX];
    for (size_t end = 1; end <= strlen(path); end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        if (snprintf(part, sizeof part, "%.*s/..", (int)end, path) >= (int)sizeof part) {
            errno = ENAMETOOLONG;
            return false;
        }
        part[end] = '\0';
        if (access(part, F_OK) == 0)
            continue;
        if (mkdir(part, 0700) != 0 && errno != EEXIST)
            return false;
        part[end] = '/';
        if (!sync_folder(AT_FDCWD, part))
            return false;
    }
    return true;
}

int folder_enter(const char *path, bool create, problem *p)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno == ENOENT && create) {
        if (!make_folders(path)) {
            problem_set(p, "cannot make the folder: %m; choose another place for the store");
            return -1;
        }
        folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    if (folder < 0) {
        if (errno == ENOENT)
            problem_set(p, "there is no store here; check the path, or start a run to make one");
        else if (errno == ENOTDIR)
            problem_set(p, "this is a file, and a store is a folder; check the path");
        else
            problem_set(p, "cannot open the folder: %m");
        return -1;
    }
    if (TEMP_FAILURE_RETRY(flock(folder, LOCK_EX)) != 0) {
        problem_set(p, "cannot lock the folder: %m; keep the store on a local disk");
        close(folder);
        return -1;
    }
    return folder;
}

void folder_leave(int folder)
{
    (void)flock(folder, LOCK_UN); /* closing is not enough while a copy of the descriptor lives */
    close(folder);
}

static bool file_exists(int folder, const char *name)
{
    return faccessat(folder, name, F_OK, 0) == 0 || errno != ENOENT;
}

bool marker_exists(int folder)
{
    return file_exists(folder, MARKER_FILE);
}

static bool may_precede_a_store(const char *name, bool has_draft)
{
    if (strcmp(name, DATA_FILE) == 0 || strcmp(name, LOCK_FILE) == 0 || strcmp(name, DRAFT_FILE) == 0)
        return has_draft;
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, "lost+found") == 0;
}

static bool check_unused(int folder, problem *p)
{
    bool has_draft = file_exists(folder, DRAFT_FILE);
    if (!has_draft && file_exists(folder, DATA_FILE))
        return problem_set(p,
                           "this folder has a " DATA_FILE " but no " MARKER_FILE " file, so it is not a Pawl "
                           "store; if it was one, restore that file from a backup");
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    if (count < 0)
        return problem_set(p, "cannot list the folder: %m");
    bool unused = true;
    for (int i = 0; i < count; i++) {
        if (unused && !may_precede_a_store(entries[i]->d_name, has_draft))
            unused = problem_set(p,
                                 "this folder is not a Pawl store, and holds other files (\"%s\"); name "
                                 "a store, or a new or empty folder",
                                 entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return unused;
}

store_identity identity_new(void)
{
    store_identity identity;
    digest random;
    randombytes_buf(random.bytes, sizeof random.bytes);
    digest_text(&random, identity.text, sizeof identity.text - 1);
    return identity;
}

bool marker_draft(int folder, const store_identity *identity, problem *p)
{
    if (!check_unused(folder, p))
        return false;
    (void)unlinkat(folder, DATA_FILE, 0);
    (void)unlinkat(folder, LOCK_FILE, 0);
    int fd = openat(folder, DRAFT_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool written = fd >= 0 &&
                   dprintf(fd, BEFORE_FORMAT "%d" BEFORE_IDENTITY "%s\n", STORE_FORMAT, identity->text) > 0 &&
                   fsync(fd) == 0 && sync_folder(folder, ".");
    if (!written)
        problem_set(p, "cannot make a store here: %m");
    if (fd >= 0)
        close(fd);
    return written;
}

bool marker_publish(int folder, problem *p)
{
    /* The data file's name must be on disk before the marker's, which promises it. */
    return (sync_folder(folder, ".") && renameat(folder, DRAFT_FILE, folder, MARKER_FILE) == 0 &&
            sync_folder(folder, ".") && sync_folder(folder, "..")) ||
           problem_set(p, "cannot make a store here: %m");
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool marker_read(int folder, store_identity *identity, problem *p)
{
    char text[256] = "";
    int fd = openat(folder, MARKER_FILE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool was_read = fd >= 0 && read(fd, text, sizeof text - 1) >= 0;
    if (!was_read && errno == ENOENT)
        problem_set(p, "this folder is not a Pawl store (it has no " MARKER_FILE " file); check the path");
    else if (!was_read)
        problem_set(p, "cannot read " MARKER_FILE ": %m");
    if (fd >= 0)
        close(fd);
    if (!was_read)
        return false;

    const char *number = after_prefix(text, BEFORE_FORMAT);
    char *rest = text;
    long format = number ? strtol(number, &rest, 10) : 0;
    if (format > STORE_FORMAT)
        return problem_set(p, "the store has format %ld, and this Pawl reads only format %d; upgrade Pawl",
                           format, STORE_FORMAT);
    const char *name = after_prefix(rest, BEFORE_IDENTITY);
    size_t len = sizeof identity->text - 1;
    if (format != STORE_FORMAT || !name || strspn(name, ID_ALPHABET) != len)
        return problem_set(p, "the file " MARKER_FILE " is damaged; restore it from a backup");
    memcpy(identity->text, name, len);
    identity->text[len] = '\0';
    return true;
}

/* A read raises an inotify event as well as a write does, and leaves nothing to sync. The sender hears
 * it too, so an owner that is alone sends none. */
void hint_send(int marker)
{
    char byte = 0;
    if (owner_has_company(marker))
        (void)!pread(marker, &byte, 1, 0);
}

/* The marker is also closed when an owner dies. */
int hint_listen(int marker)
{
    char path[32]; /* by descriptor, since the folder may have been renamed */
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", marker);
    int listener = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (listener >= 0 && inotify_add_watch(listener, path, IN_ACCESS | IN_CLOSE_NOWRITE) < 0) {
        close(listener);
        return -1;
    }
    return listener;
}

void hint_clear(int listener)
{
    char events[1024];
    while (read(listener, events, sizeof events) == (ssize_t)sizeof events)
        continue;
}

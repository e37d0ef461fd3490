#include "tests/workflow/scratch.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 8 };

static char folder[PATH_MAX];

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

void scratch_remove(const char *path)
{
    nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

int scratch_begin(void **state)
{
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/pawl-test-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
    return mkdtemp(folder) && chdir(folder) == 0 ? rig_begin(state) : -1;
}

int scratch_end(void **state)
{
    int result = rig_end(state);
    scratch_remove(folder);
    return chdir("/") == 0 ? result : -1;
}

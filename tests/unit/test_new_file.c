#include "sdk/upkeep/new_file.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat synced[2];
static size_t syncs, failing_sync;

/* Takes the place of libc's. */
int fsync(int fd)
{
    assert_in_range(syncs, 0, COUNT_OF(synced) - 1);
    assert_int_equal(fstat(fd, &synced[syncs++]), 0);
    errno = EIO;
    return syncs == failing_sync ? -1 : 0;
}

static void a_file_stays_only_once_it_and_its_folder_are_synced(void **state)
{
    (void)state;
    char folder[] = "/tmp/pawl-XXXXXX", path[sizeof folder + sizeof "/new"];
    assert_non_null(mkdtemp(folder));
    (void)snprintf(path, sizeof path, "%s/new", folder);
    for (failing_sync = 1; failing_sync <= COUNT_OF(synced); failing_sync++, syncs = 0) {
        assert_int_equal(new_file_write(path, 0600, slice_of("whole")), EIO);
        assert_int_equal(access(path, F_OK), -1);
    }
    assert_int_equal(new_file_write(path, 0600, slice_of("whole")), 0);
    struct stat holder;
    assert_int_equal(stat(folder, &holder), 0);
    assert_int_equal(synced[0].st_size, 5);
    assert_int_equal(synced[1].st_ino, holder.st_ino);
    assert_int_equal(new_file_write(path, 0600, slice_of("other")), EEXIST);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_file_stays_only_once_it_and_its_folder_are_synced)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

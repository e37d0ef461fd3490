/* LMDB's real files against power loss. The test keeps an image of what the disk is sure to hold: the data
 * file as of the last sync, and what was since written synchronously. A cut leaves that, with none or a
 * random part of the sectors that have changed since. */
#include "tests/store/kit.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SECTOR_BYTES = 512, COMMITS = 60, CROWD = 12 };

typedef struct {
    const char *folder;
    uint64_t reported; /* commits that had been reported done */
} cut;

static struct {
    bool watching, ignores_syncs;
    uint64_t random, reported;
    buf sure, cuts;
} disk;

static void grow(buf *image, size_t len)
{
    size_t more = len > image->len ? len - image->len : 0;
    memset(buf_extend(image, more), 0, more);
}

static void add_cut(slice now, uint64_t percent_written)
{
    buf image = {0};
    buf_add(&image, disk.sure.data, disk.sure.len);
    for (size_t at = 0; at < now.len; at += SECTOR_BYTES) {
        if (next_random(&disk.random) % 100 >= percent_written)
            continue;
        grow(&image, at + SECTOR_BYTES);
        memcpy(image.data + at, now.data + at, MIN(SECTOR_BYTES, now.len - at));
    }
    cut made = {path_in(&fx.arena, fx.scratch, text("cut%zu", disk.cuts.len)), disk.reported};
    assert_int_equal(mkdir(made.folder, 0700), 0);
    write_file(path_in(&fx.arena, made.folder, "data.mdb"), buf_slice(&image));
    write_file(path_in(&fx.arena, made.folder, "pawl-store"), read_file(&fx.arena, store_file("pawl-store")));
    buf_add(&disk.cuts, &made, sizeof made);
    buf_free(&image);
}

static slice cut_power(void)
{
    disk.watching = false;
    slice now = read_file(&fx.arena, store_file("data.mdb"));
    add_cut(now, 0);
    add_cut(now, 1 + next_random(&disk.random) % 99);
    disk.watching = true;
    return now;
}

static void make_sure_of(slice file)
{
    buf_truncate(&disk.sure, 0);
    buf_add(&disk.sure, file.data, file.len);
}

/* These two stand in front of the C library's, for LMDB as well. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int fdatasync(int fd)
{
    slice now = disk.watching ? cut_power() : (slice){0};
    if (now.data && !disk.ignores_syncs)
        make_sure_of(now);
    return (int)syscall(SYS_fdatasync, fd);
}

__attribute__((visibility("default"))) ssize_t pwrite(int fd, const void *bytes, size_t len, off_t at)
{
    ssize_t written = syscall(SYS_pwrite64, fd, bytes, len, at);
    if (disk.watching && (fcntl(fd, F_GETFL) & O_DSYNC)) {
        cut_power();
        grow(&disk.sure, (size_t)at + len);
        memcpy(disk.sure.data + at, bytes, len);
    }
    return written;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static slice nth_body(uint64_t n)
{
    return long_body(n, n % 7 == 0 ? 9000 : 40 * (n % 20));
}

/* Each commit adds a record to one run, and either starts another or purges it, so that pages are reused.
 * In the second half the batches are crowded, so that a start leaves a layer and a purge folds it. */
static void work_through_cuts(bool ignores_syncs)
{
    start_and_take("main");
    make_sure_of(read_file(&fx.arena, store_file("data.mdb")));
    disk.ignores_syncs = ignores_syncs;
    disk.reported = 0;
    disk.watching = true;
    for (uint64_t n = 0; n < COMMITS; n++) {
        store_command side = {COMMAND_START,      "side",
                              .workflow = "flow", .records = record(long_body(n + COMMITS, 6000)),
                              .record_count = 1,  .past = &(store_past){RUN_COMPLETED, .replay_from = 1}};
        store_op *ops[CROWD] = {append_op("main", nth_body(n)),
                                n % 2 ? purge_op("side") : submit_op(&side, 1)};
        for (size_t i = 2; i < CROWD; i++)
            ops[i] = submit_op(NULL, 0);
        store_write(fx.store, ops, n < COMMITS / 2 ? 2 : CROWD, fx.now_ms);
        assert_true(ops[0]->result == STORE_OK && ops[1]->result == STORE_OK);
        disk.reported++;
        cut_power();
    }
    disk.watching = false;
}

static const cut *examined;

static void examine_cut(void)
{
    if (disk.ignores_syncs)
        close(STDERR_FILENO);
    fx.store = open_store(examined->folder, NULL);
    assert_string_equal(verify(&(store_check){0}), "");
    uint64_t commits = info("main").position;
    assert_in_range(commits, examined->reported, examined->reported + 1);
    assert_int_equal(find_run("side"), commits % 2 ? STORE_OK : STORE_NOT_FOUND);
    const store_record *records = read_all("main", commits);
    for (uint64_t n = 0; n < commits; n++)
        assert_slice_equal(records[n].body, nth_body(n));
    take("main");
    append("main", body("and on"));
}

/* With `only_first`, it stops at the first. */
static size_t count_bad_cuts(bool only_first)
{
    size_t bad = 0;
    assert_true(BUF_COUNT(&disk.cuts, cut) >= (size_t)COMMITS * 6);
    for (size_t i = 0; i < BUF_COUNT(&disk.cuts, cut) && !(only_first && bad); i++) {
        examined = &BUF_ITEMS(&disk.cuts, cut)[i];
        bad += wait_for(spawn(examine_cut)) != 0;
    }
    buf_free(&disk.cuts);
    buf_free(&disk.sure);
    return bad;
}

static void a_power_cut_loses_no_reported_commit_and_leaves_no_half_batch(NO_STATE)
{
    work_through_cuts(false);
    assert_int_equal(count_bad_cuts(false), 0);
}

static void a_disk_that_ignores_syncs_fails_the_same_checks(NO_STATE)
{
    work_through_cuts(true);
    assert_int_equal(count_bad_cuts(true), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_power_cut_loses_no_reported_commit_and_leaves_no_half_batch),
        STORE_TEST(a_disk_that_ignores_syncs_fails_the_same_checks),
    };
    return run_on_disk(tests, COUNT_OF(tests));
}

/* LMDB: making and opening a store's folder, and refusing what is not one. */
#include "journal/kv/lmdb/environment.h"
#include "tests/store/kit.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const store_options CREATE = {.create = true};

static const char *scratch_path(const char *name)
{
    return path_in(&fx.arena, fx.scratch, name);
}

/* The names in a folder, and a hash of each file. */
static const char *contents(const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    const char *all = text("%d", count);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        slice bytes = name[0] == '.' ? slice_of("") : read_file(&fx.arena, path_in(&fx.arena, folder, name));
        all = text("%s %s:%llx", all, name, (unsigned long long)hash_checksum(bytes, 0));
        free(entries[i]);
    }
    free(entries);
    return all;
}

static void assert_refused(const char *location, const store_options *options, const char *reason)
{
    problem p;
    const char *before = contents(location);
    assert_null(store_open(location, options, &p));
    assert_says(p.message, reason);
    assert_says(p.message, location);
    assert_string_equal(contents(location), before);
}

static void fill_and_close(void)
{
    start_and_take("a");
    append("a", long_body(1, 200000));
    close_store(fx.store);
}

static void a_store_is_made_with_the_folders_above_it_and_is_private(NO_STATE)
{
    mode_t mask = umask(0);
    const char *path = scratch_path("deep/é and spaces/store/");
    become(open_store(path, &CREATE));
    umask(mask);
    start("a");
    const char *names[] = {".", "pawl-store", "data.mdb", "lock.mdb"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct stat file;
        assert_int_equal(stat(path_in(&fx.arena, path, names[i]), &file), 0);
        assert_int_equal(file.st_mode & 077, 0);
    }
    assert_true(file_bytes(path_in(&fx.arena, path, "data.mdb")) < 1000000);
}

static void everything_is_there_after_reopening(NO_STATE)
{
    start_and_take("a");
    append("a", long_body(1, 3000));
    append("a", body("the newest"));
    assert_ok(send_message("a", body("mail")));
    reopen();
    claimed_run *run = take("a");
    assert_int_equal(run->record_count, 2);
    assert_slice_equal(run->records[0].body, long_body(1, 3000));
    assert_slice_equal(run->records[1].body, body("the newest"));
    assert_int_equal(run->inbox_count, 1);
}

static void a_missing_store_is_not_made_unless_asked(NO_STATE)
{
    assert_refused(scratch_path("nothing"), NULL, "there is no store here");
    assert_int_equal(mkdir(scratch_path("empty"), 0700), 0);
    assert_refused(scratch_path("empty"), NULL, "not a Pawl store");
    open_store(scratch_path("empty"), &CREATE);
}

static void what_is_no_store_is_refused_and_left_alone(NO_STATE)
{
    assert_int_equal(mkdir(scratch_path("photos"), 0700), 0);
    write_file(scratch_path("photos/cat.png"), slice_of("a cat"));
    assert_refused(scratch_path("photos"), &CREATE, "holds other files (\"cat.png\")");
    assert_refused(scratch_path("photos/cat.png"), &CREATE, "this is a file");
    assert_refused(scratch_path("photos/cat.png/store"), &CREATE, "this is a file");
}

static void an_empty_location_and_a_url_are_refused_without_showing_a_password(NO_STATE)
{
    problem p;
    assert_null(store_open("", &CREATE, &p));
    assert_says(p.message, "location is empty");
    assert_null(store_open("unknown://me:secret@/name", &CREATE, &p));
    assert_says(p.message, "URL");
    assert_null(strstr(p.message, "secret"));
}

static void a_data_file_without_its_marker_is_refused(NO_STATE)
{
    fill_and_close();
    assert_int_equal(unlink(store_file("pawl-store")), 0);
    assert_refused(fx.location, &CREATE, "no pawl-store file");
}

static void a_newer_format_is_refused_untouched(NO_STATE)
{
    fill_and_close();
    write_file(store_file("pawl-store"), slice_of("pawl store\nformat 2\nanything\n"));
    assert_refused(fx.location, &CREATE, "format 2, and this Pawl reads only format 1; upgrade");
}

static void a_damaged_marker_is_refused(NO_STATE)
{
    fill_and_close();
    slice marker = read_file(&fx.arena, store_file("pawl-store"));
    for (size_t len = 0; len < marker.len - 1; len++) {
        write_file(store_file("pawl-store"), (slice){marker.data, len});
        assert_refused(fx.location, &CREATE, "pawl-store is damaged");
    }
}

static void a_missing_empty_or_cut_data_file_is_not_taken_for_a_new_store(NO_STATE)
{
    fill_and_close();
    const char *data = store_file("data.mdb");
    assert_int_equal(truncate(data, (off_t)file_bytes(data) / 2), 0);
    assert_refused(fx.location, &CREATE, "data.mdb has been cut short");
    assert_int_equal(truncate(data, 100), 0);
    assert_refused(fx.location, &CREATE, "data.mdb has a damaged or incomplete header");
    assert_int_equal(truncate(data, 0), 0);
    assert_refused(fx.location, &CREATE, "data.mdb is empty");
    assert_int_equal(unlink(data), 0);
    assert_refused(fx.location, &CREATE, "data.mdb is missing");
}

static void a_data_file_cut_at_any_page_is_refused_or_whole(NO_STATE)
{
    fill_and_close();
    size_t refused = 0;
    for (size_t len = file_bytes(store_file("data.mdb")) - 4096; len > 0; len -= 4096) {
        problem p;
        assert_int_equal(truncate(store_file("data.mdb"), (off_t)len), 0);
        fx.store = store_open(fx.location, NULL, &p);
        refused += !fx.store;
        if (fx.store)
            assert_slice_equal(read_all("a", 1)->body, long_body(1, 200000));
        close_store(fx.store);
    }
    assert_true(refused >= 200000 / 4096);
}

/* LMDB does not write the pages that one transaction both takes and frees. */
static void a_healthy_file_that_is_shorter_than_its_header_says_opens(NO_STATE)
{
    for (size_t round = 1; round <= 6; round++) {
        start(text("%zu", round));
        store_op *ops[] = {
            rows_op(&(row_change){ROW_PUT, .row = {"r/1", .body = long_body(1, round * 90000)}}, 1),
            rows_op(&(row_change){ROW_PUT, .row = {"r/2", .body = long_body(2, round * 90000)}}, 1),
            rows_op(&(row_change){ROW_DELETE, .row.key = "r/2"}, 1),
            rows_op(&(row_change){ROW_DELETE, .row.key = "r/1"}, 1)};
        store_write(fx.store, ops, COUNT_OF(ops), fx.now_ms);
        reopen();
    }
    MDB_envinfo header;
    environment *e = environment_open(fx.location, &(store_options){0}, NULL);
    mdb_env_info(e->lmdb, &header);
    size_t promised_bytes = (header.me_last_pgno + 1) * e->page_bytes;
    environment_release(e);
    assert_string_equal(list_ids((run_filter){0}), "1 2 3 4 5 6");
    if (file_bytes(store_file("data.mdb")) >= promised_bytes)
        skip(); /* this LMDB writes every page */
}

static void the_data_file_of_another_store_is_refused(NO_STATE)
{
    problem p;
    close_store(open_store(scratch_path("other"), &CREATE));
    fill_and_close();
    slice foreign = read_file(&fx.arena, scratch_path("other/data.mdb"));
    write_file(store_file("data.mdb"), foreign);
    assert_null(store_open(fx.location, &CREATE, &p));
    assert_says(p.message, "not of the same store");
    assert_slice_equal(read_file(&fx.arena, store_file("data.mdb")), foreign);
}

static void a_crash_while_making_a_store_is_cleared_away(NO_STATE)
{
    assert_int_equal(mkdir(scratch_path("half"), 0700), 0);
    write_file(scratch_path("half/pawl-store.new"), slice_of("pawl st"));
    write_file(scratch_path("half/data.mdb"), slice_of("half a header"));
    become(open_store(scratch_path("half"), &CREATE));
    start("a");
}

static void one_process_has_one_environment_under_any_name(NO_STATE)
{
    assert_int_equal(symlink(fx.location, scratch_path("alias")), 0);
    environment *first = environment_open(fx.location, &(store_options){0}, NULL);
    environment *second = environment_open(scratch_path("alias"), &(store_options){0}, NULL);
    assert_non_null(first);
    assert_ptr_equal(first, second);
    environment_release(first);
    environment_release(second);
    start_and_take("a");
    become(open_store(scratch_path("alias"), NULL));
    assert_true(info("a").owned);
    assert_int_equal(apply(append_op("a", body("x"))), STORE_FENCED);
}

static size_t count_descriptors(bool only_inherited)
{
    size_t count = 0;
    for (int fd = 0; fd < 256; fd++) {
        int flags = fcntl(fd, F_GETFD);
        count += flags >= 0 && !(only_inherited && (flags & FD_CLOEXEC));
    }
    return count;
}

static void no_descriptor_passes_to_a_program_or_outlives_the_store(NO_STATE)
{
    close_store(fx.store);
    size_t all = count_descriptors(false);
    size_t inherited = count_descriptors(true);
    store *s = open_store(fx.location, NULL);
    assert_true(store_hint_fd(s) >= 0);
    assert_int_equal(count_descriptors(true), inherited);
    close_store(s);
    assert_int_equal(count_descriptors(false), all);
}

static void print_to_closed_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    reopen();
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        assert_int_equal(write(fd, "a message", 9), -1);
    start("a");
}

static void printing_to_a_closed_standard_stream_does_not_reach_the_store(NO_STATE)
{
    assert_int_equal(wait_for(spawn(print_to_closed_streams)), 0);
    assert_int_equal(info("a").status, RUN_QUEUED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_store_is_made_with_the_folders_above_it_and_is_private),
        STORE_TEST(everything_is_there_after_reopening),
        STORE_TEST(a_missing_store_is_not_made_unless_asked),
        STORE_TEST(what_is_no_store_is_refused_and_left_alone),
        STORE_TEST(an_empty_location_and_a_url_are_refused_without_showing_a_password),
        STORE_TEST(a_data_file_without_its_marker_is_refused),
        STORE_TEST(a_newer_format_is_refused_untouched),
        STORE_TEST(a_damaged_marker_is_refused),
        STORE_TEST(a_missing_empty_or_cut_data_file_is_not_taken_for_a_new_store),
        STORE_TEST(a_data_file_cut_at_any_page_is_refused_or_whole),
        STORE_TEST(a_healthy_file_that_is_shorter_than_its_header_says_opens),
        STORE_TEST(the_data_file_of_another_store_is_refused),
        STORE_TEST(a_crash_while_making_a_store_is_cleared_away),
        STORE_TEST(one_process_has_one_environment_under_any_name),
        STORE_TEST(no_descriptor_passes_to_a_program_or_outlives_the_store),
        STORE_TEST(printing_to_a_closed_standard_stream_does_not_reach_the_store),
    };
    return run_on_disk(tests, COUNT_OF(tests));
}

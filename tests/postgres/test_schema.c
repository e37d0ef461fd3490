/* Opening a store, what its tables cost, and what happens when their bytes change. */
#include "tests/postgres/proxy.h"
#include "tests/store/cluster.h"

#include <stdlib.h>

static const char *refusal(const char *location, bool create)
{
    problem p;
    assert_null(store_open(location, &(store_options){.create = create}, &p));
    return text("%s", p.message);
}

static void a_store_is_made_only_when_asked_for_and_never_among_other_tables(NO_STATE)
{
    const char *location = text("%s_other", fx.location);
    assert_says(refusal(location, false), "there is no store in schema");
    sql("CREATE SCHEMA %s_other AUTHORIZATION pawl CREATE TABLE theirs (a int)", fx.schema);
    assert_says(refusal(location, true), "holds tables that are not Pawl's");
    sql("DROP TABLE %s_other.theirs", fx.schema);
    start("a");
    become(open_store(location, &(store_options){.create = true}));
    assert_int_equal(find_run("a"), STORE_NOT_FOUND);
}

static void a_newer_format_is_refused_untouched_by_new_handles_and_open_ones(NO_STATE)
{
    sql("UPDATE pawl_store SET format = 99");
    assert_says(refusal(fx.location, true), "the store has format 99");
    assert_int_equal(apply(start_op("a", "flow", NULL)), STORE_FAILED);
    assert_says(fx.last->why, "upgrade Pawl");
    assert_string_equal(sql("SELECT format, (SELECT count(*) FROM runs) FROM pawl_store"), "99|0");
}

static void a_bad_url_gets_one_line_without_the_password(NO_STATE)
{
    const char *server = strchr(cluster_url(), '@') + 1;
    const char *const cases[][2] = {
        {text("pawl:secret@%s", server), "password authentication failed"},
        {text("%s?user=pawl&password=secret", server), "password authentication failed"},
        {text("pawl:a@secret@%s", server), "write @ as %40"},
        {text("pawl:secret/secret@%s", server), "write @ as %40"},
        {text("pawl:secret?secret@%s", server), "write @ as %40"},
        {text("pawl:secret%%zz@%s", server), "malformed"},
        {text("%s?password=a&secret=secret", server), "unknown parameter"},
        {text("%s&password=secret", server), "join them with &"},
        {text("%s?sslmode=require?password%%3Dsecret", server), "join them with &"},
        {"pawl:secret@[::1/pawl", "malformed"},
        {"pawl:secret/pawl", "a port is not a number"},
        {text("pawl:secret@%s?schema=Secret", server), "schema must be"},
        {text("pawl:secret@%s?lease_ms=5s", server), "lease_ms must be a number from 100"},
        {text("pawl:secret@%s?patience_ms=", server), "patience_ms must be a number"},
        {text("pawl:secret@%s?sslmode=sometimes", server), "sslmode"},
        {text("pawl:secret@/pawl?host=%s", fx.scratch), "PostgreSQL cannot be reached"},
        {text("%s_none", cluster_url() + strlen("postgres://")), "does not exist"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *why = refusal(text("postgresql://%s", cases[i][0]), true);
        assert_says(why, cases[i][1]);
        assert_false(strstr(why, "secret") || strstr(why, "tulip"));
    }
}

static void commits_are_synchronous_whatever_the_session_was_told(NO_STATE)
{
    sql("CREATE TABLE seen (setting text); GRANT ALL ON seen TO pawl; CREATE RULE note AS ON INSERT TO runs"
        " DO ALSO INSERT INTO seen VALUES (current_setting('synchronous_commit'))");
    const char *settings[] = {"off", "local", "remote_apply"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        become(open_store(text("%s&options=-csynchronous_commit%%3D%s", fx.location, settings[i]), NULL));
        start(settings[i]);
    }
    assert_string_equal(sql("TABLE seen"), "on on remote_apply");
}

static void a_batch_in_which_nothing_takes_effect_commits_nothing(NO_STATE)
{
    start_and_take("a");
    const char *before = sql("SELECT batch FROM writers");
    assert_int_equal(apply(start_op("a", "flow", NULL)), STORE_EXISTS);
    assert_ok(change((row_change){ROW_ADD, .row.key = "missing"}));
    assert_applied(commit_op("a", RUN_RUNNING));
    claim_ids((store_claim){.limit = 9});
    assert_string_equal(sql("SELECT batch FROM writers"), before);
}

static void a_backup_points_to_pg_dump(NO_STATE)
{
    assert_false(store_backup(fx.store, fx.scratch, &fx.reader.problem));
    assert_says(fx.reader.problem.message, text("pg_dump --schema=%s", fx.schema));
}

#define FLIP(column) column " = set_bit(" column ", 9, 1 - get_bit(" column ", 9))"
#define OF_A "(SELECT number FROM runs WHERE id = 'a')"

static store_blob fill_run(const char *id)
{
    store_blob kept = blob(NULL, body(id));
    start_and_take(id);
    append(id, body("one"));
    store_op *op = append_op(id, body("two"));
    op->commit.blobs = &kept;
    op->commit.blob_count = 1;
    op->commit.detail = body("detail");
    op->commit.status = RUN_QUEUED;
    assert_applied(op);
    assert_ok(send_message(id, body("mail")));
    return kept;
}

static void a_changed_run_is_quarantined_and_named_and_can_be_discarded(NO_STATE)
{
    static const char *const CHANGES[] = {
        "UPDATE runs SET " FLIP("state") " WHERE id = 'a'",
        "UPDATE runs SET " FLIP("detail") " WHERE id = 'a'",
        "UPDATE runs SET " FLIP("name") " WHERE id = 'a'",
        "UPDATE runs SET status = 6 WHERE id = 'a'",
        "UPDATE runs SET due_ms = 5 WHERE id = 'a'",
        "UPDATE entries SET " FLIP("records") " WHERE last = 1 AND run = " OF_A,
        "DELETE FROM entries WHERE last = 2 AND run = " OF_A,
        "UPDATE entries SET records = (SELECT records FROM entries WHERE last = 1 ORDER BY run LIMIT 1)"
        " WHERE last = 1 AND run = " OF_A,
        "UPDATE inbox SET " FLIP("command") " WHERE run = " OF_A,
        "DELETE FROM inbox WHERE run = " OF_A,
        "UPDATE runs SET number = (SELECT number FROM runs WHERE id = 'whole') WHERE id = 'a'",
    };
    fill_run("whole");
    for (size_t i = 0; i < COUNT_OF(CHANGES); i++) {
        fill_run("a");
        sql("%s", CHANGES[i]);
        assert_string_equal(verify(&(store_check){0}), "run:a");
        assert_applied(claim_op((store_claim){.limit = 9}));
        const claimed_run *runs = fx.last->claim.runs;
        assert_int_equal(fx.last->claim.run_count, 2);
        assert_says(runs[!runs[0].damage].damage, "run a: ");
        assert_int_equal(runs[runs[0].damage != NULL].record_count, 2);
        store_op *again[] = {submit_op(&(store_command){COMMAND_MESSAGE, "a"}, 1),
                             claim_op((store_claim){.limit = 9})};
        store_write(fx.store, again, 2, fx.now_ms);
        assert_int_equal(again[1]->claim.run_count, 0);
        assert_string_equal(list_ids((run_filter){RUN_BIT(RUN_QUARANTINED)}), "a");
        assert_applied((&(store_op){OP_DISCARD, .discard = {"a"}, &fx.arena}));
        assert_string_equal(verify(&(store_check){0}), "");
        leave("whole", RUN_QUEUED, 0);
    }
}

static void a_commit_whose_inbox_is_damaged_leaves_no_trace_and_spares_its_batch(NO_STATE)
{
    start_and_take("a");
    start_and_take("b");
    assert_ok(send_message("a", body("mail")));
    sql("UPDATE inbox SET " FLIP("command"));
    store_op *ops[] = {append_op("a", body("x")), append_op("b", body("x"))};
    store_write(fx.store, ops, 2, fx.now_ms);
    assert_int_equal(ops[0]->result, STORE_DAMAGED);
    read_all("a", 0);
    read_all("b", 1);
}

static void a_changed_row_is_named_and_can_be_deleted(NO_STATE)
{
    store_row *rows = NULL;
    size_t count = 0;
    assert_ok(change((row_change){ROW_PUT, .row = {"r/1", .body = body("x")}}));
    assert_ok(change((row_change){ROW_PUT, .row = {"r/2", .body = body("x")}}));
    sql("UPDATE shared_rows SET " FLIP("value") " WHERE key = 'r/1'");
    assert_string_equal(verify(&(store_check){0}), "row:r/1");
    assert_int_equal(store_list_rows(fx.store, &fx.reader, "r/", 0, &rows, &count), STORE_DAMAGED);
    assert_int_equal(count, 1);
    assert_int_equal(change((row_change){ROW_ADD, .row.key = "r/1"}), STORE_DAMAGED);
    assert_says(fx.last->why, "row r/1: ");
    assert_ok(change((row_change){ROW_DELETE, .row.key = "r/1"}));
    assert_string_equal(verify(&(store_check){0}), "");
}

static void a_changed_blob_is_blamed_on_its_holders_and_mended_by_the_same_bytes(NO_STATE)
{
    store_blob kept = fill_run("a");
    store_command again = {COMMAND_START, "b", .workflow = "flow", .blobs = &kept, .blob_count = 1};
    assert_ok(change((row_change){ROW_PUT, .row = {"s/1", .pin = kept.id}}));
    const char *changes[] = {"UPDATE blobs SET " FLIP("body"), "DELETE FROM blobs"};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        sql("%s", changes[i]);
        assert_int_equal(try_blobs(&kept), i ? STORE_NOT_FOUND : STORE_DAMAGED);
        const char *places = verify(&(store_check){0});
        assert_true(strstr(places, "run:a") && strstr(places, "row:s/1"));
        again.run = text("%zu", i);
        assert_applied(submit_op(&again, 1));
        assert_string_equal(verify(&(store_check){0}), "");
    }
}

/* A session's counts are sure to be published only when it ends. */
static long pages_read_by_closed_handles(int open_sessions)
{
    await(strtol(sql("SELECT count(*) FROM pg_stat_activity WHERE usename = 'pawl'"), NULL, 10) <=
          open_sessions);
    return strtol(sql("SELECT sum(heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read)"
                      " FROM pg_statio_user_tables WHERE schemaname = current_schema"),
                  NULL, 10);
}

static void live_a_run(void)
{
    const char *names[] = {"flow", "a"};
    const store_claim claims[] = {{.limit = 9}, {names, 1, .limit = 9}, {names, 1, names + 1, 1, .limit = 9}};
    fill_run("a");
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        assert_string_equal(claim_ids(claims[i]), "a");
        assert_string_equal(ids_with_mail(), "a");
        leave("a", RUN_QUEUED, 0);
    }
    take("a");
    store_op *op = commit_op("a", RUN_COMPLETED);
    op->commit.inbox_read = 1;
    assert_applied(op);
    read_all("a", 2);
    list_ids((run_filter){.newest_first = true, .limit = 1});
    assert_string_equal(list_ids((run_filter){.root = "a"}), "a");
    assert_applied((&(store_op){OP_PURGE_FAMILY, .family = {"a", INT64_MAX}, &fx.arena}));
}

static void add_idle_runs(int count)
{
    sql("INSERT INTO runs SELECT -n, 0, 0, CASE n %% 3 WHEN 0 THEN 1e9 + n ELSE -1 END, 2 + n %% 3 / 2 * 4, "
        "false,"
        " id, 'flow', '', CASE n %% 2 WHEN 0 THEN id ELSE '' END, id, '', ''"
        " FROM generate_series(1, %d) n, convert_to(md5(n::text), 'UTF8') id;"
        " INSERT INTO entries SELECT number, 1, '' FROM runs; INSERT INTO inbox SELECT number, 1, '' FROM "
        "runs;"
        " INSERT INTO blobs SELECT id, parent, '' FROM runs; INSERT INTO keeps SELECT number, id FROM runs",
        count);
}

/* The plans are made while the tables are empty, and again once they are known to be large. */
static void no_statement_reads_past_parked_and_finished_runs(NO_STATE)
{
    enum { LIVES = 10, IDLE_RUNS = 20000 };
    long pages[3];
    for (int round = 0; round < 3; round++) {
        close_store(fx.store);
        long before = pages_read_by_closed_handles(0);
        fx.store = open_store(fx.location, NULL);
        live_a_run();
        if (round == 1) {
            long so_far = pages_read_by_closed_handles(2);
            add_idle_runs(IDLE_RUNS);
            before += pages_read_by_closed_handles(2) - so_far;
        }
        for (int i = 1; i < LIVES; i++)
            live_a_run();
        close_store(fx.store);
        pages[round] = (pages_read_by_closed_handles(0) - before) / LIVES;
        if (round == 1)
            sql("ANALYZE runs, entries, inbox, blobs, keeps");
    }
    assert_in_range(pages[1], 1, 2 * pages[0]);
    assert_in_range(pages[2], 1, 2 * pages[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_store_is_made_only_when_asked_for_and_never_among_other_tables),
        STORE_TEST(a_newer_format_is_refused_untouched_by_new_handles_and_open_ones),
        STORE_TEST(a_bad_url_gets_one_line_without_the_password),
        STORE_TEST(commits_are_synchronous_whatever_the_session_was_told),
        STORE_TEST(a_batch_in_which_nothing_takes_effect_commits_nothing),
        STORE_TEST(a_backup_points_to_pg_dump),
        STORE_TEST(a_changed_run_is_quarantined_and_named_and_can_be_discarded),
        STORE_TEST(a_commit_whose_inbox_is_damaged_leaves_no_trace_and_spares_its_batch),
        STORE_TEST(a_changed_row_is_named_and_can_be_deleted),
        STORE_TEST(a_changed_blob_is_blamed_on_its_holders_and_mended_by_the_same_bytes),
        STORE_TEST(no_statement_reads_past_parked_and_finished_runs),
    };
    return run_on_postgres(tests, COUNT_OF(tests));
}

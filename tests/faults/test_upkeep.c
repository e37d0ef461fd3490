/* Upkeep with each write and each allocation failing in turn. A call that fails is made again, and the store
 * must then be as if nothing had failed. */
#include "sdk/audit/export.h"
#include "sdk/audit/keys.h"
#include "sdk/host/host.h"
#include "sdk/upkeep/discard.h"
#include "sdk/upkeep/transfer.h"
#include "tests/faults/trial.h"

#include <pawl/agent.h>
#include <pawl/upkeep.h>

#include <unistd.h>

enum { MOST_TRIALS = 150 };

static pawl_val says(pawl_ctx *c, pawl_val text)
{
    pawl_say(c, PAWL_USER, pawl_as_str(text));
    return text;
}

static pawl_val waits(pawl_ctx *c, pawl_val input UNUSED)
{
    return pawl_receive_signal(c, "go", NULL);
}

static pawl_val has_a_child(pawl_ctx *c, pawl_val workflow)
{
    says(c, workflow);
    return pawl_child(c, pawl_as_str(workflow), pawl_str("of-a-child"), NULL);
}

static pawl_val takes_a_turn(pawl_ctx *c, pawl_val text)
{
    return pawl_scope(c, "turn", says, text, &(pawl_scope_opts){.session = "s"});
}

static void setup(pawl_app *app)
{
    pawl_add_workflow(app, "says", says);
    pawl_add_workflow(app, "waits", waits);
    pawl_add_workflow(app, "family", has_a_child);
    pawl_add_workflow(app, "turn", takes_a_turn);
}

static void run_to_end(const char *workflow, const char *id, const char *input)
{
    start(workflow, id, pawl_str(input), NULL);
    attend(id);
}

/* Oldest first, with each child as "+". */
static void expect_runs(const char *expected)
{
    pawl_val runs = granted(pawl_runs(host, NULL), NULL), found = pawl_str("");
    for (size_t i = val_len(runs); i-- > 0;)
        found = pawl_strf("%s%s ", pawl_as_str(found),
                          val_get(val_at(runs, i), "parent") ? "+" : text_in(val_at(runs, i), "id"));
    expect_text(pawl_as_str(found), expected);
}

static void sweep_upkeep(void (*prepare)(void), void (*play)(void), void (*check)(void), bool writes)
{
    const story s = {setup, prepare, play, check};
    sweep(&s, ON_KIT, FAULT_ALLOCATION, MOST_TRIALS);
    sweep(&s, ON_KIT, FAULT_READ, MOST_TRIALS);
    if (writes)
        sweep(&s, ON_KIT, FAULT_FULL_DISK, MOST_TRIALS);
}

static void fill(void)
{
    run_to_end("family", "done", "says");
    run_to_end("turn", "t1", "one");
    run_to_end("turn", "t2", "two");
    start("waits", "open", NULL, NULL);
    settle("open");
}

static void collect(void)
{
    granted(ASK(pawl_gc(host, &(pawl_gc_opts){.older_than_ms = -1})), NULL);
}

static void check_collected(void)
{
    expect_runs("t2 open ");
    assert_int_equal(val_len(val_get(granted(pawl_session(host, "s"), NULL), "messages")), 2);
}

static void gc_removes_all_that_it_should_and_no_more(void **state UNUSED)
{
    sweep_upkeep(fill, collect, check_collected, true);
}

/* What a failure leaves of a session's turns, gc removes. */
static void forget(void)
{
    pawl_val result = ASK(pawl_forget(host, "s"));
    if (faults_struck() > 0 && val_failed_as(result, "not_found"))
        granted(ASK(pawl_gc(host, &(pawl_gc_opts){.older_than_ms = -1})), NULL);
    else
        granted(result, NULL);
}

static void fill_with_turns(void)
{
    run_to_end("turn", "t1", "one");
    run_to_end("turn", "t2", "two");
}

static void check_forgotten(void)
{
    expect_runs("");
    expect_json(pawl_sessions(host), "[]");
}

static void a_session_is_forgotten(void **state UNUSED)
{
    sweep_upkeep(fill_with_turns, forget, check_forgotten, true);
}

static pawl_val export_anew(void)
{
    (void)unlink("family.pawl");
    return transfer_export(host, "done", "family.pawl");
}

static void export_family(void)
{
    expect_json(ASK(export_anew()), "{'id': 'done', 'runs': 2}");
}

static void export_and_collect(void)
{
    fill();
    export_family();
    collect();
}

static void import_family(void)
{
    granted(ASK(transfer_import(host, "family.pawl")), "refused");
}

static void check_imported(void)
{
    expect_runs("t2 open done + ");
    expect_json(attend("done"), "'of-a-child'");
}

static void check_exported(void)
{
    collect();
    import_family();
    check_imported();
}

static void an_export_that_succeeds_is_whole(void **state UNUSED)
{
    sweep_upkeep(fill, export_family, check_exported, false);
}

static void an_import_is_whole_or_absent(void **state UNUSED)
{
    sweep_upkeep(export_and_collect, import_family, check_imported, true);
}

static const char *victim;

static pawl_val waits_in_a_marked_scope(pawl_ctx *c, pawl_val input)
{
    return pawl_scope(c, "to-be-damaged", waits, input, NULL);
}

/* A child that holds the one place of a queue, for which another run waits. */
static pawl_val has_a_queued_child(pawl_ctx *c, pawl_val queue)
{
    pawl_child(c, "marked", NULL, &(pawl_child_opts){.settings = queue});
    return pawl_str(pawl_failure_code(pawl_catch(c)));
}

static void setup_for_damage(pawl_app *app)
{
    setup(app);
    pawl_add_workflow(app, "marked", waits_in_a_marked_scope);
    pawl_add_workflow(app, "parent", has_a_queued_child);
}

static void damage_a_child(void)
{
    pawl_val queue = json("{'queue': {'name': 'door', 'limit': 1}}");
    start("parent", "parent", queue, NULL);
    settle("parent");
    victim = text_in(val_at(pawl_runs(host, NULL), 0), "id");
    start("says", "behind", pawl_str("at last"), queue);
    settle("behind");
    faults_damage("to-be-damaged");
}

static void discard(void)
{
    granted(ASK(discard_run(host, victim)), "not_found");
}

static void check_discarded(void)
{
    expect_json(attend("parent"), "'store'");
    expect_json(attend("behind"), "'at last'");
    expect_runs("parent behind ");
}

static void a_discard_tells_the_parent_and_the_queue(void **state UNUSED)
{
    const story s = {setup_for_damage, damage_a_child, discard, check_discarded};
    for (fault kind = FAULT_ALLOCATION; kind <= FAULT_FULL_DISK; kind++)
        sweep(&s, ON_KIT, kind, MOST_TRIALS);
}

static bool victim_named;

static void name_damage(const store_place *place, const char *why, void *data UNUSED)
{
    if (strcmp(place->name, victim) != 0)
        blame("%s %s is called damaged: %s", place->kind, place->name, why);
    victim_named = true;
}

static pawl_val verify_store(void)
{
    problem p;
    victim_named = false;
    store_result result = store_verify(host->store, &(store_check){name_damage}, &p);
    return result == STORE_OK ? pawl_bool(victim_named) : pawl_fail("store", "%s", p.message);
}

static void verify(void)
{
    expect_json(ASK(verify_store()), "true");
}

static void verify_names_the_damage_and_nothing_else(void **state UNUSED)
{
    sweep(&(story){setup_for_damage, damage_a_child, verify, discard}, ON_KIT, FAULT_ALLOCATION, MOST_TRIALS);
}

static pawl_val signed_audit(const char *secret)
{
    return audit_export(host, "done", secret);
}

static bool count_entry(pawl_val call UNUSED, void *count)
{
    ++*(int64_t *)count;
    return true;
}

static pawl_val count_history(void)
{
    int64_t count = 0;
    pawl_val failure = pawl_history(host, "done", count_entry, &count);
    return val_failed(failure) ? failure : pawl_int(count);
}

static pawl_val keys, entries;

static void fill_and_count(void)
{
    fill();
    keys = audit_keygen();
    entries = count_history();
}

static void look(void)
{
    pawl_val exported = granted(ASK(signed_audit(text_in(keys, "secret"))), NULL);
    granted(ASK(audit_verify(exported, text_in(keys, "public"))), NULL);
    expect_json(ASK(count_history()), pawl_json(entries));
    expect_json(val_get(granted(ASK(pawl_replay(host, "done")), NULL), "warnings"), "[]");
}

static void looking_gives_the_whole_truth_or_an_error(void **state UNUSED)
{
    sweep_upkeep(fill_and_count, look, NULL, false);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gc_removes_all_that_it_should_and_no_more),
        cmocka_unit_test(a_session_is_forgotten),
        cmocka_unit_test(an_export_that_succeeds_is_whole),
        cmocka_unit_test(an_import_is_whole_or_absent),
        cmocka_unit_test(a_discard_tells_the_parent_and_the_queue),
        cmocka_unit_test(verify_names_the_damage_and_nothing_else),
        cmocka_unit_test(looking_gives_the_whole_truth_or_an_error),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

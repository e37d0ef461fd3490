/* Conformance: who the owners are, and how a location is shown. */
#include "tests/store/kit.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

static store_owner *owners(size_t expected_count)
{
    store_owner *found = NULL;
    size_t count = 0;
    assert_ok(store_list_owners(fx.store, &fx.reader, &found, &count));
    assert_int_equal(count, expected_count);
    return found;
}

static void a_handle_is_listed_from_its_first_claim_until_it_closes(NO_STATE)
{
    char host[256] = "";
    assert_int_equal(gethostname(host, sizeof host - 1), 0);
    int64_t before_ms = (time(NULL) - 2) * 1000;
    store *other = another_owner();
    start("a");
    owners(0);
    store *first = become(other);
    assert_string_equal(claim_ids((store_claim){.run = "none", .limit = 1}), "");
    become(first);
    const store_owner *owner = owners(1);
    assert_string_equal(owner->host, host);
    assert_int_equal(owner->pid, getpid());
    assert_in_range(owner->since_ms, before_ms, owner->seen_ms + 1000);
    assert_in_range(owner->seen_ms, before_ms, (time(NULL) + 2) * 1000);
    close_store(other);
    owners(0);
}

static void a_running_run_names_its_owner_and_owners_come_oldest_first(NO_STATE)
{
    enum { MANY = 5 };
    for (int i = 0; i < MANY; i++) {
        become(i > 0 ? another_owner() : fx.store);
        start_and_take(text("%d", i));
    }
    const store_owner *all = owners(MANY);
    for (int i = 0; i < MANY; i++)
        assert_int_equal(info(text("%d", i)).owner, all[i].id);
    leave(text("%d", MANY - 1), RUN_WAITING, 0);
    assert_int_equal(info(text("%d", MANY - 1)).owner, 0);
}

static void a_healthy_owner_stays_in_its_term(NO_STATE)
{
    uint64_t term = store_stand(fx.store).term;
    start_and_take("a");
    append("a", body("x"));
    assert_int_equal(store_stand(fx.store).term, term);
    assert_int_equal(store_stand(fx.store).owner, info("a").owner);
    assert_false(store_stand(fx.store).away);
}

static void a_printable_location_has_no_password(NO_STATE)
{
    static const char *const CASES[][2] = {
        {"some/folder:a@b", "some/folder:a@b"},
        {"postgres://db/pawl", "postgres://db/pawl"},
        {"postgres://me@db:5432/pawl?sslmode=require", "postgres://me@db:5432/pawl?sslmode=require"},
        {"postgres://me:secret@a:1,b:2/pawl?x=1", "postgres://me@a:1,b:2/pawl?x=1"},
        {"postgres://me:secret@secret/secret@db/pawl", "postgres://me@db/pawl"},
        {"postgres://me:secret?secret@db/pawl", "postgres://me"},
        {"postgres://me:secret?password=secret@db/pawl", "postgres://me"},
        {"postgres://me:secret@secret?password=secret&host=secret@db/pawl", "postgres://me"},
        {"postgres://db:1/pawl?password=secret", "postgres://db:1/pawl"},
        {"postgres://db/pawl?user=me&password=secret&secret=secret", "postgres://db/pawl?user=me"},
        {"postgres://db/pawl?password=secret:secret@secret", "postgres://db/pawl"},
        {"postgres://me:secret@db/pawl?password=secret@secret", "postgres://me"},
        {"postgres://db/pawl?%70assword=secret:secret@secret", "postgres://db/pawl"},
        {"postgres://db/pawl?sslmode=require?password=secret", "postgres://db/pawl?sslmode=require?"},
        {"postgres://db:1/pawl&password=secret@secret", "postgres://db"},
        {"postgres://db/pawl?password=secret&schema=s", "postgres://db/pawl?schema=s"},
        {"postgres://me:secret@db/pawl?a=b&sslpassword=secret", "postgres://me@db/pawl?a=b"},
        {"postgres://db/pawl?%70assword=secret", "postgres://db/pawl"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_string_equal(store_printable(&fx.arena, CASES[i][0]), CASES[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_handle_is_listed_from_its_first_claim_until_it_closes),
        STORE_TEST(a_running_run_names_its_owner_and_owners_come_oldest_first),
        STORE_TEST(a_healthy_owner_stays_in_its_term),
        STORE_TEST(a_printable_location_has_no_password),
    };
    return run_on_every_backend(tests, COUNT_OF(tests));
}

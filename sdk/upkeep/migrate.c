#include "sdk/upkeep/migrate.h"

#include <inttypes.h>
#include <limits.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#define MOVING "this store is being moved to "
#define MOVED "this store was moved to "
#define FILLING "this store is an unfinished copy of "

enum { MARK_CHARS = 12, MOST_NAME_BYTES = 200 };

typedef struct {
    store *store;
    const char *name, *seal;
} side;

typedef struct {
    arena *arena;
    problem *problem;
    side from, to;
} move;

static bool says(const char *seal, const char *start)
{
    return strncmp(seal, start, strlen(start)) == 0;
}

static const char *mark_of(const char *seal)
{
    const char *mark = strrchr(seal, '(');
    return mark ? mark : "";
}

static const char *new_mark(arena *a)
{
    char text[MARK_CHARS + 1];
    digest random;
    randombytes_buf(random.bytes, sizeof random.bytes);
    digest_text(&random, text, MARK_CHARS);
    return arena_printf(a, "(move %s)", text);
}

static bool has_read(move *m, store_result result, const store_reader *r)
{
    return result == STORE_OK || problem_set(m->problem, "%s", r->problem.message);
}

static bool open_side(move *m, side *s, const char *location, bool create)
{
    char path[PATH_MAX];
    store_reader r = {m->arena};
    s->seal = "";
    s->store = store_open(location, &(store_options){.create = create}, m->problem);
    if (!s->store)
        return false;
    s->name =
        store_printable(m->arena, store_is_folder(location) && realpath(location, path) ? path : location);
    return s->name ? has_read(m, store_get_seal(s->store, &r, &s->seal), &r)
                   : problem_set(m->problem, "out of memory");
}

static bool reseal(move *m, side *s, const char *seal)
{
    if (!seal)
        return problem_set(m->problem, "out of memory");
    if (store_set_seal(s->store, s->seal, seal, m->problem) != STORE_OK)
        return problem_wrap(m->problem, "%s", s->name);
    s->seal = seal;
    return true;
}

static const char *seal_text(move *m, const char *start, const side *other, const char *advice,
                             const char *mark)
{
    return mark ? arena_printf(m->arena, "%s%.*s; %s %s", start, MOST_NAME_BYTES, other->name, advice, mark)
                : NULL;
}

static bool is_unattended(move *m, const side *s)
{
    store_reader r = {m->arena};
    store_owner *owners = NULL;
    size_t count = 0;
    return has_read(m, store_list_owners(s->store, &r, &owners, &count), &r) &&
           (count == 0 ||
            problem_set(m->problem, "%s is in use by process %" PRId64 " on %s%s; stop all its workers first",
                        s->name, owners->pid, owners->host, count > 1 ? " and others" : ""));
}

static bool is_empty(move *m, const side *s)
{
    store_reader r = {m->arena};
    run_info *runs = NULL;
    store_row *rows = NULL;
    size_t run_count = 0, row_count = 0;
    return has_read(m, store_list_runs(s->store, &r, &(run_filter){.limit = 1}, &runs, &run_count), &r) &&
           has_read(m, store_list_rows(s->store, &r, "", 1, &rows, &row_count), &r) &&
           (run_count + row_count == 0 ||
            problem_set(m->problem, "%s is not empty; name a new folder, database or schema", s->name));
}

static bool is_unsealed(move *m, const side *s)
{
    return !*s->seal || problem_set(m->problem, "%s: %s", s->name, s->seal);
}

/* What is checked before the seals is checked again under them, since a worker may have come between. */
static bool seal_both(move *m)
{
    if ((!says(m->from.seal, MOVING) && !is_unsealed(m, &m->from)) || !is_empty(m, &m->to) ||
        !is_unsealed(m, &m->to) || !is_unattended(m, &m->to))
        return false;
    const char *mark = new_mark(m->arena);
    const char *before = m->from.seal;
    if (!reseal(m, &m->from,
                seal_text(m, MOVING, &m->to,
                          "`migrate` again finishes that, and `migrate --unseal` gives it up", mark)))
        return false;
    if (is_unattended(m, &m->from) &&
        reseal(m, &m->to, seal_text(m, FILLING, &m->from, "`migrate` that store again to finish it", mark)) &&
        is_empty(m, &m->to))
        return true;
    (void)store_set_seal(m->from.store, m->from.seal, before, &(problem){""});
    if (*m->to.seal)
        (void)store_set_seal(m->to.store, m->to.seal, "", &(problem){""});
    return false;
}

static migrate_result carry_out(move *m, store_copy *copy)
{
    copy->from = m->from.store;
    copy->to = m->to.store;
    copy->resumes = says(m->to.seal, FILLING) && !says(m->from.seal, FILLING) &&
                    strcmp(mark_of(m->from.seal), mark_of(m->to.seal)) == 0;
    if (!copy->resumes && !seal_both(m))
        return MIGRATE_REFUSED;
    bool done = copy_store(copy, m->problem) &&
                reseal(m, &m->from, seal_text(m, MOVED, &m->to, "use that one", mark_of(m->from.seal))) &&
                reseal(m, &m->to, "");
    return done ? MIGRATE_DONE : MIGRATE_INTERRUPTED;
}

migrate_result migrate_store(arena *a, const char *from, const char *to, store_copy *copy, problem *p)
{
    move m = {a, p};
    bool may_begin = (strcmp(to, "memory:") != 0 || problem_set(p, "a store in memory would not last")) &&
                     open_side(&m, &m.from, from, false) && is_unattended(&m, &m.from) &&
                     open_side(&m, &m.to, to, !*m.from.seal || says(m.from.seal, MOVING));
    if (m.from.store && !m.to.store && store_is_folder(to) && says(m.from.seal, MOVED))
        is_unsealed(&m, &m.from); /* which says more than that the folder is missing */
    migrate_result result = may_begin ? carry_out(&m, copy) : MIGRATE_REFUSED;
    store_close(m.to.store);
    store_close(m.from.store);
    return result;
}

static bool may_be_unsealed(move *m, bool force)
{
    const side *s = &m->from;
    if (!*s->seal)
        return problem_set(m->problem, "%s is not sealed", s->name);
    if (says(s->seal, FILLING))
        return is_unsealed(m, s);
    return says(s->seal, MOVING) || force ||
           problem_set(m->problem,
                       "%s: %s. If both are worked on, steps run twice; --force unseals it anyway", s->name,
                       s->seal);
}

bool migrate_unseal(arena *a, const char *location, bool force, problem *p)
{
    move m = {a, p};
    bool done =
        open_side(&m, &m.from, location, false) && may_be_unsealed(&m, force) && reseal(&m, &m.from, "");
    store_close(m.from.store);
    return done;
}

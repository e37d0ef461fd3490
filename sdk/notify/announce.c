/* From what happened to a run to the starts of its notifications. All that they say is fixed here, so one
 * that arrives days late still tells of this moment, and needs nothing of the run. */
#include "engine/run/run.h"
#include "engine/shared/requests.h"
#include "journal/base/limits.h"
#include "sdk/host/mask.h"
#include "sdk/notify/notify.h"

enum { DIGEST_LEN = 12 };

typedef struct {
    pawl_host *host;
    arena *arena;
    const char *what, *occasion;
    val settings;
    val about; /* the request, output or failure */
} news;

static const char *short_digest(arena *a, const char *text)
{
    char *out = arena_alloc(a, DIGEST_LEN + 1);
    digest d = hash_digest((const slice[]){slice_of(text)}, 1);
    if (out)
        digest_text(&d, out, DIGEST_LEN);
    return out ? out : "";
}

const char *notify_id_prefix(arena *a, const char *root)
{
    return val_slice(val_strf(a, NOTIFY_WORKFLOW ":%s:", short_digest(a, root))).data;
}

static bool is(const news *n, const char *what)
{
    return strcmp(n->what, what) == 0;
}

/* As in a report, an output has been through the run's checks already. The rest has not. */
static val masked(const news *n)
{
    arena *a = n->arena;
    if (is(n, "completed"))
        return n->about;
    mask m = mask_open(n->host, a, n->settings, NULL);
    val about = n->about;
    if (is(n, "request")) {
        static const char *const WRITTEN[] = {"payload", "message"};
        for (size_t i = 0; i < COUNT_OF(WRITTEN); i++)
            about = val_with(a, about, WRITTEN[i],
                             m.failure ? NULL : mask_apply(&m, a, val_get(about, WRITTEN[i])));
    } else {
        about = mask_apply(&m, a, about);
    }
    mask_close(&m);
    return about;
}

static val headline(const news *n, const run_info *info, val about)
{
    arena *a = n->arena;
    val kind = val_get(about, "kind");
    if (is(n, "request"))
        return val_strf(a, "%s (run %s): %s %s (request %s)", info->name, info->id,
                        val_str_or(val_get(about, "name"), ""),
                        val_is_str(kind, "in_doubt")  ? "is in doubt"
                        : val_is_str(kind, "blocked") ? "is blocked"
                                                      : "needs approval",
                        val_str_or(val_get(about, "id"), ""));
    return val_strf(a, "%s (run %s) %s%s%s%.300s", info->name, info->id,
                    is(n, "cancelled") || is(n, "quarantined") ? "was " : "", n->what,
                    val_failed(about) ? ": " : "", val_failure_message(about));
}

static val compose(const news *n, const run_info *info)
{
    arena *a = n->arena;
    val about = masked(n);
    const char *key = is(n, "request") ? "request" : is(n, "completed") ? "output" : "error";
    val detail = val_failed(about) ? error_for_report(a, about) : value_for_report(a, about);
    bool cut = val_refused(detail) || val_size(detail) > LIMIT_NOTIFY_DETAIL_BYTES;
    if (cut)
        detail = is(n, "request") ? val_object(a, "id", val_get(about, "id"), "kind", val_get(about, "kind"),
                                               "name", val_get(about, "name"), NULL)
                                  : NULL;
    return val_object(a, "event", val_str(a, n->what), "text", headline(n, info, about), "time",
                      val_int(a, host_now(n->host)), "run", val_str(a, info->id), "root",
                      val_str(a, info->root), "name", val_str(a, info->name), "workflow",
                      val_str(a, info->workflow), "session", val_get(n->settings, "session"), key, detail,
                      "cut", cut ? val_bool(true) : NULL, NULL);
}

static bool wants(const news *n, val target)
{
    val events = val_get(target, "events");
    return !events || val_has_item(events, val_str(n->arena, n->what));
}

/* Appends a store_command to `starts` for each target. An occasion that comes again gives the same ids. */
static void add_starts(const news *n, const run_info *info, buf *starts)
{
    arena *a = n->arena;
    val targets = val_get(n->settings, "notify"), notification = NULL;
    for (size_t i = 0; i < val_len(targets) && strcmp(info->workflow, NOTIFY_WORKFLOW) != 0; i++) {
        if (!wants(n, val_at(targets, i)))
            continue;
        notification = notification ? notification : compose(n, info);
        val id =
            val_strf(a, "%s%s:%zu", notify_id_prefix(a, info->root), short_digest(a, n->occasion), i + 1);
        store_command start = message_start(a, host_now(n->host), val_slice(id).data, NOTIFY_WORKFLOW,
                                            val_with(a, notification, "id", id),
                                            val_object(a, "target", val_at(targets, i), NULL), NULL);
        if (!a->failed)
            buf_add(starts, &start, sizeof start);
    }
}

/* As much of a run's settings as is known without its records. */
static val stored_settings(pawl_host *h, arena *a, const char *run_id)
{
    const char *key = arena_printf(a, TARGET_ROWS "%s", run_id);
    store_row row = {0};
    if (!key || store_get_row(h->store, &(store_reader){a}, key, &row) != STORE_OK || row.version == 0)
        return NULL;
    return val_object(a, "notify", record_field(a, row.body, 0), NULL);
}

void notify_announce(void *host, run *r, const char *what, const char *occasion, val about)
{
    arena *a = &r->batch.arena;
    /* A run whose records do not fit together never got as far as its settings. */
    val settings = !r->settings && r->fate == FATE_BROKEN ? stored_settings(host, a, r->id) : r->settings;
    if (val_len(val_get(settings, "notify")) == 0)
        return;
    const run_info info = {r->id, r->workflow, r->name, .root = r->root};
    add_starts(&(news){host, a, what, occasion, settings, about}, &info, &r->batch.commands);
}

void notify_of_damage(pawl_host *h, const run_info *info, const char *why)
{
    arena a = {0};
    buf starts = {0};
    val occasion = val_strf(&a, "%s %llu", info->id, (unsigned long long)info->epoch);
    add_starts(&(news){h, &a, "quarantined", val_slice(occasion).data, stored_settings(h, &a, info->id),
                       val_fail(&a, "damaged", "%s", why)},
               info, &starts);
    if (starts.len > 0)
        host_submit(h, &a,
                    (store_submission){BUF_ITEMS(&starts, store_command), BUF_COUNT(&starts, store_command)});
    buf_free(&starts);
    arena_free(&a);
}

/* `run --each`. A line's run is named by what the line says and not by where it is, so the same command finds
 * the runs that it started even after other lines were mended, added or moved. */
#include "engine/value/json.h"
#include "journal/base/hash.h"
#include "journal/base/limits.h"
#include "journal/base/map.h"
#include "sdk/value/frame.h"
#include "workers/cli/commands/commands.h"
#include "workers/cli/drive/drive.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMED_LINES = 20, ID_CHARACTERS = 20 };
enum { UNATTENDED_ATTEMPTS = 16 }; /* the waits between them come to about eight minutes */

typedef struct {
    char id[ID_CHARACTERS + 1];
    size_t times; /* that this input has come so far */
} known_input;

typedef struct {
    arena *kept;
    const char *prefix; /* --id; may be NULL */
    slice identity;     /* of the batch */
    map inputs;
    buf jobs;
    buf canonical; /* of the line at hand */
} plan;

typedef struct {
    slice key;
    val value;
} member;

int each_read(cli *c, lines *file, bool (*take)(const lines *file, val input, slice text, void *data),
              void *data)
{
    size_t bad = 0;
    for (bool more = true; more;) {
        arena scratch = {0};
        slice text;
        val input = lines_next(&scratch, file, &text);
        bool taken = !input || val_failed(input) || take(file, input, text, data);
        if (val_failed(input) && bad++ < MOST_NAMED_LINES)
            cli_refuse(c, input);
        more = input != NULL;
        arena_free(&scratch);
        if (!taken)
            return cli_fail(c, CODE_FAILED, "%s:%zu: out of memory", file->name, file->number);
    }
    if (bad > MOST_NAMED_LINES)
        cli_fail(c, CODE_USAGE, "%s has %s", file->name,
                 format_count((int64_t)(bad - MOST_NAMED_LINES), "more bad line").text);
    return bad > 0 ? CODE_USAGE : CODE_OK;
}

static int compare_keys(const void *a, const void *b)
{
    return slice_compare(((const member *)a)->key, ((const member *)b)->key);
}

static void write_tagged(buf *out, char tag, uint64_t number)
{
    number = htobe64(number);
    buf_add(out, &tag, 1);
    buf_add(out, &number, sizeof number);
}

static void write_text(buf *out, slice text)
{
    write_tagged(out, '"', text.len);
    buf_add(out, text.data, text.len);
}

/* The same for equal values: a program that writes the file anew may order keys otherwise, or write 1 as 1.0,
 * and that must not repeat the work. */
static void write_canonical(buf *out, val v)
{
    bool keyed = val_kind_of(v) == VAL_OBJECT;
    int64_t integer = 0;
    if (val_to_int(v, &integer)) {
        write_tagged(out, '#', (uint64_t)integer);
        return;
    }
    if (val_kind_of(v) == VAL_STR) {
        write_text(out, val_slice(v));
        return;
    }
    if (!keyed && val_kind_of(v) != VAL_LIST) {
        json_write(out, v, JSON_COMPACT);
        return;
    }
    buf members = {0};
    for (size_t i = 0; i < val_len(v); i++)
        buf_add(&members, &(member){val_key_at(v, i), val_at(v, i)}, sizeof(member));
    out->failed |= members.failed;
    if (keyed && members.len > 0)
        qsort(members.data, BUF_COUNT(&members, member), sizeof(member), compare_keys);
    buf_add_str(out, keyed ? "{" : "[");
    for (size_t i = 0; i < BUF_COUNT(&members, member); i++) {
        const member *m = &BUF_ITEMS(&members, member)[i];
        if (keyed)
            write_text(out, m->key);
        write_canonical(out, m->value);
        buf_add_str(out, ",");
    }
    buf_add_str(out, "]");
    buf_free(&members);
}

static known_input *recognise(plan *p, val input)
{
    known_input fresh = {0};
    buf_truncate(&p->canonical, 0);
    write_canonical(&p->canonical, input);
    bool hashed = !p->canonical.failed;
    digest d = hash_digest((const slice[]){p->identity, buf_slice(&p->canonical)}, 2);
    digest_text(&d, fresh.id, ID_CHARACTERS);
    known_input *known = hashed ? map_get(&p->inputs, slice_of(fresh.id)) : NULL;
    if (known || !hashed || !(known = ARENA_NEW(p->kept, known_input)))
        return known;
    *known = fresh;
    return map_put(&p->inputs, slice_of(known->id), known) ? known : NULL;
}

static bool plan_job(const lines *file, val input, slice text, void *data)
{
    plan *p = data;
    known_input *known = recognise(p, input);
    if (!known)
        return false;
    /* Equal lines are separate jobs. Every id has its number, so that none is a prefix of its twin's. */
    const char *id = arena_printf(p->kept, "%s%s%s-%zu", p->prefix ? p->prefix : "", p->prefix ? "-" : "",
                                  known->id, ++known->times);
    return id &&
           buf_add(&p->jobs, &(drive_job){.id = id, .line = file->number, .input = text}, sizeof(drive_job));
}

bool each_names_a_line(const char *id)
{
    const char *dash = strrchr(id, '-');
    if (!dash || !dash[1] || dash[1 + strspn(dash + 1, "0123456789")] || dash - id < ID_CHARACTERS)
        return false;
    const char *hash = dash - ID_CHARACTERS;
    return strspn(hash, "0123456789abcdefghijklmnopqrstuvwxyz") == ID_CHARACTERS &&
           (hash == id || hash[-1] == '-');
}

static int plan_and_drive(cli *c, lines *file, drive_batch *batch)
{
    const char *prefix = cli_value(c, "id"), *slash = strrchr(file->name, '/');
    val identity = json_text(frame_arena(),
                             VAL_LIST_OF(frame_arena(), val_text(frame_arena(), slice_of(batch->workflow)),
                                         val_str(frame_arena(), batch->name),
                                         val_bytes(frame_arena(), slice_of(prefix  ? prefix
                                                                           : slash ? slash + 1
                                                                                   : file->name))));
    if (val_failed(identity))
        return cli_refuse(c, identity);
    plan p = {.kept = frame_arena(), .prefix = prefix, .identity = val_slice(identity)};
    int code = each_read(c, file, plan_job, &p);
    map_free(&p.inputs);
    buf_free(&p.canonical);
    batch->jobs = BUF_ITEMS(&p.jobs, drive_job);
    batch->count = BUF_COUNT(&p.jobs, drive_job);
    if (code == CODE_OK && batch->count == 0) {
        if (c->json)
            pen_json_end(&c->out, 0);
        pen_line(&c->err, INK_PLAIN, "Nothing to run: %s has no lines.", file->name);
    } else if (code != CODE_FAILED && batch->count > 0) {
        bool open =
            settings_open(c, batch->settings,
                          &(cli_opening){.create = true, .driving = DRIVE_MANY, .workflow = batch->workflow});
        int driven = open ? drive_many(c, batch) : CODE_USAGE;
        if (open && code != CODE_OK)
            cli_fail(c, code,
                     "the bad lines of %s were not run; mend them, and the same command runs only those",
                     file->name);
        code = driven > CODE_CANCELLED ? driven : cli_worse(code, driven);
    }
    buf_free(&p.jobs);
    return code;
}

/* Nobody watches a batch, and each line that gave up on a server would only make room for the next to fail.
 */
static val with_patience(arena *a, val model)
{
    if (val_get(model, "fallback"))
        return val_with(a, model, "fallback", with_patience(a, val_get(model, "fallback")));
    bool unsaid = val_get(model, "base_url") && !val_get(model, "attempts");
    return unsaid ? val_with(a, model, "attempts", val_int(a, UNATTENDED_ATTEMPTS)) : model;
}

/* `path` leads to a model, and ends in NULL. */
static val with_patience_at(arena *a, val v, const char *const *path)
{
    if (!*path)
        return with_patience(a, v);
    return val_get(v, *path) ? val_with(a, v, *path, with_patience_at(a, val_get(v, *path), path + 1)) : v;
}

int run_each(cli *c, const char *workflow, const char *name, val settings)
{
    static const char *const MODELS[][4] = {
        {"model"}, {"agent", "output_guard", "model"}, {"agent", "input_guard", "model"}};
    for (size_t i = 0; i < COUNT_OF(MODELS); i++)
        settings = with_patience_at(frame_arena(), settings, MODELS[i]);
    if (val_failed(settings))
        return cli_refuse(c, settings);
    drive_batch batch = {
        .workflow = workflow, .name = name, .settings = settings, .parallel = name ? AGENTS_AT_ONCE : 0};
    if (!cli_count(c, "parallel", &batch.parallel))
        return CODE_USAGE;
    if (cli_value(c, "id") && strlen(cli_value(c, "id")) > LIMIT_BATCH_ID_BYTES)
        return cli_fail(c, CODE_USAGE, "with --each, --id takes up to %d characters", LIMIT_BATCH_ID_BYTES);
    lines file;
    val failure = lines_open(frame_arena(), cli_value(c, "each"), &file);
    batch.file = file.name;
    int code = failure ? cli_refuse(c, failure) : plan_and_drive(c, &file, &batch);
    lines_close(&file);
    return code;
}

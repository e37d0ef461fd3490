#include "workers/server/live/follower.h"

#include "engine/value/json.h"
#include "sdk/value/text.h"

#include <stdlib.h>

/* A read holds its memory until the loop has told what it found, so only a few are under way. */
enum { RECORDS_AT_ONCE = 512, READS_AT_ONCE = 16 };

/* A polynomial hash, because it must come out the same however the text was cut into deltas. */
static uint64_t extend_hash(uint64_t hash, slice text)
{
    for (size_t i = 0; i < text.len; i++)
        hash = (hash * 257 + (unsigned char)text.data[i] + 1) % 281474976710597ULL;
    return hash;
}

const char *follower_id(const follower *f, arena *a)
{
    return f->at.text_len == 0
               ? arena_printf(a, "%" PRIu64, f->at.sequence)
               : arena_printf(a, "%" PRIu64 ".%zu.%" PRIu64, f->at.sequence, f->at.text_len, f->at.text_hash);
}

bool follower_parse_id(slice id, client_place *place)
{
    place->sequence = text_parse_index(text_take_until(&id, '.'));
    if (id.len > 0) {
        place->text_len = text_parse_index(text_take_until(&id, '.'));
        place->text_hash = text_parse_index(id);
    }
    return place->sequence != SIZE_MAX && place->text_len != SIZE_MAX && place->text_hash != SIZE_MAX;
}

static bool is_open(const follower *f)
{
    return f->exchange && f->exchange->stage != ANSWERED;
}

static void say(follower *f, arena *a, const char *type, val data)
{
    if (is_open(f))
        f->voice(f, a, type, data);
}

static void fail(void *data, val failure)
{
    follower *f = data;
    arena a = {0};
    say(f, &a, "failure", failure);
    arena_free(&a);
    reply_flush(f->exchange, true);
}

void follower_add_text(follower *f, slice text)
{
    if (text.len == 0)
        return;
    arena a = {0};
    f->at.text_len += text.len;
    f->at.text_hash = extend_hash(f->at.text_hash, text);
    val attempt = f->topic->draft.len > 0 ? val_int(&a, f->topic->attempt) : NULL;
    say(f, &a, "delta", val_object(&a, "text", val_text(&a, text), "attempt", attempt, NULL));
    arena_free(&a);
}

void follower_reset(follower *f)
{
    bool had_text = f->at.text_len > 0;
    const char *reason = f->remark ? "next" : "void";
    f->at.text_len = f->at.text_hash = 0;
    f->remark = false;
    arena a = {0};
    if (had_text)
        say(f, &a, "reset", val_object(&a, "reason", val_str(&a, reason), NULL));
    arena_free(&a);
}

void follower_progress(follower *f, const notice *n)
{
    arena a = {0};
    if (!reply_is_backed_up(f->exchange))
        say(f, &a, "progress",
            val_object(&a, "name", val_str(&a, n->name), "text", val_text(&a, n->text), NULL));
    arena_free(&a);
}

static void bring_to(follower *f, slice text)
{
    if (f->remark || f->at.text_len > text.len ||
        extend_hash(0, (slice){text.data, f->at.text_len}) != f->at.text_hash)
        follower_reset(f);
    follower_add_text(f, slice_from(text, f->at.text_len));
}

static void tell(follower *f, val told)
{
    arena *a = &f->read;
    const char *type = val_str_or(val_get(told, "event"), "");
    if (strcmp(type, "run.ended") == 0 && f->reader.turn && !val_get(told, "withheld") &&
        val_is_str(val_get(told, "status"), "completed")) {
        val answer = val_get(told, "output");
        bring_to(f, val_slice(val_kind_of(answer) == VAL_STR ? answer : json_text(a, answer)));
    }
    f->at.sequence = (uint64_t)val_int_or(val_get(told, "sequence"), 0);
    say(f, a, type, told);
}

static void tell_present(follower *f)
{
    /* With no draft, text from before a resume is void. Text that is only behind waits for the answer. */
    if (!f->in_step && (f->topic->draft.len > 0 || f->standing_hash == 0)) {
        bring_to(f, buf_slice(&f->topic->draft));
        f->in_step = true;
    }
    uint64_t hash = hash_checksum(val_slice(json_text(&f->read, f->standing)), 0);
    if (hash != f->standing_hash)
        say(f, &f->read, "status", f->standing);
    f->standing_hash = hash;
}

static void read_journal(void *data)
{
    follower *f = data;
    pawl_host *host = f->server->host;
    f->events = events_read(host, &f->read, &f->reader, RECORDS_AT_ONCE);
    f->standing =
        f->reader.caught_up && !f->reader.ended ? events_standing(host, &f->read, f->reader.run) : NULL;
    f->store_is_away = store_stand(host->store).away;
}

static void release(void *data)
{
    follower *f = data;
    f->exchange = NULL;
    list_remove(&f->due_link);
    if (f->topic)
        topics_leave(f->server, f);
    if (f->reading)
        return;
    events_close(&f->reader);
    arena_free(&f->read);
    arena_free(&f->kept);
    free(f);
}

static void begin_reads(server *s)
{
    for (follower *f = NULL;
         s->reads < READS_AT_ONCE && (f = LIST_POP(&s->due_followers, follower, due_link));) {
        s->reads++;
        f->due = false;
        f->reading = true;
        crew_give(&s->followers, &f->job);
    }
}

static void read_if_due(void *data)
{
    follower *f = data;
    if (!f->due || f->reading || !is_open(f) || reply_is_backed_up(f->exchange))
        return;
    list_push(&f->server->due_followers, &f->due_link);
    begin_reads(f->server);
}

static void journal_read(void *data)
{
    follower *f = data;
    /* The chunks of a reply were left before its end was written, and must go out before it. */
    notices_deliver(f->server);
    f->reading = false;
    f->server->reads--;
    begin_reads(f->server);
    if (!f->exchange) {
        release(f);
        return;
    }
    for (size_t i = 0; !val_failed(f->events) && i < val_len(f->events); i++)
        tell(f, val_at(f->events, i));
    val failure = val_failed(f->events) ? f->events : val_failed(f->standing) ? f->standing : NULL;
    if (val_failed_as(failure, "store") && f->store_is_away)
        f->due = false; /* the run will go on, and the next poll looks again */
    else if (failure)
        fail(f, failure);
    else if (f->reader.ended)
        reply_flush(f->exchange, true);
    else if (f->reader.caught_up)
        tell_present(f);
    else
        f->due = true;
    arena_free(&f->read);
    read_if_due(f);
}

void follower_look(follower *f)
{
    f->due = true;
    read_if_due(f);
}

static void begin(exchange *x, void *data)
{
    follower *f = data;
    if (f->streams)
        reply_begin_stream(x);
    if (f->reader.run && topics_join(f->server, f))
        follower_look(f);
    else
        fail(f, val_out_of_memory());
}

follower *follower_new(exchange *x, follower_voice *voice, val *failure)
{
    static const source FOLLOWER = {begin, read_if_due, fail, release};
    follower *f = malloc(sizeof *f);
    if (f)
        *f = (follower){x, voice, true, .job = {.work = read_journal, journal_read, f}, x->server};
    *failure = reply_from(x, &FOLLOWER, f);
    return *failure ? NULL : f;
}

void follower_aim(follower *f, const char *run, client_place from)
{
    f->at = from;
    f->reader = (event_reader){arena_str(&f->kept, run), from.sequence};
}

/* Following a run for one client: its journal, at the client's pace, and the reply that a model is writing.
 *
 *  1. Events of the journal are pulled, so a slow client costs no memory and misses none.
 *  2. Deltas are not journaled. An event's id therefore says what text the client holds, by length and hash.
 *     It gets the rest of any text that starts so, and otherwise a reset first.
 *
 * All of this is the loop's, once the route has returned. */
#pragma once

#include "sdk/report/events.h"
#include "workers/server/exchange.h"

/* A run that is followed, or that is asking a model in this process. */
typedef struct {
    char *run;
    list followers;
    buf draft;       /* the reply so far */
    int64_t attempt; /* that is writing it */
    size_t models;   /* calls under way */
    bool writing;    /* more chunks belong to the draft */
    bool muted;      /* the calls overlap, and their chunks cannot be told apart */
} topic;

/* What an event's id says. */
typedef struct {
    uint64_t sequence;
    size_t text_len;
    uint64_t text_hash;
} client_place;

typedef struct follower follower;

/* Puts an event into the client's protocol. The type "failure" is the last, and its data is a failure. */
typedef void follower_voice(follower *f, arena *a, const char *type, val data);

struct follower {
    exchange *exchange; /* NULL once it is gone */
    follower_voice *voice;
    bool streams; /* or else its voice gives one whole reply */
    arena kept;
    void *data; /* the voice's, in `kept` */
    topic *topic;
    list_link link;
    /* What the client has */
    client_place at;
    bool remark;  /* its text is whole, and not the answer */
    bool in_step; /* its text is the draft */
    uint64_t standing_hash;
    /* The read under way */
    bool reading, due;
    list_link due_link;
    job job;
    server *server;
    event_reader reader;
    arena read;
    val events, standing;
    bool store_is_away;
};

/* follower.c */

/* Makes a follower the exchange's source, and returns it. NULL, with a failure, if it cannot. */
follower *follower_new(exchange *x, follower_voice *voice, val *failure);
void follower_aim(follower *f, const char *run, client_place from);
bool follower_parse_id(slice id, client_place *place);
const char *follower_id(const follower *f, arena *a);
void follower_look(follower *f); /* the journal may have more */
void follower_add_text(follower *f, slice text);
void follower_reset(follower *f);
void follower_progress(follower *f, const notice *n);

/* topics.c */

bool topics_join(server *s, follower *f); /* false if out of memory */
void topics_leave(server *s, follower *f);
void topics_hear(server *s, const notice *n);
void topics_poll(server *s);       /* for what other processes do */
void topics_lose_track(server *s); /* notices were lost, so no draft is whole */
void topics_free(server *s);

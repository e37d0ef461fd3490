/* How a session is kept. Its row pins the conversation, which therefore outlives the runs that made it.
 *
 *   session/NAME        count: turns so far; pin: the head; body: the fields below
 *   turn/NAME/NUMBER    body: the id of the run; it goes when that run is purged */
#pragma once

#define SESSION_ROWS "session/"
#define TURN_ROWS "turn/"

enum {
    SESSION_LINE,        /* [run, call] of the scope that holds it, then of each that waits */
    SESSION_LAST,        /* [run, call] of its last turn */
    SESSION_BEFORE_LAST, /* the head that it added to, which a retry of it adds to instead */
    SESSION_CREATED,
    SESSION_UPDATED,
    SESSION_FIELDS
};

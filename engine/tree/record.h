/* What a run's records say. A body is a row of packed fields, of which trailing nulls are left out.
 * Every number in this file is stored, and so is the order of fields. docs/store.md says how they may grow.
 */
#pragma once

#include "engine/base/spend.h"
#include "journal/store.h"

typedef enum {
    RECORD_START = 1,   /* input, packed settings, family, edition: the BEGIN of call 0, the workflow */
    RECORD_BEGIN = 2,   /* call, parent, sequence, kind, name, input */
    RECORD_END = 3,     /* call, flags, result, spend, thread, undo, queued, carried spend */
    RECORD_NOTE = 4,    /* call, tag, value, by: of one call's notes with the same tag, the last counts */
    RECORD_SIGNAL = 5,  /* name, value */
    RECORD_SUMMARY = 6, /* next call: copies of all that still counts follow, and a resume starts here */
    RECORD_REWIND = 7,  /* calls dropped, calls reopened */
    RECORD_COPY = 64    /* added to the type of a copy */
} record_type;

/* A run keeps the edition that it started under, which fixes the calls that Pawl makes on its behalf and how
 * its ids are derived. A START that names none is of the first. */
enum { FIRST_EDITION = 1, LATEST_EDITION = 1 };

static inline bool record_edition_is_later(val edition)
{
    return val_int_or(edition, FIRST_EDITION) > LATEST_EDITION;
}

/* Ends a sentence about a run that holds what this version does not know. */
#define OF_NEWER_PAWL "was written by a newer Pawl; upgrade Pawl"

enum { START_INPUT, START_SETTINGS, START_FAMILY, START_EDITION, START_FIELDS };
enum { BEGIN_CALL, BEGIN_PARENT, BEGIN_SEQUENCE, BEGIN_KIND, BEGIN_NAME, BEGIN_INPUT, BEGIN_FIELDS };
enum {
    END_CALL,
    END_FLAGS,
    END_RESULT,
    END_SPEND,
    END_THREAD,
    END_UNDO,
    END_QUEUED,
    END_CARRIED,
    END_FIELDS
};
enum { NOTE_CALL, NOTE_TAG, NOTE_VALUE, NOTE_BY, NOTE_FIELDS };
enum { SIGNAL_NAME, SIGNAL_VALUE, SIGNAL_FIELDS };

typedef enum {
    CALL_WORKFLOW = 0,
    CALL_STEP = 1,
    CALL_COMMAND = 2,
    CALL_MODEL = 3,
    CALL_FACT = 4,
    CALL_SLEEP = 5,
    CALL_RECEIVE = 6,
    CALL_SEND = 7,
    CALL_SPEND = 8,
    CALL_DRAFT = 9,
    CALL_APPROVAL = 10,
    CALL_APPROVER = 11,
    CALL_CHILD = 12,
    CALL_HEARING = 13,
    CALL_SCOPE = 14,
    CALL_LOOP = 15,
    CALL_ITERATION = 16,
    CALL_FORK = 17,
    CALL_RACE = 18,
    CALL_BRANCH = 19,
    CALL_BUDGET = 20,
    CALL_CHECKPOINT = 21,
    CALL_LLM = 22,
    CALL_ROUND = 23,
    CALL_TOOL = 24,
    CALL_UNDO = 25, /* has the sequence number 0, and is the last thing that its parent does */
    CALL_CHECK = 26,
    CALL_SCHEDULE = 27,
    CALL_KIND_COUNT
} call_kind;

typedef struct {
    const char *name;
    bool scope;    /* it has calls of its own */
    bool whole;    /* going back into it means making it again from its start */
    bool parallel; /* it does not depend on its siblings of the same kind */
    bool repeats;  /* once the next of its kind has ended, a resume does not need it */
} call_traits;

extern const call_traits CALL_TRAITS[CALL_KIND_COUNT];

typedef enum {
    ENDED_FAILED = 1,
    ENDED_CANCELLED = 2,
    ENDED_ONCE = 4,    /* a `once` step in it took effect, or may have */
    ENDED_HALTED = 8,  /* by pawl_halt */
    ENDED_NEEDED = 16, /* it left undo steps or queued messages, so a resume always needs it */
    ENDED_SIGNALLED = 32,
    ENDED_CLEAN_UP = 64, /* it was made although its caller had failed */
    ENDED_KNOWN = 127    /* all of these */
} end_flag;

/* An END. Absent members are NULL. */
typedef struct {
    val result;
    unsigned flags; /* FAILED, CANCELLED and NEEDED follow from the rest */
    spend spent;
    val thread;  /* the head that the caller goes on from */
    val undo;    /* [call, undo step, input] for each step in it that can be undone, oldest first */
    val queued;  /* messages for the thread that called the enclosing tool */
    val carried; /* of a call that repeats: [spend, once] of all before it */
} outcome;

/* The body lives in `a`, and its data is NULL if out of memory. */
slice record_body(arena *a, const val *fields, size_t count);
slice record_end_body(arena *a, uint64_t call, const outcome *o);
/* One field, unpacked into `a`; NULL if it is absent. */
val record_field(arena *a, slice body, size_t index);
bool record_outcome(arena *a, slice body, outcome *o);

/* An effect is one attempt at touching the world: the engine asks for it once its intent is on disk, and
 * the host carries it out. It owns its arena and refers to nothing in its run, so it may outlive the run. */
#pragma once

#include "engine/base/id.h"
#include "engine/base/spend.h"
#include "journal/base/list.h"

#include <stdatomic.h>

typedef enum {
    EFFECT_STEP,    /* a blocking C function */
    EFFECT_PROBE,   /* the function that finds out what became of a `once` step */
    EFFECT_COMMAND, /* a program; see workers/tools/command.h */
    EFFECT_MODEL    /* one request to a model; see sdk/model/model.h */
} effect_kind;

/* What a failed attempt means. */
typedef enum {
    EFFECT_MAY_RETRY,   /* another attempt might succeed */
    EFFECT_FINAL,       /* it would fail the same way again */
    EFFECT_UNKNOWN,     /* it may or may not have taken effect */
    EFFECT_NEEDS_PERSON /* it will work once someone has acted, as with an exhausted quota */
} effect_verdict;

/* What a body can ask about its run. */
typedef struct {
    const char *workflow;
    int64_t cost, tokens; /* so far */
    val packed_settings;
} effect_context;

typedef struct effect effect;

struct effect {
    effect_kind kind;
    arena arena;
    const char *run, *name;
    const char *key;  /* the idempotency key: the same for every attempt. For a step, ask effect_key. */
    uint32_t attempt; /* from 1 */
    bool once;        /* it must not be sent twice */
    val input;
    const void *code;       /* STEP, PROBE: the step's definition; MODEL: a custom client's */
    effect_context context; /* with `code` */
    struct {
        id_source source;
        atomic_flag busy;
        char text[DERIVED_ID_LEN + 1];
    } derived; /* for effect_key */

    /* The outcome, set by whoever carries it out. */
    val result; /* in `arena`; a failure if it failed */
    effect_verdict verdict;
    int64_t retry_after_ms; /* the least wait before another attempt */
    spend spent;            /* failed and stopped attempts count too */

    /* Set by the host, for the executor. `finished` is called exactly once, on the loop's thread, when the
     * executor has let go of the effect; that may be before its start function returns. */
    void (*finished)(effect *e);
    void (*streamed)(effect *e, slice text); /* whole UTF-8 characters, as they arrive */
    void *host;
    struct stream *stream;

    /* Set by the executor, for the host. After `stop` the effect finishes promptly: with a failure of code
     * "cancelled", or with its real outcome if that came first. */
    void (*stop)(effect *e);
    void *executor;

    /* What the engine may read of a step's body while it runs. */
    _Atomic int64_t began_ms; /* 0: when it was launched. INT64_MAX: it still waits for a thread. */
    _Atomic int64_t billed_cost, billed_tokens;

    atomic_bool stopping;  /* its run wants it to end */
    list_link link;        /* for whichever queue holds it */
    struct flight *waiter; /* the engine's; NULL once nobody waits for the outcome */
};

/* Works the key out when it is first asked for, which most steps never do. Any thread may call it. */
const char *effect_key(effect *e);
effect_context effect_context_copy(arena *a, effect_context context);
void effect_free(effect *e); /* with its arena */

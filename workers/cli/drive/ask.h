/* Approvals in place, on a terminal. */
#pragma once

#include "workers/cli/cli.h"

typedef enum {
    ASKED_IN_VAIN, /* nothing has changed */
    ASKED_MOVED,   /* a request was answered, here or elsewhere, so the run can go on */
    ASKED_ENOUGH   /* the person wants no more questions */
} asked;

/* Whether a person is there to ask. */
bool ask_is_possible(const cli *c);
/* Asks about the first pending request of the run that the person has not put off. `put_off` is a list of
 * their ids, or NULL, and grows in the current frame. */
asked ask_about(cli *c, const char *run, val *put_off);
bool ask_has_question(cli *c, const char *run, val put_off);
/* Who is deciding: --by, or else the name of this process's user. */
const char *ask_who(const cli *c);

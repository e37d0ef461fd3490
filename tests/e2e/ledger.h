/* A step body that tests can count and steer through files in the current folder. */
#pragma once

#include <pawl/pawl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static inline bool is_marked(const char *mark, const char *name)
{
    return access(pawl_as_str(pawl_strf("%s-%s", mark, name)), F_OK) == 0;
}

/* Appends "NAME KEY" to ./ledger. Then it stays while ./hold-NAME exists, and fails if ./break-NAME does. */
static inline pawl_val note_in_ledger(pawl_io *io, pawl_val input)
{
    const char *name = pawl_as_str(input);
    FILE *ledger = fopen("ledger", "a");
    if (!ledger || fprintf(ledger, "%s %s\n", name, pawl_idempotency_key(io)) < 0 || fclose(ledger) != 0)
        return pawl_fail("ledger", "cannot write the ledger");
    while (is_marked("hold", name))
        nanosleep(&(struct timespec){.tv_nsec = 5L * 1000 * 1000}, NULL);
    return is_marked("break", name) ? pawl_fail("broken", "%s is broken", name) : input;
}

/* The world outside: what steps have done, from any thread. It allocates nothing. */
#pragma once

#include <pawl/pawl.h>

/* Their input is a label that no other step of the trial has, and so is their result. ACT_UNDOABLY's undo
 * has the label with "-" in front. */
extern const pawl_step_def ACT, ACT_ONCE, ACT_UNDOABLY;

void ledger_set_up(pawl_app *app);
void ledger_reset(void);
void ledger_add(const char *label, const char *key, bool once);

size_t ledger_count(const char *label);
const char *ledger_label_of(const char *key); /* NULL if nothing was done under it */
const char *ledger_in_order(void);            /* each label once, as they first came */
const char *ledger_sorted(void);
/* The first broken promise, or NULL. */
const char *ledger_offence(bool may_repeat);

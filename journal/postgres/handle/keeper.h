/* The keeper is a thread with a connection of its own, so that nothing which the handle is busy with can
 * cost it its lease. It renews that, clears away owners whose leases have expired, and listens for hints. */
#pragma once

#include "journal/postgres/handle/handle.h"

/* Starts it unless it is running, and waits a while for it to listen. */
bool pg_keeper_start(pg_store *s, problem *p);
void pg_keeper_stop(pg_store *s);

/* Makes the handle an owner, if it is none. Call it with `writing` held. */
bool pg_take_lease(pg_store *s, problem *p);
/* Ends the lease at once, and removes what else the store knows of the handle. */
void pg_sign_off(pg_store *s);

void pg_send_hint(pg_store *s, pg_link *link);
/* Ends the session, if there is one, that is still in a batch of this writer. */
void pg_send_eviction(pg_link *link, uint64_t writer);

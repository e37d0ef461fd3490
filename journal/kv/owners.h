/* The owners on this machine. Those of a folder hold locks on its marker, which the kernel drops with their
 * process. A `marker` is the descriptor that owner_begin gave. */
#pragma once

#include "journal/store.h"

/* Returns a descriptor of the marker, or -1. The new *owner lives until it is closed. */
int owner_begin(int folder, uint64_t *owner, problem *p);
bool owner_is_alive(int marker, uint64_t other_owner);
bool owner_has_company(int marker);

/* These two are as kv_methods' `enlist` and `list_owners`. False sets errno. */
bool owner_enlist(int marker, uint64_t owner);
bool owners_list(int folder, buf *owners);
/* Finishes such a list, as store_list_owners returns it. False if out of memory. */
bool owners_describe(arena *a, const buf *found, store_owner **owners, size_t *count);

int64_t owner_now_ms(void);

/* The marker is the small text file that makes a folder a store. It names the format and the store's
 * identity, and never changes. Owners hold locks on it to show that they live, and read it to wake
 * one another. A `folder` is a descriptor of a directory, and stays the caller's. */
#pragma once

#include "journal/base/problem.h"

#include <stdint.h>

#define MARKER_FILE "pawl-store"
#define DATA_FILE "data.mdb"
#define LOCK_FILE "lock.mdb"
#define STORE_FORMAT 1

typedef struct {
    char text[33];
} store_identity;

store_identity identity_new(void);

/* Opens the folder, making it if asked, and keeps other processes from opening the store until
 * folder_leave. Returns -1 on failure. */
int folder_enter(const char *path, bool create, problem *p);
void folder_leave(int folder);

/* A store is made in three steps: marker_draft, which refuses a folder that holds other files; the
 * data file; and marker_publish. A crash before the last leaves what the next marker_draft clears away. */
bool marker_exists(int folder);
bool marker_draft(int folder, const store_identity *identity, problem *p);
bool marker_publish(int folder, problem *p);
/* Refuses a marker that is damaged or of a newer format. */
bool marker_read(int folder, store_identity *identity, problem *p);

void hint_send(int marker);
int hint_listen(int marker); /* a new descriptor, or -1 */
void hint_clear(int listener);

/* A scope's conversation. Each message is a blob whose parent is the one before, so a thread is just its
 * head. Adding one needs no record: the same messages give the same head on replay. */
#pragma once

#include "engine/scope/scope.h"

void thread_add(scope *c, val message);
/* Appends its messages, oldest first, to `messages` (NULL for an empty list). */
val thread_read(scope *c, arena *a, val messages);
/* As records hold it: bytes, or NULL for an empty thread. */
val thread_head(const scope *c, arena *a);
void thread_set_head(scope *c, val head);

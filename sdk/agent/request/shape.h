/* A thread may hold messages in any order, but servers and models' templates are particular. */
#pragma once

#include "engine/value/value.h"

/* The conversation in the form that all of them take: one system message at most, which comes first; then
 * the user; never two of the user's or of the assistant's in a row; and the assistant not last. */
val shape_messages(arena *a, val messages);

/* Makes a conversation smaller for one request. The thread itself is never changed.
 *
 *  1. A message with calls and the results that follow it go or stay together.
 *  2. System messages, the question, the latest user message and the last exchange stay.
 *  3. Of the rest the oldest go first, and a user message stands for each gap.
 *  4. Only tools' results are ever cut, and they say so. */
#pragma once

#include "engine/value/value.h"

/* `messages` within `room` bytes as val_size counts them, or as near to that as the rules allow. The question
 * is the last user message among the first `opening`. */
val trim_messages(arena *a, val messages, size_t opening, size_t room);
/* The first `bytes` of `text`, which must end on a whole character, and a line that says so. */
val trim_text(arena *a, val text, size_t bytes);

/* Puts values into URLs so that they stay data. */
#pragma once

#include "journal/base/buf.h"

/* Percent-encodes all but letters, digits and -._~ */
void url_add_encoded(buf *out, slice text);

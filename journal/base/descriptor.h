/* Writing to a file descriptor, and closing it. */
#pragma once

#include "journal/base/buf.h"

/* All of the bytes, whatever signals come. Returns 0 or an errno value. */
int descriptor_write(int fd, slice bytes);
/* Leaves -1, with which it does nothing. */
void descriptor_close(int *fd);

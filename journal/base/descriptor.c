#include "journal/base/descriptor.h"

#include <errno.h>
#include <unistd.h>

int descriptor_write(int fd, slice bytes)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t len = TEMP_FAILURE_RETRY(write(fd, bytes.data + done, bytes.len - done));
        if (len <= 0)
            return len < 0 ? errno : ENOSPC;
        done += (size_t)len;
    }
    return 0;
}

void descriptor_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

#include "sdk/screen/finder.h"

void finding_add(buf *found, finding next)
{
    size_t count = BUF_COUNT(found, finding);
    for (; count > 0 && BUF_ITEMS(found, finding)[count - 1].end > next.start; count--) {
        const finding *before = &BUF_ITEMS(found, finding)[count - 1];
        if (before->start < next.start)
            next.start = before->start;
    }
    buf_truncate(found, count * sizeof next);
    buf_add(found, &next, sizeof next);
}

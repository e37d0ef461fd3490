#include "sdk/flow/url.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

void url_add_encoded(buf *out, slice text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] != '\0' && strchr(ALPHANUMERIC "-._~", text.data[i]))
            buf_add(out, text.data + i, 1);
        else
            buf_printf(out, "%%%02X", (unsigned char)text.data[i]);
}

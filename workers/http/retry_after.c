#include "workers/http/retry_after.h"

#include "journal/base/limits.h"

#include <curl/curl.h>
#include <math.h>

/* Negative if it is no plain decimal. strtod would follow the host program's locale. */
static double decimal(const char *text)
{
    if (!text || *text < '0' || *text > '9')
        return -1;
    double digits = 0, divisor = 1;
    for (; *text >= '0' && *text <= '9'; text++)
        digits = digits * 10 + (*text - '0');
    if (*text == '.') {
        for (text++; *text >= '0' && *text <= '9'; text++) {
            if (divisor < 1e6) {
                digits = digits * 10 + (*text - '0');
                divisor *= 10;
            }
        }
    }
    return *text ? -1 : digits / divisor;
}

static double until_ms(const char *then, const char *date, int64_t now_ms)
{
    time_t target = then ? curl_getdate(then, NULL) : -1, server_now = date ? curl_getdate(date, NULL) : -1;
    return (double)target * 1000 - (server_now >= 0 ? (double)server_now * 1000 : (double)now_ms);
}

int64_t retry_after_ms(const char *milliseconds, const char *retry_after, const char *date, int64_t now_ms)
{
    double wait_ms = decimal(milliseconds);
    if (wait_ms <= 0)
        wait_ms = decimal(retry_after) * 1000;
    if (wait_ms < 0)
        wait_ms = until_ms(retry_after, date, now_ms);
    if (wait_ms <= 0)
        return 0;
    /* Rounds up, but not for the error of a binary fraction. */
    return wait_ms < LIMIT_RETRY_AFTER_MS ? (int64_t)ceil(wait_ms - 1e-6) : LIMIT_RETRY_AFTER_MS;
}

/* The real host waits a second after each fault. In these programs, its clock and timers run faster. */
#include <stdint.h>
#include <time.h>
#include <uv.h>

enum { SPEED = 250 };

static const int64_t FIRST_MS = 1767225600000;
static int64_t started_us;

static int64_t real_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((constructor)) static void start_clock(void)
{
    started_us = real_us();
}

int64_t __wrap_clock_now_ms(void)
{
    return FIRST_MS + (real_us() - started_us) * SPEED / 1000;
}

int __real_uv_timer_start(uv_timer_t *timer, uv_timer_cb callback, uint64_t timeout_ms, uint64_t repeat_ms);

int __wrap_uv_timer_start(uv_timer_t *timer, uv_timer_cb callback, uint64_t timeout_ms, uint64_t repeat_ms)
{
    return __real_uv_timer_start(timer, callback, (timeout_ms + SPEED - 1) / SPEED,
                                 (repeat_ms + SPEED - 1) / SPEED);
}

/* The real clock. */
#pragma once

#include <stdint.h>

int64_t clock_now_ms(void);    /* since 1970, UTC */
int64_t clock_steady_us(void); /* from some moment; it never goes back */

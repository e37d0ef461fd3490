/* cmocka, with the headers that it needs in front of it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* For what qemu-user cannot do. scripts/test-arm64 sets the variable. */
#define skip_if_emulated(reason) \
    do { \
        if (getenv("PAWL_EMULATED")) { \
            print_message("SKIPPED [qemu] %s: %s\n", __func__, reason); \
            skip(); \
        } \
    } while (0)

/* Fibers, with the switch that this machine uses. */
#include "tests/workflow/fiber_cases.h"

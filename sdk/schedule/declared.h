/* The schedules that a program adds during setup, and bringing the store into line with them. */
#pragma once

#include "sdk/app/app.h"

/* After setup, once the app's workflows are known. Returns the app's first mistake, or NULL. */
val declared_check(pawl_app *app);
/* Writes straight to the store, and only what differs. NULL, or a failure in `a`. */
val declared_store(pawl_host *h, arena *a);

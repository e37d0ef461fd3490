/* Exported audits, as docs/audit.md describes them. Keys are PEM text, and results are in the current frame.
 */
#pragma once

#include "engine/value/value.h"

#include <pawl/host.h>

/* The run's audit as chained lines of JSON with a signed seal, in one string. */
val audit_export(pawl_host *h, const char *run_id, const char *secret_key);
/* Takes that text, as a string or bytes. Returns its heading, or fails with "unverified". */
val audit_verify(val exported, const char *public_key);

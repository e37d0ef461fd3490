/* A skill's plugin.json. It often holds keys, so a run stores only the name, description and parameters, and
 * the file is read again for each call. */
#pragma once

#include "workers/base/secrets.h"

/* An object, or a failure that names the file. */
val manifest_read(arena *a, const char *folder);
bool manifest_is_active(arena *a, val manifest);
/* `entrypoint.params` as a JSON Schema that schema_check accepts, without whatever is not one. */
val manifest_parameters(arena *a, val manifest);
/* The skill's runtimeArgs, under the "settings" and "settings_env" of `tool`; or a failure that says which is
 * missing. Keys in the manifest are added to `hidden`. If that is NULL, the environment is not read, and a
 * setting that would come from it is not missing. */
val manifest_settings(arena *a, val manifest, val tool, secrets *hidden);

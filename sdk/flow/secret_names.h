/* Which environment variables hold a run's secrets. A definition names them, at any depth, under keys that
 * end in `_env`: one name, a list of names, or an object whose values are names. */
#pragma once

#include "engine/value/value.h"

/* {NAME: the fewest bytes that its value must have to be hidden}, for the run's settings "agent" and "model".
 * An EFFECT_COMMAND carries it as the member "hide", so that no tool can print another's secret. */
val secret_names(arena *a, val settings);

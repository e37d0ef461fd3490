/* A run that has diverged can still be cancelled. Its code is of no use, so this takes the place of every
 * scope's function: it closes what the records show to be open, and gathers their undo steps. */
#pragma once

#include "engine/scope/scope.h"

val orphan_wind_down(scope *c, val input);

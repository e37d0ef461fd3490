/* The rules of the script provider (docs/scripted-models.md). Like all of it, this does no I/O. */
#pragma once

#include "sdk/model/fields.h"

/* In normal form, "attempt" and "call" are lists, and every pattern and placeholder is sound. */
val script_check_rules(const field_place *at, val rules);

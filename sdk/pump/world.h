/* A host, as the engine sees it. */
#pragma once

#include "engine/run/world.h"

#include <pawl/host.h>

world world_of(pawl_host *h);

/* The `notify:` of an agent file, as the setting that sdk/notify/notify.h describes. */
#pragma once

#include "workers/yaml/keys.h"

key_reader notify_read;

/* The way from runs to observers. In an agent's turn, events are masked, and streamed text is held back until
 * no check could still match it. Use it on the pump's thread. */
#pragma once

#include "sdk/host/host.h"

void outlet_notify(pawl_host *h, const event *e);
/* What an effect under way has to say: a piece of a model's answer, or a tool's whole remark. */
void outlet_stream(pawl_host *h, effect *e, slice text);
/* Before an effect that may have streamed goes back to the driver. */
void outlet_close(pawl_host *h, effect *e);

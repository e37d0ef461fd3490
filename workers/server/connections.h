/* A deadline for each connection to send its next request. libmicrohttpd's own timeout starts again with
 * every byte, so a trickle would hold a connection for ever. */
#pragma once

#include "workers/server/state.h"

/* libmicrohttpd's callback, with the server as its data. */
void connection_notice(void *data, struct MHD_Connection *connection, void **context,
                       enum MHD_ConnectionNotificationCode what);
/* A busy one has no deadline; any other gets a new one. */
void connection_set_busy(server *s, struct MHD_Connection *connection, bool busy);
bool connection_is_closed(struct MHD_Connection *connection);
/* Cuts off those that are overdue, or all. */
void connections_cut(server *s, bool all);

/* The store's schedules. */
#include "workers/server/api/api.h"

#include <pawl/schedule.h>

val api_schedules(exchange *x)
{
    val all = pawl_schedules(x->server->host);
    return val_failed(all)
               ? all
               : pawl_object("schedules", route_page(x, all), "total", pawl_int((int64_t)val_len(all)), NULL);
}

val api_unschedule(exchange *x)
{
    val name = pawl_unschedule(x->server->host, route_text(x, "name"));
    return val_failed(name) ? name : pawl_object("name", name, NULL);
}

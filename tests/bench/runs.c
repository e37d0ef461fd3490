/* Pawl, through its public API and with its defaults: runs of sequential steps, up to 256 at once. */
#include "bench.h"

meter measure_pawl(const char *store, workload work)
{
    pawl_frame *frame = pawl_frame_open();
    pawl_host *host = pawl_open(add_workflows, &(pawl_open_opts){.store = store});
    if (!host)
        die("%s", pawl_failure_message(pawl_error()));
    run_chains(host, NULL, (workload){.groups = 1, .per_group = 1});

    meter m;
    meter_start(&m);
    run_chains(host, NULL, work);
    meter_stop(&m);

    pawl_close(host);
    pawl_frame_close(frame);
    return m;
}

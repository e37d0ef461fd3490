/* What the benchmark's workloads share. Each does its work in an empty folder that it is given, checks that
 * the work was done, and ends the program if it was not. */
#pragma once

#include "workflows.h"

/* What was used between meter_start and meter_stop. */
typedef struct {
    double seconds;
    double cpu_seconds;
    int64_t flushes;
} meter;

void meter_start(meter *m);
void meter_stop(meter *m);

meter measure_pawl(const char *store, workload work);
meter measure_lmdb(const char *folder, workload work);

/* How often this process has waited for the disk: flushes, and writes to a file opened with O_DSYNC. */
int64_t flushes_so_far(void);

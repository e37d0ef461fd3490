/* Makes the Nth allocation, or the Nth read of a store or commit to it, fail. They are counted over all
 * threads. */
#pragma once

#include "journal/store.h"

typedef enum {
    FAULT_ALLOCATION,
    FAULT_READ,
    FAULT_WRITE,
    FAULT_FULL_DISK,   /* that write and the next few */
    FAULT_DISK_RESTART /* that write and all that follow, until the host is restarted */
} fault;

const char *fault_name(fault kind);
void faults_arm(fault kind, size_t nth); /* with 0, it only counts */
size_t faults_disarm(void);              /* returns how many there were */
size_t faults_struck(void);              /* since they were armed */

/* Whether this thread's allocations and reads neither fail nor count. Returns what it was before. */
bool faults_shelter(bool sheltered);

/* Changes a byte of each value that holds `text`, in the store that was opened last. */
void faults_damage(const char *text);

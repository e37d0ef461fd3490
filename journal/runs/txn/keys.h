/* The first byte of each kind of key, for the tables that hold several kinds. Stored on disk. */
#pragma once

enum {
    /* TABLE_HOT */
    KEY_RUNNING_HEAD = 1,
    KEY_COUNTERS = 2,
    KEY_RECENT_ENTRY = 3,
    KEY_SEAL = 4,
    /* TABLE_LISTS */
    KEY_STATUS = 's',
    KEY_FAMILY = 'f',
    KEY_ROW_OF_RUN = 'r',
    /* TABLE_DUE */
    KEY_QUEUED_BY_WORKFLOW = 'q',
    KEY_QUEUED_BY_ROOT = 'r',
    KEY_TIMER_BY_WORKFLOW = 't',
    KEY_TIMER_BY_ROOT = 'u',
    KEY_OWNED = 'o',
    KEY_OWNED_WITH_MAIL = 'm',
    /* TABLE_SHARED */
    KEY_BLOB = 'b',
    KEY_TEXT = 't',
};

/* What a screen is made of, and one pass of its checks over a text that may still be growing. */
#pragma once

#include "sdk/screen/finder.h"
#include "sdk/screen/screen.h"
#include "sdk/screen/view.h"

typedef enum { LABEL_PUBLIC, LABEL_INTERNAL, LABEL_PERSONAL, LABEL_SECRET } text_label;

typedef struct {
    const char *name;
    text_label label; /* what a match gives cause for */
} screen_check;

struct screen {
    arena memory;
    screen_check *checks; /* `count` of the caller's, then one that serves only for labels */
    size_t count;
    buf finders; /* of finder *, which it owns */
};

enum { VIEW_FOLDED, VIEW_UNFOLDED, VIEWS };

typedef struct {
    const screen *screen;
    size_t first, end;      /* the checks that it runs */
    text_view views[VIEWS]; /* the unfolded one is used only once folding has changed something */
    view_cursor settled[VIEWS];
    search *searches; /* VIEWS for each finder */
    buf found;        /* findings in the source, in no order; they may overlap or be empty */
    const char *failure;
    size_t failed_check;
} text_scan;

text_scan scan_begin(const screen *s, size_t first, size_t end);
/* `source` is all the text so far. False, with `failure` set, if a check cannot be finished. */
bool scan_advance(text_scan *scan, slice source, bool last);
/* How many bytes of the source can be no part of any further match. */
size_t scan_settled(text_scan *scan, slice source);
/* Puts `found` in order, without empty findings, and with those that overlap joined. */
void scan_join(text_scan *scan);
void scan_end(text_scan *scan);

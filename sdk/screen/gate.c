/* A gate keeps all the text that it was given, since a pattern may look behind. */
#include "sdk/screen/scan.h"

#include <stdlib.h>

struct gate {
    text_scan scan;
    buf source;
    size_t released;
    bool shut;
};

gate *gate_new(const screen *s)
{
    gate *g = malloc(sizeof *g);
    if (g)
        *g = (gate){.scan = scan_begin(s, 0, s->count)};
    return g;
}

bool gate_add(gate *g, slice text, bool last, buf *out)
{
    g->shut = g->shut || !buf_add(&g->source, text.data, text.len) ||
              !scan_advance(&g->scan, buf_slice(&g->source), last) || g->scan.found.len > 0;
    if (g->shut)
        return false;
    size_t safe = last ? g->source.len : scan_settled(&g->scan, buf_slice(&g->source));
    if (safe > g->released) {
        g->shut = !buf_add(out, g->source.data + g->released, safe - g->released);
        g->released = safe;
    }
    return !g->shut;
}

void gate_free(gate *g)
{
    if (!g)
        return;
    scan_end(&g->scan);
    buf_free(&g->source);
    free(g);
}

#include "sdk/notify/notify.h"
#include "sdk/value/frame.h"
#include "workers/cli/drive/drive.h"
#include "workers/cli/drive/live.h"
#include "workers/cli/view/standing.h"

enum { PATIENCE_MS = 10000 };

void drive_notifications(cli *c, val ids)
{
    if (val_len(ids) == 0 || cli_value(c, "detach"))
        return;
    pen_flush(&c->out);
    val left = notify_deliver(c->host, frame_arena(), ids, PATIENCE_MS);
    live_pause(c->live);
    if (val_len(left) == 0)
        return;
    const char *id = val_str_or(val_at(left, 0), "");
    val report = pawl_report(c->host, id);
    val why = val_get(val_at(val_get(report, "waiting"), 0), "payload");
    bool failed = standing_has_ended(report);
    pen_put(&c->err, INK_WARN, "%s not delivered", format_count((int64_t)val_len(left), "notification").text);
    if (failed || val_failed(why))
        pen_put(&c->err, INK_WARN, ": %s",
                failed ? format_member(val_get(report, "error"), "message") : val_failure_message(why));
    pen_end(&c->err);
    val first = val_at(val_get(report, "waiting"), 0);
    if (failed)
        standing_put_command(c, &c->err, "To send it again:", "retry", id, NULL);
    else if (standing_is_request(first))
        standing_put_command(c, &c->err, "Once that is mended:", "approve", format_member(first, "id"), NULL);
    else
        standing_put_command(c, &c->err, "Still queued. To keep trying:", "work", NULL, NULL);
}

#include "sdk/flow/flow.h"

#include "engine/value/json.h"
#include "sdk/schema/schema.h"
#include "sdk/value/frame.h"

val flow_misuse(const scope *c, const char *function)
{
    const frame *f = frame_current();
    if (!f)
        return frame_missing();
    if (c && f->scope == c)
        return NULL;
    val failure =
        frame_fail(val_fail(f->arena, "invalid", "%s: %s", function,
                            f->io      ? "a step body cannot make durable calls"
                            : f->scope ? "pass the pawl_ctx that this function was given"
                                       : "durable calls belong in a workflow, outside any pawl_frame_open"));
    /* Or closing a frame that a workflow opened would hide that an approval was never asked for. */
    while (f && !f->scope && !f->io)
        f = f->outer;
    if (f && f->scope) {
        scope_fail(f->scope, val_copy(&f->scope->arena, failure));
        call_ignore(f->scope, MISUSE_WEIGHT);
    }
    return failure;
}

val flow_refuse(scope *c, const char *function, const char *format, ...)
{
    if (!c->frame.error) {
        va_list args;
        va_start(args, format);
        val why = val_vstrf(&c->arena, format, args);
        va_end(args);
        scope_fail(c, val_fail(&c->arena, "invalid", "%s: %s", function, val_str_or(why, "")));
        call_ignore(c, MISUSE_WEIGHT);
    }
    call_open(c, &(call){CALL_FACT, function});
    return c->frame.error;
}

val flow_enter(scope *c, const char *function, const char *flaw)
{
    val misuse = flow_misuse(c, function);
    return misuse || !flaw ? misuse : flow_refuse(c, function, "%s", flaw);
}

val flow_schema(arena *a, const char *text, const char *whose)
{
    if (!text)
        return NULL;
    val schema = json_parse(a, slice_of(text));
    val failure = val_failed(schema) ? schema : schema_check(a, schema);
    return failure ? val_fail(a, "invalid", "the schema of \"%s\": %s", whose, val_failure_message(failure))
                   : schema;
}

bool flow_name_is_reserved(const char *name)
{
    return strncmp(name, "pawl.", strlen("pawl.")) == 0;
}

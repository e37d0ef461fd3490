#include "sdk/agent/turn/extensions.h"

#include "engine/scope/call.h"
#include "journal/base/limits.h"
#include "sdk/agent/llm_tools.h"
#include "sdk/app/plugins.h"
#include "sdk/flow/agent_setting.h"
#include "sdk/host/host.h"
#include "sdk/value/reserved.h"

#include <dlfcn.h>
#include <string.h>

static const extension *find(const pawl_app *app, val description)
{
    const extension *all = BUF_ITEMS(&app->extensions, extension);
    static const char *const keys[] = {"kind", "name", "hook"};
    for (size_t i = 0; i < BUF_COUNT(&app->extensions, extension); i++) {
        size_t same = 0;
        while (same < COUNT_OF(keys) &&
               val_equal(val_get(all[i].description, keys[same]), val_get(description, keys[same])))
            same++;
        if (same == COUNT_OF(keys))
            return &all[i];
    }
    return NULL;
}

static void add(pawl_app *app, const char *kind, const char *name, val details, extension added)
{
    arena *a = &app->arena;
    if (!name || !call_name_is_valid(name) || strlen(name) > LIMIT_HANDLER_NAME_BYTES ||
        (!added.fn && !added.tool.name)) {
        app_note_mistake(app, val_fail(a, "invalid", "a %s needs a name of 1 to %d bytes, and a function",
                                       kind, LIMIT_HANDLER_NAME_BYTES));
        return;
    }
    added.description = val_with(a, val_with(a, details, "kind", val_str(a, kind)), "name", val_str(a, name));
    if (val_failed(added.description))
        app_note_mistake(app, added.description);
    else if (find(app, added.description))
        app_note_mistake(app, val_fail(a, "invalid", "two %ss are registered as \"%s\"", kind, name));
    else if (!buf_add(&app->extensions, &added, sizeof added))
        app_note_mistake(app, val_out_of_memory());
}

void pawl_add_handler(pawl_app *app, const pawl_handler_def *handler)
{
    const pawl_handler_def h = handler ? *handler : (pawl_handler_def){0};
    arena *a = &app->arena;
    app_note_mistake(app, RESERVED_FAILURE(a, handler));
    add(app, h.opener ? "opener" : "handler", h.name,
        val_object(a, "trace", h.trace ? val_str(a, h.trace) : NULL, "guard_output",
                   h.guard_output ? val_bool(true) : NULL, NULL),
        (extension){.fn = h.fn});
}

void pawl_add_check(pawl_app *app, const char *name, pawl_hook hook, pawl_fn fn)
{
    arena *a = &app->arena;
    if ((unsigned)hook < COUNT_OF(HOOK_NAMES))
        add(app, "check", name, val_object(a, "hook", val_str(a, HOOK_NAMES[hook]), NULL),
            (extension){.fn = fn});
    else
        app_note_mistake(app, val_fail(a, "invalid", "pawl_add_check: %d is no pawl_hook", (int)hook));
}

void pawl_add_tool(pawl_app *app, const pawl_tool_def *tool)
{
    arena *a = &app->arena;
    toolbox box;
    val failure = toolbox_open(&box, a, tool, 1);
    if (failure) {
        app_note_mistake(app, val_fail(a, "invalid", "pawl_add_tool: %s", val_failure_message(failure)));
        return;
    }
    pawl_tool_def copy = *tool;
    copy.name = val_str_or(val_get(val_at(box.offered, 0), "name"), NULL);
    copy.description = arena_str(a, tool->description);
    copy.parameters = arena_str(a, tool->parameters);
    copy.config = val_copy(a, tool->config);
    add(app, "tool", copy.name, NULL, (extension){.tool = copy});
}

static const void *code_of(const extension *e)
{
    return e->fn          ? (const void *)e->fn
           : e->tool.step ? (const void *)e->tool.step->fn
                          : (const void *)e->tool.workflow;
}

static val add_all(arena *a, val items, const pawl_app *from, const pawl_app *program, val origin)
{
    const extension *all = BUF_ITEMS(&from->extensions, extension);
    for (size_t i = 0; i < BUF_COUNT(&from->extensions, extension); i++) {
        /* The same plugin may be on the command line as well. */
        const extension *twin = from == program ? NULL : find(program, all[i].description);
        if (!twin || code_of(twin) != code_of(&all[i]))
            items = val_append(a, items, val_with(a, all[i].description, "origin", origin));
    }
    return items;
}

val extensions_list(pawl_app *app, arena *a, val agent)
{
    val items = add_all(a, val_list(a, NULL, 0), app, app, val_str(a, "program"));
    val paths = val_get(agent, "plugins");
    for (size_t i = 0; i < val_len(paths); i++) {
        problem p;
        const pawl_app *plugin = plugins_get(app, val_str_or(val_at(paths, i), ""), &p);
        if (!plugin)
            return val_fail_with(a, val_fail(a, "plugin", "%s", p.message),
                                 VAL_LIST_OF(a, val_str(a, "plugins"), val_int(a, (int64_t)i)));
        items = add_all(a, items, plugin, app, val_at(paths, i));
    }
    return items;
}

val extensions_with_files(const pawl_app *app, arena *a, val descriptions)
{
    val items = val_list(a, NULL, 0);
    for (size_t i = 0; i < val_len(descriptions); i++) {
        val item = val_at(descriptions, i);
        const extension *own = val_is_str(val_get(item, "origin"), "program") ? find(app, item) : NULL;
        Dl_info info;
        if (own && dladdr(code_of(own), &info) && info.dli_fname)
            item = val_with(a, item, "file", val_text(a, slice_of(info.dli_fname)));
        items = val_append(a, items, item);
    }
    return items;
}

static pawl_app *app_of(const scope *c)
{
    return &((pawl_host *)c->run->world->data)->app;
}

val extensions_of_turn(scope *c, val agent)
{
    val present = extensions_list(app_of(c), &c->arena, agent);
    if (val_failed(present))
        call_diverge(c, call_next(c), "lacks a plugin: %s", val_failure_message(present));
    val recorded = node_note_value(&c->arena, c->node, "extensions");
    if (recorded)
        return recorded;
    scope_go_live(c);
    run_note(c->run, c->node, "extensions", present);
    return present;
}

const extension *extensions_need(scope *c, val description)
{
    const char *origin = val_str_or(val_get(description, "origin"), "");
    const pawl_app *app = strcmp(origin, "program") == 0 ? app_of(c) : plugins_get(app_of(c), origin, NULL);
    const extension *found = app ? find(app, description) : NULL;
    if (!found)
        call_diverge(c, c->node, "has no %s \"%s\", with which this turn began; is a --plugin missing?",
                     val_str_or(val_get(description, "kind"), ""),
                     val_str_or(val_get(description, "name"), ""));
    return found;
}

/* What ../plugin.c uses of release 1.0, as that release declared it. Never change this file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef const struct pawl_value *pawl_val;
typedef struct pawl_app pawl_app;
typedef struct pawl_ctx pawl_ctx;
typedef struct pawl_host pawl_host;
typedef struct pawl_io pawl_io;
typedef pawl_val (*pawl_fn)(pawl_ctx *c, pawl_val input);

typedef enum { PAWL_RESOLVE_DONE = 1 } pawl_resolution;
typedef enum { PAWL_PRE_RESPONSE = 4 } pawl_hook;
typedef enum { PAWL_EVENT_RUN_ENDED = 2, PAWL_EVENT_STEP_ENDED = 4 } pawl_event_kind;

typedef struct {
    int64_t attempts, delay_ms, max_delay_ms;
    uint64_t reserved_[16];
} pawl_retries;

typedef struct pawl_step_def {
    const char *name;
    pawl_val (*fn)(pawl_io *io, pawl_val input);
    const struct pawl_step_def *undo;
    bool once, isolate;
    pawl_resolution (*probe)(pawl_io *io, pawl_val input, pawl_val *result);
    pawl_retries retry;
    int64_t timeout_ms;
    uint64_t reserved_[16];
} pawl_step_def;

typedef struct {
    const char *name, *description, *parameters;
    const pawl_step_def *step;
    pawl_fn workflow;
    bool ask, polling, unchecked;
    pawl_val config;
    uint64_t reserved_[16];
} pawl_tool_def;

typedef struct {
    const char *system, *prompt;
    pawl_val input;
    const char *schema;
    const pawl_tool_def *tools;
    size_t tool_count;
    pawl_val model;
    int64_t max_rounds, max_repairs;
    pawl_fn before_request, after_reply;
    uint64_t reserved_[16];
} pawl_llm_opts;

typedef struct {
    const char *name;
    pawl_fn fn;
    const char *trace;
    bool guard_output, opener;
    uint64_t reserved_[16];
} pawl_handler_def;

typedef struct {
    int64_t input, output, cache_read, cache_write;
    uint64_t reserved_[16];
} pawl_usage;

typedef struct {
    pawl_event_kind kind;
    pawl_host *host;
    const char *run, *name;
    int64_t attempt;
    pawl_val value;
    uint64_t reserved_[16];
} pawl_event;

pawl_val pawl_null(void);
pawl_val pawl_int(int64_t i);
pawl_val pawl_str(const char *text);
pawl_val pawl_strf(const char *format, ...);
pawl_val pawl_parse(const char *json);
pawl_val pawl_fail(const char *code, const char *format, ...);
bool pawl_failed(pawl_val v);
const char *pawl_json(pawl_val v);
size_t pawl_len(pawl_val v);
pawl_val pawl_at(pawl_val v, size_t index);
pawl_val pawl_get(pawl_val object, const char *key);
int64_t pawl_get_int(pawl_val object, const char *key);
const char *pawl_get_str(pawl_val object, const char *key);

pawl_val pawl_current(void);
pawl_val pawl_step(pawl_ctx *c, const pawl_step_def *step, pawl_val input);
pawl_val pawl_unsure(pawl_io *io, pawl_val failure);
pawl_val pawl_llm(pawl_ctx *c, const char *name, const pawl_llm_opts *opts);
pawl_val pawl_block(const char *reason, const char *match);
bool pawl_model_stream(pawl_io *io, const char *text, size_t len);
void pawl_model_usage(pawl_io *io, const pawl_usage *usage);

void pawl_add_workflow(pawl_app *app, const char *name, pawl_fn fn);
void pawl_add_step(pawl_app *app, const pawl_step_def *step);
void pawl_add_tool(pawl_app *app, const pawl_tool_def *tool);
void pawl_add_handler(pawl_app *app, const pawl_handler_def *handler);
void pawl_add_check(pawl_app *app, const char *name, pawl_hook hook, pawl_fn fn);
void pawl_add_model_client(pawl_app *app, const char *name, pawl_val (*fn)(pawl_io *io, pawl_val request));
void pawl_observe(pawl_app *app, void (*observer)(const pawl_event *event, void *data), void *data);

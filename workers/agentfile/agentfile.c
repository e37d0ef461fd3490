#include "workers/agentfile/agentfile.h"

#include "journal/base/limits.h"
#include "sdk/flow/settings.h"
#include "sdk/model/model.h"
#include "sdk/policy/policy.h"
#include "sdk/value/frame.h"
#include "sdk/value/text.h"
#include "workers/agentfile/checks.h"
#include "workers/agentfile/handlers.h"
#include "workers/agentfile/mcp.h"
#include "workers/agentfile/notify.h"
#include "workers/agentfile/schedules.h"
#include "workers/agentfile/skills.h"
#include "workers/agentfile/tools.h"

#include <pawl/agent.h>
#include <string.h>
#include <unistd.h>

static val read_cost(arena *a, const node *n, const char *key)
{
    int64_t micro_dollars = 0;
    return text_parse_money(val_slice(n->text), &micro_dollars) && micro_dollars > 0
               ? val_int(a, micro_dollars)
               : key_misfit(a, n, key, "dollars above 0, such as 2.50");
}

static val read_budget(arena *a, const node *n, const char *key)
{
    (void)key;
    static const key_rule KEYS[] = {
        {"cost", read_cost}, {"tokens", key_count}, {"time", key_duration, "time_ms"}, {NULL}};
    return keys_read(a, n, "a budget", KEYS);
}

static val read_queue(arena *a, const node *n, const char *key)
{
    static const key_rule KEYS[] = {
        {"name", key_word, .required = true}, {"limit", key_count, .required = true}, {NULL}};
    val queue = keys_read(a, n, "a queue", KEYS);
    val failure = val_failed(queue) ? NULL : queue_check(a, queue);
    return failure ? key_locate(a, n, key, failure) : queue;
}

static val with_action_in_lower_case(arena *a, val rule)
{
    static const char *const ACTIONS[] = {"approve", "reject", "propagate"};
    const char *action =
        text_find_word(slice_of(val_str_or(val_get(rule, "action"), "")), ACTIONS, COUNT_OF(ACTIONS));
    return action ? val_with(a, rule, "action", val_str(a, action)) : rule;
}

static val read_policy(arena *a, const node *n, const char *key)
{
    val failure = key_include(a, &n, key);
    if (failure || val_is_null(n->value))
        return failure;
    val rules = val_kind_of(n->value) == VAL_LIST ? val_list(a, NULL, 0) : n->value;
    for (size_t i = 0; val_kind_of(rules) == VAL_LIST && i < n->count; i++)
        rules = val_append(a, rules, with_action_in_lower_case(a, val_at(n->value, i)));
    failure = val_failed(rules) ? rules : policy_check(a, rules);
    return failure ? key_locate(a, n, NULL, failure) : rules;
}

static val read_name(arena *a, const node *n, const char *key)
{
    if (n->text && (val_len(n->text) == 0 || val_len(n->text) > LIMIT_ID_BYTES))
        return node_fail(a, n, "\"%s\" must have 1 to %d bytes", key, LIMIT_ID_BYTES);
    return key_word(a, n, key);
}

static const key_rule AGENT_KEYS[] = {{"name", read_name},
                                      {"description", key_text},
                                      {"system", key_text},
                                      {"model", key_model},
                                      {"tools", tools_read},
                                      {"skills", skills_read},
                                      {"mcp", mcp_read},
                                      {"output_schema", key_schema},
                                      {"max_rounds", key_count},
                                      {"budget", read_budget},
                                      {"policy", read_policy},
                                      {"queue", read_queue},
                                      {"notify", notify_read},
                                      {"schedules", schedules_read},
                                      {"handlers", handlers_read},
                                      {"openers", handlers_read_openers},
                                      {"intercept_order", handlers_read_names},
                                      {"profiles", handlers_read_profiles},
                                      {"plugins", handlers_read_plugins},
                                      {"input_screen", checks_read_screen},
                                      {"input_guard", checks_read_guard},
                                      {"output_guard", checks_read_guard},
                                      {"protect", checks_read_protect},
                                      {"refusal", key_phrase},
                                      {"checks", checks_read},
                                      {NULL}};

/* The parts that are settings of their own, since any workflow can have them. */
static const struct part {
    const char *key, *option, *example;
    key_reader *read;
} MODEL = {"model", "--model", "{provider: openai, name: NAME}", key_model},
  BUDGET = {"budget", "--budget", "{cost: 2.50, time: 10m}", read_budget},
  POLICY = {"policy", "--policy", "[{request: TOOL, action: approve}]", read_policy},
  QUEUE = {"queue", "--queue", "{name: gpu, limit: 2}", read_queue},
  NOTIFY = {"notify", "--notify", "{command: [./tell.sh]}", notify_read};

static const struct part *const PARTS[] = {&MODEL, &BUDGET, &POLICY, &QUEUE, &NOTIFY};

static val name_of_file(arena *a, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    return val_text(a, (slice){name, dot && dot > name ? (size_t)(dot - name) : strlen(name)});
}

static val read_agent(arena *a, const node *root)
{
    val agent = skills_join(a, keys_read(a, root, "an agent file", AGENT_KEYS), root), settings = NULL;
    if (val_failed(agent))
        return agent;
    if (!val_get(agent, "name"))
        agent = val_with(a, agent, "name", name_of_file(a, root->source));
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        settings = val_with(a, settings, PARTS[i]->key, val_get(agent, PARTS[i]->key));
        agent = val_with(a, agent, PARTS[i]->key, NULL);
    }
    return val_with(a, settings, "agent", agent);
}

/* The part stands alone in its file, or under its key as in an agent file. */
static val read_part(arena *a, const struct part *part, const node *root)
{
    const node *keyed = node_get(root, part->key);
    return part->read(a, keyed ? keyed : root, part->key);
}

static val read_option(arena *a, const struct part *part, const char *given)
{
    if (!given)
        return NULL;
    bool is_yaml = *given == '{' || *given == '[';
    if (!is_yaml && access(given, F_OK) != 0)
        return val_fail(a, "invalid", "%s: there is no file \"%s\"; name one, or write YAML such as '%s'",
                        part->option, given, part->example);
    const node *root = NULL;
    val failure =
        is_yaml ? document_parse(a, part->option, slice_of(given), &root) : document_read(a, given, &root);
    return failure ? failure : read_part(a, part, root);
}

static val apply_options(arena *a, val settings, const agentfile_sources *sources)
{
    val model = read_option(a, &MODEL, sources->model);
    val budget = val_failed(model) ? model : read_option(a, &BUDGET, sources->budget);
    val policy = val_failed(budget) ? budget : read_option(a, &POLICY, sources->policy);
    val queue = val_failed(policy) ? policy : read_option(a, &QUEUE, sources->queue);
    val targets = val_failed(queue) ? queue : read_option(a, &NOTIFY, sources->notify);
    if (val_failed(targets))
        return targets;
    val limits = val_get(settings, "budget"), rules = val_get(settings, "policy");
    for (size_t i = 0; i < val_len(budget); i++)
        limits = val_with(a, limits, val_key_at(budget, i).data, val_at(budget, i));
    for (size_t i = 0; i < val_len(rules); i++)
        policy = val_append(a, policy, val_at(rules, i));
    return val_object(a, "agent", val_get(settings, "agent"), "model",
                      model ? model : val_get(settings, "model"), "budget", limits, "policy", policy, "queue",
                      queue ? queue : val_get(settings, "queue"), "notify",
                      targets ? targets : val_get(settings, "notify"), NULL);
}

/* `known` is an object whose keys are the names that requests can have. */
static val check_near_miss(arena *a, const node *root, val names, val known)
{
    if (val_kind_of(names) == VAL_STR)
        names = VAL_LIST_OF(a, names);
    for (size_t i = 0; val_at(names, i); i++) {
        const char *name = val_str_or(val_at(names, i), "*");
        const char *near = val_get(known, name) || strpbrk(name, "*?") ? NULL : text_nearest_key(name, known);
        if (near)
            return val_fail(a, "invalid",
                            "%s has no tool \"%s\", which its policy holds back (did you mean \"%s\"?); "
                            "for another agent's tool, write '%s*'",
                            root->source, name, near, name);
    }
    return NULL;
}

/* A misspelt name in a rule that holds calls back would let a later rule approve them. Agents may share a
 * policy, so only a near miss is refused, and only where the file shows every tool. */
static val check_held_back(arena *a, val settings, const node *root)
{
    val agent = val_get(settings, "agent"), tools = val_get(agent, "tools"),
        rules = val_get(settings, "policy");
    if (!tools || val_get(agent, "mcp") || val_get(agent, "plugins"))
        return NULL;
    val known = val_object(a, "budget", val_null(), NULL), failure = NULL;
    for (size_t i = 0; i < val_len(tools); i++)
        known = val_with(a, known, val_str_or(val_get(val_at(tools, i), "name"), ""), val_null());
    bool later_approves = false;
    for (size_t i = val_len(rules); i > 0 && !failure; i--) {
        val rule = val_at(rules, i - 1);
        if (val_is_str(val_get(rule, "action"), "approve"))
            later_approves = true;
        else if (later_approves)
            failure = check_near_miss(a, root, val_get(rule, "request"), known);
    }
    return failure;
}

/* What no part can know alone. `root` is the agent file, if there is one. */
static val check_whole(arena *a, val settings, const node *root, const char *budget_option)
{
    val model = val_get(settings, "model");
    if (root && !model && !val_failed(settings))
        return node_fail(a, root, "the agent needs \"model\", such as model: %s", MODEL.example);
    val agent = val_get(settings, "agent");
    bool unpriced = model_without_price(model) ||
                    model_without_price(val_get(val_get(agent, "output_guard"), "model")) ||
                    model_without_price(val_get(val_get(agent, "input_guard"), "model"));
    if (unpriced && val_get(val_get(settings, "budget"), "cost")) {
        const node *cost = budget_option ? NULL : node_get(node_get(root, "budget"), "cost");
        return node_fail(a, cost ? cost : &(node){.source = BUDGET.option},
                         "a limit on cost needs the %s's price, in dollars a million tokens, such as "
                         "price: {input: 0.40, output: 1.60}; or limit tokens instead",
                         model_without_price(model) && val_get(model, "price") ? "fallback" : "model");
    }
    val failure = root ? check_held_back(a, settings, root) : NULL;
    return failure ? failure : settings;
}

val agentfile_settings(arena *a, const agentfile_sources *sources)
{
    const node *root = NULL;
    val settings = sources->agent_file ? document_read(a, sources->agent_file, &root) : NULL;
    if (root && !settings)
        settings = read_agent(a, root);
    if (!val_failed(settings))
        settings = check_whole(a, apply_options(a, settings, sources), root, sources->budget);
    return val_unless_starved(a, settings);
}

pawl_val pawl_agent_file(const char *path)
{
    arena *a = frame_arena();
    if (!a)
        return frame_missing();
    return path ? agentfile_settings(a, &(agentfile_sources){path})
                : val_fail(a, "invalid", "pawl_agent_file needs a path");
}

val agentfile_locate(arena *a, const char *path, val failure)
{
    const node *root = NULL;
    if (!val_failure_data(failure) || document_read(a, path, &root))
        return failure;
    return key_locate(a, root, NULL, failure);
}

static const struct part *part_alone(const node *root)
{
    val first = val_kind_of(root->value) == VAL_LIST ? val_at(root->value, 0) : root->value;
    if (val_get(first, "command") || val_get(first, "url") || val_get(first, "url_env") ||
        (root->count == 1 && node_get(root, "notify")))
        return node_get(root, "model") ? NULL : node_get(root, "provider") ? &MODEL : &NOTIFY;
    if (val_kind_of(root->value) == VAL_LIST || (root->count == 1 && node_get(root, "policy")))
        return &POLICY;
    if (node_get(root, "model"))
        return NULL;
    if (node_get(root, "limit") || (root->count == 1 && node_get(root, "queue")))
        return &QUEUE;
    if (node_get(root, "provider"))
        return &MODEL;
    bool has_limit = node_get(root, "cost") || node_get(root, "tokens") || node_get(root, "time");
    return has_limit || (root->count == 1 && node_get(root, "budget")) ? &BUDGET : NULL;
}

static bool is_script(const node *root)
{
    val first = val_kind_of(root->value) == VAL_LIST ? val_at(root->value, 0) : NULL;
    return val_get(first, "say") || val_get(first, "call") || val_get(first, "fail");
}

static bool is_tokens(const node *root)
{
    val first = val_kind_of(root->value) == VAL_LIST ? val_at(root->value, 0) : NULL;
    return val_get(first, "token") || val_get(first, "token_env");
}

/* NULL unless `path` is a plugin.json, or a folder that has one. */
static const char *skill_folder(arena *a, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (strcmp(slash ? slash + 1 : path, "plugin.json") == 0)
        return slash ? arena_copy(a, path, (size_t)(slash - path)) : ".";
    const char *manifest = arena_printf(a, "%s/plugin.json", path);
    return manifest && access(manifest, F_OK) == 0 ? path : NULL;
}

val agentfile_check(arena *a, const char *path)
{
    const char *folder = skill_folder(a, path);
    if (folder) {
        val skill = skill_read_alone(a, folder);
        return val_failed(skill) ? skill : val_object(a, "skill", skill, NULL);
    }
    const node *root = NULL;
    val failure = document_read(a, path, &root);
    if (failure)
        return failure;
    if (is_tokens(root))
        return node_fail(a, root, "these are a server's tokens, which `serve --tokens` checks as it starts");
    if (is_script(root)) {
        val model = key_check_model(a, root, val_object(a, "provider", val_str(a, "script"), NULL), root);
        return val_failed(model) ? model : val_object(a, "script", val_get(model, "rules"), NULL);
    }
    const struct part *part = part_alone(root);
    val read = part ? read_part(a, part, root) : read_agent(a, root);
    if (val_failed(read))
        return read;
    return part ? val_object(a, part->key, read, NULL) : check_whole(a, read, root, NULL);
}

/* Agent files and skills, with each allocation failing in turn. */
#include "tests/faults/trial.h"

#include <glob.h>
#include <pawl/agent.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { READINGS = 150, SKILL_CALLS = 6 };

static const char *path;
static pawl_val expected;

static size_t read_file(size_t nth)
{
    faults_arm(FAULT_ALLOCATION, nth);
    pawl_val settings = granted(ASK(pawl_agent_file(path)), NULL);
    size_t places = faults_disarm();
    if (!val_equal(settings, expected))
        blame("%s reads as %s", path, pawl_json(settings));
    return places;
}

static void sweep_file(const char *file, size_t most_trials)
{
    path = file;
    expected = granted(pawl_agent_file(path), NULL);
    sweep_places(FAULT_ALLOCATION, most_trials, read_file);
}

static void an_agent_file_is_read_whole_or_not_at_all(void **state UNUSED)
{
    glob_t found = {0};
    trial_begin(&(story){0}, ON_KIT);
    assert_int_equal(glob(SOURCE_DIR "/examples/{assistant,drafts,tidy,triage,weather}/agent.yaml",
                          GLOB_BRACE, NULL, &found),
                     0);
    assert_int_equal(found.gl_pathc, 5); /* the others need a plugin to be built beside them */
    for (size_t i = 0; i < found.gl_pathc; i++)
        sweep_file(found.gl_pathv[i], READINGS / 3);
    globfree(&found);
    write_file("model.yaml", "{provider: openai, name: m, base_url: 'http://127.0.0.1:1/v1', local: true}");
    write_file("agent.yaml", "name: ops\n"
                             "model: model.yaml\n"
                             "queue: {name: gpu, limit: 2}\n"
                             "budget: {tokens: 5000, time: 1h30m}\n"
                             "policy: [{request: 'pay*', action: reject, reason: no}]\n"
                             "openers: [{name: hello, reply: Hello.}]\n"
                             "handlers: [{name: echo, match: '^say (?<it>.+)', reply: '{{it}}'}]\n"
                             "checks: [{name: rude, hook: pre_response, match: 'dar+n'}]\n"
                             "notify: [{command: ['true'], events: [failed]}]\n"
                             "schedules: [{name: brief, cron: 30 8 * * mon-fri, message: Go.}]\n");
    sweep_file("agent.yaml", READINGS);
    trial_end();
}

static pawl_val settings;

static void read_agent(const char *text)
{
    write_file("agent.yaml", text);
    settings = granted(pawl_agent_file("agent.yaml"), NULL);
}

static pawl_val pays(pawl_ctx *c, pawl_val arguments)
{
    return pawl_step(c, &ACT, pawl_get(arguments, "what"));
}

static void add_tool(pawl_app *app)
{
    pawl_add_tool(app, &(pawl_tool_def){
                           "pay", "Pays.",
                           "{\"type\": \"object\", \"properties\": {\"what\": {\"pattern\": \"^[a-z]+$\"}}}",
                           .workflow = pays, .ask = true});
}

static void write_guarded_agent(void)
{
    read_agent("name: clerk\n"
               "policy: [{request: pay, match: {what: 'r*'}, action: approve}]\n"
               "checks: [{name: rude, hook: pre_response, match: 'dar+n'}]\n"
               "output_schema: {type: object, required: [paid]}\n"
               "model:\n"
               "  provider: script\n"
               "  rules:\n"
               "    - {user: 'Pay the (\\w+)', call: {name: pay, arguments: {what: '{{1}}'}}}\n"
               "    - say: {paid: '{{result}}'}\n");
}

static void play_guarded_turn(void)
{
    start(PAWL_AGENT, "t", pawl_str("Pay the rent."), settings);
    expect_json(attend("t"), "{'paid': 'rent'}");
}

static void a_lack_of_memory_is_never_a_verdict_of_a_check_policy_or_schema(void **state UNUSED)
{
    sweep(&(story){add_tool, write_guarded_agent, play_guarded_turn}, ON_KIT, FAULT_ALLOCATION, READINGS);
}

/* Time runs fast here, so its limits are long. */
static void write_skill(void)
{
    assert_int_equal(mkdir("ask", 0700), 0);
    write_file("ask/plugin.json", "{\"active\": true, \"hubId\": \"ask\", \"description\": \"Asks.\","
                                  " \"setup_args\": {\"WORD\": {\"type\": \"string\", \"default\": \"yes\"}},"
                                  " \"entrypoint\": {\"params\": {\"what\": {\"type\": \"string\"}}}}");
    write_file("ask/handler.js", "module.exports.runtime = {async handler({what}) {"
                                 "  this.introspect('Asking.');"
                                 "  const {approved} = await this.requestToolApproval({payload: {what}});"
                                 "  return `${what} ${approved} ${this.runtimeArgs.WORD}`; }};");
    read_agent("name: asker\n"
               "skills: [{directory: ./ask, effect: read, timeout: 24h, keep_alive: 24h}]\n"
               "model:\n"
               "  provider: script\n"
               "  rules:\n"
               "    - {user: Go, call: {name: ask, arguments: {what: tea}}}\n"
               "    - say: '{{result}}'\n");
}

static void play_skill(void)
{
    start(PAWL_AGENT, "t", pawl_str("Go."), settings);
    expect_json(attend("t"), "'tea true yes'");
}

static void a_skill_gives_the_same_result(void **state UNUSED)
{
    sweep(&(story){NULL, write_skill, play_skill}, ON_REAL_HOST, FAULT_ALLOCATION, SKILL_CALLS);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_agent_file_is_read_whole_or_not_at_all),
        cmocka_unit_test(a_lack_of_memory_is_never_a_verdict_of_a_check_policy_or_schema),
        cmocka_unit_test(a_skill_gives_the_same_result),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

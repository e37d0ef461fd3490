"""The keys of an agent file that govern its turns, and the options that choose among them."""

import pytest
from harness import BAD_INPUT, BUILD, script, tool

PLUGIN = BUILD / "tests/e2e/desk_plugin.so"
HEAD = "model: {provider: script, rules: [{say: model}]}\n"
HOURS = "9:00 to 17:00.\n"


@pytest.mark.parametrize("option", [True, False])
def test_the_handlers_of_a_plugin_answer_with_no_model(pawl, folder, option):
    agent = [folder.agent(), "--plugin", PLUGIN] if option else [folder.agent(plugins=[str(PLUGIN)])]
    assert pawl("run", *agent, "--opener", "welcome").stdout == "Welcome.\n"
    assert pawl("run", *agent, "When is it open?").stdout == HOURS
    assert [run["tokens"] for run in pawl.json("ls")] == [0] * 2
    assert pawl("run", *agent, "Hello").stdout == "You said: Hello\n"


def test_a_handler_gives_the_groups_of_its_pattern_to_a_tool(pawl, folder):
    arguments = {"hour": "{{hour|json}}", "minute": "{{minute}}"}
    pattern = r"at (?<hour>\d+)(?::(?<minute>\d+))?"
    handler = {"name": "at", "match": pattern, "tool": "t", "arguments": arguments, "reply": "Set {{result}}"}
    agent = folder.agent(tool("t"), handlers=[handler])
    assert pawl("run", agent, "at 8:05").stdout == 'Set {"hour":8,"minute":"05"}\n'
    assert pawl("run", agent, "at 7").stdout == 'Set {"hour":7,"minute":""}\n'


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("handlers:\n- name: a\n  match: '('\n  reply: x", 4, "match: the pattern is not valid"),
        ("handlers:\n- name: a\n  match: (a)\n  reply: x {{2}}", 5, "{{2}} is no group"),
        ("handlers:\n- name: a\n  match: a\n  reply: x {{result}}", 5, "no tool has run"),
        ("handlers:\n- name: a\n  match: a\n  reply: {{user}}", 5, "in quotes"),
        ("handlers:\n- name: a\n  match: a\n  reply:", 5, '"reply" is empty'),
        ("handlers:\n- name: a\n  match: a\n  tool: gone", 5, 'the tool "gone", but there is none'),
        ("handlers:\n- name: a\n  match: a\n  reply: x\n  arguments: {}", 6, 'goes with "tool"'),
        ("handlers:\n- name: a\n  reply: x", 3, 'needs "match"'),
        ("handlers:\n- name: a\n  match: x", 3, "no answer"),
        ("handlers:\n- name: a\n  enabled: false", 3, 'the handler "a", but there is none'),
        ("handlers:\n- {name: a, match: a, reply: x}\n- {name: a, match: b, reply: y}", 4, "line 3 is named"),
        ("openers:\n- name: a\n  match: x\n  reply: y", 4, 'unknown key "match"'),
        ("handlers: [{name: hours, match: a, reply: x}]\nintercept_order:\n- huors", 4, 'mean "hours"'),
        ("profiles:\n  p:\n    disable:\n    - gone", 5, 'the handler "gone"'),
        ("profiles:\n  p:\n    enable: a\n    disable: a", 5, "both enabled and disabled"),
        ("plugins:\n- gone.so", 3, "cannot read the plugin"),
        ("plugins:\n- agent.yaml", 3, "cannot load the plugin"),
        ("input_screen:\n  refuse: [secrets]", 3, "public, internal, personal or secret"),
        ("input_guard:\n  model: {provider: script, rules: [{say: x}]}", 3, 'needs "instructions"'),
        ("output_guard:\n  instructions: x\n  model: {provider: nobody}", 4, "provider"),
        ("protect:\n  disable: [credential]", 3, "credentials, identity or internal"),
        ("protect:\n  terms: ['']", 3, "is empty"),
        ("protect:\n  secrets_env: [$TOKEN]", 3, "names of variables"),
        ("checks:\n- name: a\n  hook: after\n  match: x", 4, "pre_turn, pre_model"),
        ("checks:\n- name: a\n  hook: pre_turn\n  match: '['", 5, "pattern"),
        ("checks:\n- name: a\n  hook: pre_turn\n  match: x\n  tools: [t]", 6, "goes with the hooks"),
        ("checks:\n- name: a\n  hook: pre_tool\n  match: x\n  tools: [gone]", 6, 'the tool "gone"'),
    ],
)
def test_a_mistake_is_named_with_its_line(pawl, folder, text, line, cause):
    said = pawl("check", folder.write("agent.yaml", HEAD + text + "\n"), code=BAD_INPUT).stderr
    assert said.startswith(f"pawl: agent.yaml:{line}: ")
    assert cause in said
    assert said.count("\n") == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--profile", "nihgt"], 'no profile "nihgt" (did you mean "night"?)'),
        (["--opener", "hello"], 'the opener "hello", but there is none'),
        (["--opener", "off"], "is disabled"),
        (["--opener", "off", "Hi."], "takes no message"),
        (["--session", "a/b"], "--session takes"),
    ],
)
def test_a_bad_option_starts_nothing(pawl, folder, options, cause):
    agent = folder.agent(profiles={"night": {}}, openers=[{"name": "off", "reply": "x", "enabled": False}])
    assert cause in pawl("run", agent, *options, code=BAD_INPUT).stderr
    assert not (folder / ".pawl").exists()


def test_a_guard_needs_a_price_under_a_limit_on_cost(pawl, folder):
    model = script({"say": "x"})
    agent = folder.agent(
        model=model | {"price": {"input": 1, "output": 1}},
        output_guard={"instructions": "Be kind.", "model": model},
        budget={"cost": 1},
    )
    assert "needs the model's price" in pawl("check", agent, code=BAD_INPUT).stderr


def test_profiles_reorder_and_disable_handlers_from_the_file_and_a_plugin(pawl, folder):
    agent = folder.agent(
        plugins=[str(PLUGIN)],
        handlers=[
            {"name": "closed", "match": "open", "reply": "Closed."},
            {"name": "brief", "enabled": False},
        ],
        profiles={
            "day": {"intercept_order": ["opening_hours"], "enable": ["brief"]},
            "none": {"disable": ["closed", "opening_hours"]},
        },
    )
    assert pawl("run", agent, "library open").stdout == "Closed.\n"
    assert pawl("run", agent, "library open", "--profile", "day").stdout == HOURS
    assert pawl("run", agent, "library open", "--profile", "none").stdout == "You said: library open\n"
    assert pawl("run", agent, "brief me at 7").stdout == "You said: brief me at 7\n"
    assert pawl("run", agent, "brief me at 7", "--profile", "day").stdout == "It is set.\n"


def test_the_keys_that_check_take_hold(pawl, folder):
    guard = script(
        {"user": "plum", "say": {"allow": False, "reason": "fruit"}}, {"say": {"allow": True, "reason": ""}}
    )
    agent = folder.agent(
        refusal="No.",
        input_screen={"refuse": "Personal"},
        input_guard={"instructions": "No fruit.", "model": guard},
        protect={"terms": ["Project Heron"], "identity": ["0042"], "secrets_env": "DOOR_CODE"},
        checks=[{"name": "rude", "hook": "pre_turn", "match": "oaf"}],
    )
    for said in "I am a@example.org", "a plum", "project heron", "id 0042", "open sesame", "you oaf":
        assert pawl("run", agent, said, env={"DOOR_CODE": "open sesame"}).stdout == "No.\n"
    assert pawl("run", agent, "id 42").stdout == "You said: id 42\n"


def test_a_json_file_may_escape_an_emoji_and_yaml_in_single_quotes_stays_as_written(pawl, folder):
    reply = "\U0001f600 \u00e9\u00e9 \\ud83d\\ude00"
    assert (
        pawl("run", folder.agent(handlers=[{"name": "a", "match": "^", "reply": reply}])).stdout
        == reply + "\n"
    )
    folder.write("agent.yaml", HEAD + r"handlers: [{name: a, match: ^, reply: '\ud83d\ude00'}]")
    assert pawl("run", "agent.yaml").stdout == "\\ud83d\\ude00\n"

"""What agent files mean, and what is said about broken ones."""

import pytest
from harness import BAD_INPUT, tool

MODEL = "model: {provider: script, rules: [{say: hi}]}\n"
TOOL = MODEL + "tools:\n  - name: t\n    command: [cat]\n"
WHOLE = """\
name: café
model:
  provider: Script
  price: {input: .5, output: 1}
  rules: [{say: hi}]
budget: {cost: $2.50, time: 1h30m, tokens: 1000}
policy: [{request: t, action: APPROVE}]
tools:
  - &first
    name: t
    command: [sleep, 1.10, no, 007]
    effect: Destructive
    idempotent: yes
    timeout: 90s
    env: {PORT: 8080}
  - <<: *first
    name: u
"""


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: f"---\n\n{text}\n---".encode(),
    ],
)
def test_a_file_means_the_same_however_it_is_saved(pawl, folder, save):
    settings = pawl.json("check", folder.write("my agents/é.yaml", save(WHOLE)))
    first = {
        "name": "t",
        "command": ["sleep", "1.10", "no", "007"],
        "effect": "destructive",
        "idempotent": True,
        "timeout_ms": 90_000,
        "env": {"PORT": "8080"},
        "directory": str(folder / "my agents"),
    }
    assert settings["agent"] == {"name": "café", "tools": [first, first | {"name": "u"}]}
    assert settings["budget"] == {"cost": 2_500_000, "tokens": 1000, "time_ms": 5_400_000}
    assert settings["policy"] == [{"request": "t", "action": "approve"}]
    assert settings["model"]["price"] == {"input": 0.5, "output": 1}


def test_paths_are_relative_to_the_file_that_holds_them(pawl, folder):
    folder.write("a/tool.sh", "#!/bin/sh\npwd\n")
    (folder / "a/tool.sh").chmod(0o755)
    folder.write("a/m/model.yaml", "{provider: script, rules: rules.yaml}")
    folder.write("a/m/rules.yaml", "[{user: ., call: {name: t}}, {say: '{{result}}'}]")
    agent = folder.write(
        "a/ops.yml", "model: m/model.yaml\ntools: [{name: t, command: ./tool.sh, directory: m}]"
    )
    report = pawl.json("run", agent)
    assert (report["name"], report["output"]) == ("ops", str(folder / "a/m"))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


BROKEN = [
    (MODEL + "tool: []", ':2: unknown key "tool" (did you mean "tools"?)'),
    (MODEL + "colour: red", ':2: unknown key "colour"; use name,'),
    (MODEL + "name: a\nname: b", ':3: "name" is given twice, first on line 2'),
    (MODEL + "budget:\n\tcost: 1", ":3: this line is indented with a tab"),
    (MODEL + "system: a: b", ":2: a colon is out of place"),
    (MODEL + "name:\xa0a\nsystem: b", ":2: it has a no-break space"),
    (MODEL + "system: 'open\n\n", "that starts on line 2"),
    (MODEL + "system: {{user}}", ":2: a key must be a word"),
    (MODEL + "system: !env X", ":2: unknown tag"),
    (MODEL + "output: &a {items: *a}", ":2: *a names no anchor"),
    (MODEL + "---\nname: b", ":3: a second document"),
    (MODEL.encode() + b"system: caf\xe9\n", ":2: incomplete UTF-8"),
    ("```yaml\n" + MODEL + "```", ":1: remove the ```"),
    ("# nothing\n", ": it is empty"),
    ("just text", ":1: an agent file must be a mapping"),
    ("[" * 5000, "nested more than 256 deep"),
    (BOMB, "limit"),
    ("name: a", ':1: the agent needs "model"'),
    ("name: a\nmodel:\n  provider: opnai\n  name: x", ":3: provider:"),
    ("model: gpt-5", ':1: "model" is text, so it names a file'),
    ("model:\n  provider: script\n  rules:\n    - say: a\n    - usr: b", ":5: "),
    (MODEL + "max_rounds: 0", ':2: "max_rounds" must be a whole number from 1 up'),
    (MODEL + "budget: {tokens: 50.000}", ':2: "tokens" must be a whole number'),
    (MODEL + "budget:\n  cost: 2,50", ':3: "cost" must be dollars'),
    (MODEL + "budget: {time: 10}", ':2: "time" must be a time with its unit'),
    (MODEL + "schedules: [{name: s, every: 1M}]", ':2: "every": 1M could be minutes or months'),
    (TOOL + "    approval_timeout: 2 M", ':5: "approval_timeout": 2 M could be minutes or months'),
    ('{"a": 1}\n{"a": 2}', ":2: a second value starts here"),
    ((MODEL + "name: a\nsystem: b").encode("utf-16")[:-1], ":3: its UTF-16 is damaged"),
    ((MODEL + "\ud800name: a").encode("utf-16", "surrogatepass"), ":2: its UTF-16 is damaged"),
    (MODEL + "budget: {cost: 2}", ":2: a limit on cost needs the model's price"),
    (MODEL + "policy:\n  - request: t\n    action: allow", ":4: "),
    (MODEL + "tools: {name: t}", ':2: "tools" must be a list'),
    (MODEL + "tools:\n  - name: t", ':3: a tool needs "command"'),
    (MODEL + "tools:\n  - name: my tool", ':3: "name" must be up to 64'),
    (TOOL + "    efect: read", ':5: unknown key "efect" (did you mean "effect"?)'),
    (TOOL + "    effect:", ':5: "effect" must be read, write or destructive'),
    (TOOL + "    idempotent: maybe", ':5: "idempotent" must be true or false'),
    (TOOL + "    approval_timeout: 1h", ":5: this tool asks for no approval"),
    (TOOL + "    directory: nowhere", ":5: there is no folder"),
    (TOOL + "    env: {KEY: '${KEY}'}", ":5: ${...} is not expanded"),
    (TOOL + "    parameters: {type: string}", ':5: "parameters" must be a JSON Schema with type: object'),
    (
        TOOL + "    parameters:\n      type: object\n      properties:\n        a: {type: strng}",
        ":8: parameters",
    ),
    (TOOL + "  - {name: t, command: [cat]}", ':5: the tool on line 3 is named "t" too'),
    (TOOL.replace("[cat]", "ls -l"), ':4: "command" must be a list'),
    (TOOL.replace("cat", "./missing.sh"), ":4: cannot run"),
    (TOOL.replace("cat", "./ops.yaml"), "it is not executable"),
]


@pytest.mark.parametrize(("text", "said"), BROKEN, ids=[said for _, said in BROKEN])
def test_a_broken_file_gets_one_line_with_its_place_and_makes_no_store(pawl, folder, text, said):
    result = pawl("run", folder.write("ops.yaml", text), "Go.", code=BAD_INPUT)
    (line,) = result.stderr.splitlines()
    assert line.startswith("pawl: ops.yaml:")
    assert said in line
    assert (result.stdout, (folder / ".pawl").exists()) == ("", False)


def test_a_fault_in_a_named_file_is_placed_there(pawl, folder):
    folder.write("rules.yaml", "- say: a\n- say: b\n  delay: soon\n")
    agent = folder.write("ops.yaml", "model: {provider: script, rules: rules.yaml}")
    assert "rules.yaml:3: " in pawl("check", agent, code=BAD_INPUT).stderr
    assert "rules.yaml:3: " in pawl("check", "rules.yaml", code=BAD_INPUT).stderr


@pytest.mark.parametrize(
    "text",
    ["model: {provider: openai, name: x, api_key: sk-made-up}", TOOL + "    pass_env: [KEY=sk-made-up]"],
)
def test_a_key_written_into_the_file_is_refused_without_being_repeated(pawl, folder, text):
    assert "sk-made-up" not in pawl("check", folder.write("ops.yaml", text), code=BAD_INPUT).stderr


@pytest.mark.parametrize("name", ["restrat", ["other", "restrat"]])
def test_a_misspelt_rejection_is_refused_before_a_later_rule_can_approve(pawl, folder, name):
    rules = [{"request": name, "action": "reject"}, {"action": "approve"}]
    restart = tool("restart", effect="destructive")
    for keys, options in ({"policy": rules}, ()), ({}, ("--policy", folder.write("rules.yaml", rules))):
        said = pawl("run", folder.agent(restart, **keys), "go", *options, code=BAD_INPUT).stderr
        assert 'no tool "restrat"' in said and '(did you mean "restart"?)' in said
    assert folder.ledger() == []


def test_a_shared_policy_may_name_the_tools_of_other_agents(pawl, folder):
    rules = [{"request": ["drop_table", "restart?", "budget"], "action": "reject"}, {"action": "approve"}]
    rules.append({"request": "restarts", "action": "reject"})  # no rule after it approves
    pawl("run", folder.agent(tool("restart", effect="destructive"), policy=rules), "go")
    assert folder.ledger() == ["restart"]


def test_a_key_that_is_null_counts_as_left_out(pawl, folder):
    def settings(**keys):
        schedule = {"name": "s", "every": "1h", "message": "Go."} | dict.fromkeys(keys.pop("blank", ()))
        agent = {"model": {"provider": "script", "rules": {"say": "x"}}, "schedules": [schedule]} | keys
        return pawl.json("check", folder.write("desk.json", agent))

    assert settings(name=None, refusal=None, max_rounds=None, blank=["opener", "workflow"]) == settings()
    assert settings(name="null")["agent"]["name"] == "null"


@pytest.mark.parametrize(
    "keys, key",
    [
        ({"tools": [{"name": "t", "command": ["cat"], "effect": None}]}, "effect"),
        ({"skills": [{"directory": ".", "effect": None}]}, "effect"),
        ({"mcp": {"s": {"command": ["cat"], "effect": None}}}, "effect"),
        ({"mcp": {"s": {"command": ["cat"], "tools": {"t": {"effect": None}}}}}, "effect"),
        ({"mcp": {"s": {"command": ["cat"], "only": None}}}, "only"),
    ],
)
def test_a_null_is_refused_where_it_would_let_a_tool_run_unasked(pawl, folder, keys, key):
    agent = folder.write("desk.json", {"model": {"provider": "script", "rules": {"say": "x"}}} | keys)
    assert f'"{key}" must be' in pawl("check", agent, code=BAD_INPUT).stderr

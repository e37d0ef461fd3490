"""AnythingLLM skills: what they are given, the untidy ones, and the ways in which they fail."""

import json
import os
import signal

import pytest
from harness import BAD_INPUT, CANCELLED, NEEDS_SOMEONE, finish, script, tool, wait_until
from loopback import Loopback
from replies import Reply
from skill_kit import answer, is_gone, skill, skill_pid, value, write_skill
from strict import StrictServer

SECRET = "hunter2-and-then-some"


def over_http(server):
    return "--model", json.dumps({"provider": "openai", "name": "any", "base_url": server.url})


def stored_bytes(folder):
    return b"".join(file.read_bytes() for file in (folder / ".pawl").rglob("*") if file.is_file())


# What a skill is given


def test_the_model_is_offered_the_hub_id_and_a_valid_schema_of_untidy_params(pawl, folder):
    params = {
        "city": {"type": "String", "description": "Where", "required": True},
        "days": {"type": "int", "required": False, "minimum": 1},
        "tags": {"type": "array", "items": {"type": "text"}},
        "type": "What kind",
    }
    run = skill(folder, "return args;", {"description": "Looks.", "entrypoint": {"params": params}})
    calls = [("demo", {"days": 2}), ("demo", {"city": "Zürich 😀", "__proto__": {"a": 1}})]
    with StrictServer(Reply(calls=calls), Reply("Done.")) as server:
        pawl(*run, *over_http(server))
    offered = server.requests[0].body["tools"][0]["function"]
    assert (offered["name"], offered["description"]) == ("demo", "Looks.")
    assert offered["parameters"] == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where"},
            "days": {"minimum": 1},
            "tags": {"type": "array", "items": {}},
            "type": {"description": "What kind"},
        },
        "required": ["city"],
    }
    misfit, echoed = server.requests[1].results()
    assert "do not fit" in misfit
    assert json.loads(echoed) == calls[1][1]


def test_params_that_are_a_whole_schema_are_taken_as_one(pawl, folder):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    skill(folder, manifest={"entrypoint": {"params": schema}})
    assert pawl.json("check", "agent.yaml")["agent"]["tools"][0]["parameters"] == schema


def test_a_setting_is_its_value_or_else_its_default_and_false_and_zero_are_values(pawl, folder):
    declared = {
        "given": {"value": "v", "default": "d"},
        "off": {"value": False, "default": True, "required": True},
        "zero": {"value": 0, "input": {"default": 5}, "required": True},
        "blank": {"value": "", "input": {"default": "from the form"}},
        "plain": {"default": 0},
        "unset": {"required": False},
    }
    assert value(pawl, *skill(folder, "return this.runtimeArgs;", {"setup_args": declared})) == {
        "given": "v",
        "off": False,
        "zero": 0,
        "blank": "from the form",
        "plain": 0,
        "unset": None,
    }


def test_the_agent_file_overrides_settings_with_their_declared_types(pawl, folder):
    kinds = {"a": "number", "b": "boolean", "c": "string", "d": "number", "e": "string"}
    declared = {name: {"type": kind, "value": "old"} for name, kind in kinds.items()}
    run = skill(
        folder,
        "return this.runtimeArgs;",
        {"setup_args": declared},
        settings={"c": 12, "d": "0"},
        settings_env={"a": "A", "b": "B", "e": "UNSET_VARIABLE"},
    )
    got = value(pawl, *run, env={"A": "0", "B": "no"})
    assert json.dumps(got) == '{"a": 0, "b": false, "c": "12", "d": 0, "e": "old"}'


@pytest.mark.parametrize("source", ["environment", "manifest", "model"])
@pytest.mark.parametrize(
    "leak",
    [
        "return key;",
        "throw new Error(key);",
        "console.log(key); process.exit(1);",
        "await this.requestToolApproval({payload: {key}, description: key}); return key;",
    ],
)
def test_a_secret_reaches_the_skill_and_no_record_log_or_message(pawl, folder, source, leak):
    declared = {"API_KEY": {"value": SECRET if source == "manifest" else ""}}
    keys = {"policy": [{"request": "demo", "action": "approve"}]}
    if source == "model":  # another tool's secret, which this skill comes across
        keys["tools"] = [{"name": "other", "command": ["true"], "pass_env": ["MY_KEY"]}]
    body = "const key = this.runtimeArgs.API_KEY ?? fs.readFileSync(beside('found'), 'utf8');"
    folder.write("found", SECRET if source == "model" else "nothing")
    run = skill(
        folder,
        f"{body} this.logger(key); this.introspect(key); {leak}",
        {"setup_args": declared},
        agent=keys,
        log="skill.log",
        settings_env={"API_KEY": "MY_KEY"} if source == "environment" else {},
    )
    done = pawl(*run, env={} if source == "manifest" else {"MY_KEY": SECRET})
    log = (folder / "skill.log").read_text()
    assert "[secret " in done.stdout
    assert "[secret " in log
    assert SECRET not in done.stdout + done.stderr + log
    assert SECRET.encode() not in stored_bytes(folder)


def test_a_secret_that_is_a_common_word_does_not_lose_the_result(pawl, folder):
    run = skill(folder, "return 'a result';", pass_env=["WORD"])
    assert answer(pawl, *run, env={"WORD": "result"}) == "a [secret WORD]"


def test_this_has_the_config_the_invocation_and_every_member_of_the_runtime(pawl, folder):
    source = """
    class Skill {
      constructor() { this.factor = 3; this.requestToolApproval = 'mine'; }
      times(n) { return n * this.factor; }
      handler({ n }) {
        const { uuid, prompt, workspace } = this.super.handlerProps.invocation;
        return [this.times(n), this.config.version, uuid, prompt, workspace.slug,
                typeof this.requestToolApproval, this.super.abortController.signal.aborted];
      }
    }
    exports.runtime = new Skill();"""
    run = skill(folder, manifest={"version": "1.2"}, source=source, arguments={"n": 5})
    assert value(pawl, *run) == [15, "1.2", "r", "Go.", "front-desk", "function", False]


def test_a_skill_sees_only_the_variables_that_it_is_given(pawl, folder):
    run = skill(folder, "return [process.env.LEVEL, process.env.OTHER ?? null];", env={"LEVEL": "debug"})
    assert value(pawl, *run, env={"OTHER": "x"}) == ["debug", None]


AWS_KEY = "AKIA" + "Q7ZP4XW2LM9RT5VB"


def test_introspect_reaches_the_user_at_once_and_in_order_with_credentials_masked(pawl, folder):
    body = f"""this.introspect('first', {{n: 1}}); this.introspect('found {AWS_KEY} here');
    while (fs.existsSync(beside('hold-busy')));
    return 'ok';"""
    folder.hold("busy")
    terminal = pawl.on_terminal(*skill(folder, body))
    terminal.expect("demo: first { n: 1 }")
    terminal.expect(" here")
    folder.release("busy")
    assert AWS_KEY not in terminal.finish()


DIRECT = "this.super.skipHandleExecution = true; return 'Straight from the skill.';"


def test_skip_handle_execution_makes_the_result_the_answer_with_no_further_request(pawl, folder):
    with StrictServer(Reply(calls=[("demo", {})])) as server:
        assert answer(pawl, *skill(folder, DIRECT), *over_http(server)) == "Straight from the skill."


def test_a_direct_answer_meets_the_response_checks(pawl, folder):
    shown = pawl(
        *skill(folder, f"this.super.skipHandleExecution = true; return 'Use {AWS_KEY}.';"), code=None
    )
    assert AWS_KEY not in shown.stdout + shown.stderr
    assert pawl.status() == "completed"
    assert "Use" not in answer(pawl, "show", "r")


def test_a_direct_answer_survives_a_restart_while_another_call_waits(pawl, folder):
    write_skill(folder, f"note('skill'); {DIRECT}")
    model = script({"user": ".", "call": [{"name": "demo"}, {"name": "wipe"}]}, {"say": "From the model."})
    agent = folder.agent(tool("wipe", effect="destructive"), model=model, skills=["./demo"])
    pawl("run", agent, "Go.", "--id", "r", code=NEEDS_SOMEONE)
    pawl("approve", pawl.request())
    assert answer(pawl, "resume", "r") == "Straight from the skill."
    assert folder.ledger() == ["skill", "wipe"]


def test_a_typed_answer_still_comes_from_the_model(pawl, folder):
    model = script({"user": ".", "call": {"name": "demo"}}, {"say": {"got": "{{result}}"}})
    run = skill(folder, DIRECT, agent={"model": model, "output_schema": {"type": "object"}})
    assert answer(pawl, *run) == {"got": "Straight from the skill."}


PAGE = """<!DOCTYPE html><html><head><title>T</title><style>p {color: red}</style></head><body>
<!-- <p>unseen</p> --><h1>Caf\xe9 &amp; bar</h1><script>if (1 < 2) alert("<p>no</p>")</script>
<p title="a > b">Open <b>daily</b>,
   1 < 2 &#x2713;</p></body></html>"""


def pages(exchange):
    status = 200 if exchange.path == "/page" else 404
    exchange.reply(PAGE.encode("latin-1"), status, {"content-type": "text/html; charset=ISO-8859-1"})


def test_the_scraper_gives_the_visible_text_or_the_html_or_says_that_it_failed(pawl, folder):
    body = """
    const get = (...how) => this.webScraper.getLinkContent(...how).then((got) => [got.success, got.content]);
    return [await get(`${args.url}/page`), await get(`${args.url}/page`, 'html'), await get(args.url)];"""
    with Loopback(pages) as server:
        got = value(pawl, *skill(folder, body, arguments={"url": server.url}))
    assert got == [[True, "Café & bar\nOpen daily, 1 < 2 ✓"], [True, PAGE], [False, None]]


# Untidy skills


def test_modules_load_at_top_level_from_its_own_node_modules_and_from_outside(pawl, folder):
    folder.write("demo/node_modules/pad/index.js", "module.exports = (s) => `[${s}]`;")
    folder.write("demo/words.json", ["own"])
    folder.write("shared.js", "exports.word = 'outside';")
    source = """const pad = require('pad'), { execSync } = require('child_process');
    exports.runtime = { handler: () =>
      pad([require('./words.json'), require('../shared.js').word, execSync('printf child')].join()) };"""
    assert answer(pawl, *skill(folder, source=source)) == "[own,outside,child]"


def test_it_is_commonjs_even_in_a_project_of_es_modules(pawl, folder):
    folder.write("package.json", {"type": "module"})
    folder.write("demo/lib/word.js", "\ufeffmodule.exports = 'common';")
    assert answer(pawl, *skill(folder, "return require('./lib/word');")) == "common"


def test_it_may_be_an_es_module_by_its_own_package_json(pawl, folder):
    folder.write("demo/package.json", {"type": "module"})
    assert answer(pawl, *skill(folder, source="export const runtime = {handler: () => 'esm'};")) == "esm"


def test_it_may_fork_and_start_workers(pawl, folder):
    folder.write("demo/child.js", "process.send('forked', () => process.exit());")
    folder.write("demo/worker.js", "require('worker_threads').parentPort.postMessage('worked');")
    body = """const { once } = require('events'), { Worker } = require('worker_threads');
    return [await once(require('child_process').fork(`${__dirname}/child.js`), 'message'),
            await once(new Worker(`${__dirname}/worker.js`), 'message')].map(([first]) => first);"""
    assert value(pawl, *skill(folder, body)) == ["forked", "worked"]


def test_nothing_that_it_prints_or_logs_is_taken_for_its_result(pawl, folder):
    body = """console.log('{"result": "printed"}');
    process.stdout.write('x'.repeat(1e6) + '\\n');
    require('child_process').execSync('cat; echo from-a-child', {stdio: 'inherit'});
    const cycle = {}; cycle.self = cycle;
    this.logger('failed:', new TypeError('logged'), cycle);
    this.introspect(new Error('shown')); this.introspect(cycle); this.introspect();
    return 'returned';"""
    done = pawl(*skill(folder, body, log="skill.log"))
    assert done.stdout == "returned\n"
    assert "printed" not in done.stderr
    log = (folder / "skill.log").read_text()
    assert all(text in log for text in ("printed", "from-a-child", "failed: TypeError: logged", "Circular"))


@pytest.mark.parametrize(
    ("returned", "text"),
    [
        ("{a: [1, null], skill_asks: {}}", '{"a":[1,null],"skill_asks":{}}'),
        ("0", "0"),
        ("false", "false"),
        ("null", "null"),
        ("undefined", ""),
        ("new Error('no luck')", "Error: no luck"),
        ("Buffer.from('bytes')", "bytes"),
        ("new Map([['a', 1]])", '[["a",1]]'),
        ("{big: 1n}", "{ big: 1n }"),
        ("'half \\ud83d, a \\u2028 and\\r\\nmore'", "half \ufffd, a \u2028 and\r\nmore"),
    ],
)
def test_whatever_it_returns_becomes_text(pawl, folder, returned, text):
    run = skill(folder, f"return {returned};")
    with StrictServer(Reply(calls=[("demo", {})]), Reply("Done.")) as server:
        pawl(*run, *over_http(server))
    assert server.requests[1].results() == [text]


def test_timers_servers_and_programs_that_it_leaves_running_end_with_the_call(pawl, folder):
    body = """setInterval(() => {}, 10); require('net').createServer().listen(0, '127.0.0.1');
    return [process.pid, require('child_process').spawn('sleep', ['600']).pid];"""
    pids = value(pawl, *skill(folder, body))
    wait_until(lambda: all(map(is_gone, pids)))


def test_work_that_it_does_not_wait_for_may_finish_or_fail_without_harm(pawl, folder):
    body = """Promise.reject(new Error('nobody waits for this')); await new Promise(setImmediate);
    require('child_process').exec('sleep 0.05', () => fs.writeFile(beside('late'), 'written', () => {}));
    return 'ok';"""
    assert answer(pawl, *skill(folder, body)) == "ok"
    assert (folder / "late").read_text() == "written"


def test_a_manifest_may_be_bare_or_saved_by_windows(pawl, folder):
    run = skill(folder)
    folder.write("demo/plugin.json", "{\r\n}\r\n".encode("utf-16"))
    assert answer(pawl, *run) == "ok"


def test_a_manifest_may_have_comments_and_trailing_commas(pawl, folder):
    run = skill(folder, "return this.config;")
    folder.write(
        "demo/plugin.json", '// first\n{"url": "http://a/*b*/\\",}", /* "x" */ "n": [1, 2,], // "y"\n}'
    )
    assert value(pawl, *run) == {"url": 'http://a/*b*/",}', "n": [1, 2]}


def test_an_inactive_skill_runs_once_the_agent_file_says_so(pawl, folder):
    refused = pawl(*skill(folder, manifest={"active": False}), code=BAD_INPUT)
    assert "skill demo is inactive" in refused.stderr
    assert "enabled: true" in refused.stderr
    assert answer(pawl, *skill(folder, manifest={"active": False}, enabled=True)) == "ok"


def test_a_skill_that_the_agent_file_turns_off_is_not_offered(pawl, folder):
    skill(folder, enabled=False)
    assert not pawl.json("check", "agent.yaml")["agent"].get("tools")


# Why one cannot run


@pytest.mark.parametrize(
    ("manifest", "entry", "complaint"),
    [
        ({"setup_args": {"URL": {"required": True, "value": ""}}}, {}, "it needs the setting URL; give it"),
        ({"setup_args": {"UNITS": {}}}, {"settings": {"UNIT": 1}}, '"UNIT" (did you mean "UNITS"?)'),
        ({}, {"settings_env": {"KEY": "K"}}, 'unknown setting "KEY"'),
        ({"setup_args": {"K": {}}}, {"settings": {"K": "${K}"}}, "is not expanded"),
        ({"setup_args": {"N": {"type": "number"}}}, {"settings": {"N": "many"}}, "N must be a number"),
        ({"hubId": "my skill"}, {}, 'give the skill a "name"'),
        ({}, {"directory": "./nowhere"}, "there is no folder"),
        ({}, {"directory": "."}, "plugin.json: cannot read it"),
        ({}, {"agent": {"tools": [{"name": "demo", "command": ["true"]}]}}, 'is named "demo" too'),
        ({}, {"agent": {"skills": "./demo"}}, "must be a list of folders"),
    ],
)
def test_what_the_files_show_to_be_wrong_is_refused_before_the_run(pawl, folder, manifest, entry, complaint):
    (line,) = pawl(*skill(folder, manifest=manifest, **entry), code=BAD_INPUT).stderr.splitlines()
    assert "agent.yaml:" in line
    assert complaint in line


def test_a_broken_manifest_or_a_missing_handler_is_named(pawl, folder):
    commands = skill(folder), ("check", "demo/plugin.json"), ("check", "demo")
    (folder / "demo/handler.js").unlink()
    for command in commands:
        assert "demo/handler.js is missing" in pawl(*command, code=BAD_INPUT).stderr
    folder.write("demo/plugin.json", '{\n"hubId": "demo" // no comma\n"name": ""}')
    for command in commands:
        assert "demo/plugin.json is not JSON: line 3" in pawl(*command, code=BAD_INPUT).stderr


def test_a_skill_is_checked_alone_without_what_an_agent_file_would_give_it(pawl, folder):
    params = {"city": {"type": "String"}}
    needs = {"active": False, "setup_args": {"URL": {"required": True}}}
    skill(folder, manifest=needs | {"description": "Looks.", "entrypoint": {"params": params}})
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    for path in ("demo/plugin.json", "demo", "demo/"):
        assert pawl.json("check", path) == {"skill": {"description": "Looks.", "parameters": schema}}
    assert pawl("check", "demo").stdout == "demo: a good skill\n"


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("exports.handler = () => 1;", 'handler.js does not export "runtime"'),
        ("exports.runtime = {};", 'has no function "handler"'),
        ("require('not-installed');", 'needs the module "not-installed"; install it with npm in /'),
        ("exports.runtime = {handler: () => require('./gone')};", 'needs the module "./gone"; check'),
        ("\nexports.runtime = }", "threw SyntaxError: Unexpected token '}', at handler.js:2"),
    ],
)
def test_what_only_loading_shows_is_a_tool_error_that_says_why(pawl, folder, source, complaint):
    assert complaint in answer(pawl, *skill(folder, source=source))


def test_a_variable_that_a_setting_needs_is_named_when_it_is_not_set(pawl, folder):
    run = skill(folder, manifest={"setup_args": {"KEY": {"required": True}}}, settings_env={"KEY": "MY_KEY"})
    assert "it needs the setting KEY, and the variable MY_KEY is not set" in answer(pawl, *run)


def test_only_calling_a_skill_needs_node(pawl, folder):
    run, no_node = skill(folder), {"PATH": str(folder.path)}
    pawl("check", "agent.yaml", env=no_node)
    assert 'skills need Node.js 18 or later, and there is no "node" in PATH' in pawl(*run, env=no_node).stderr


# A throw, an exit, a hang and a crash

HUNG = "(timeout): skill demo did not return within its timeout of 2s"


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("throw new RangeError('too far');", "(skill): skill demo threw RangeError: too far, at handler.js:"),
        ("throw 'a string';", "threw 'a string'"),
        ("setTimeout(() => null.x); await new Promise(() => {});", "threw TypeError"),
        (
            "console.error('bye'); process.exit(3);",
            "exited with status 3 before it returned; it printed: bye",
        ),
        ("process.exit(0);", "exited with status 0 before it returned"),
        ("await new Promise(() => {});", HUNG),
        ("for (;;);", HUNG),
        ("return 'x'.repeat(17 << 20);", "(limit): skill demo gave a result or message of more than 16 MiB"),
        ("await this.requestToolApproval({payload: {n: 1n}});", "threw TypeError"),
    ],
)
def test_a_throw_an_exit_or_a_hang_is_a_tool_error_and_harms_no_other_call(pawl, folder, body, error):
    write_skill(folder, body)
    write_skill(folder, name="sound")
    timeout = "2s" if error == HUNG else "60s"
    agent = folder.agent(skills=[{"directory": "demo", "timeout": timeout}, "sound"])
    with StrictServer(Reply(calls=[("demo", {}), ("sound", {})]), Reply("Done.")) as server:
        assert answer(pawl, "run", agent, *over_http(server)) == "Done."
    failed, sound = server.requests[1].results()
    assert error in failed
    assert sound == "ok"


def test_a_cancel_fires_the_abort_signal_and_ends_the_process(pawl, folder):
    body = "this.super.abortController.signal.onabort = () => note('aborted'); note('in'); await held('in');"
    folder.hold("in")
    running = pawl.start(*skill(folder, body))
    folder.await_entry("in")
    pawl("cancel", "r")
    finish(running, CANCELLED)
    assert folder.ledger() == ["in", "aborted"]
    assert is_gone(skill_pid(folder))


WORK = "note('work'); await held('work'); return 'worked';"


@pytest.mark.parametrize("entry", [{"effect": "read"}, {"idempotent": True}])
def test_after_a_crash_a_skill_that_may_repeat_runs_again_under_the_same_key(pawl, folder, entry):
    pawl.kill_in("work", *skill(folder, WORK, **entry))
    assert answer(pawl, "resume", "r") == "worked"
    first, second = folder.entries()
    assert first == second


def test_after_a_crash_any_other_skill_is_gone_and_in_doubt(pawl, folder):
    folder.hold("work")
    running = pawl.start(*skill(folder, WORK))
    folder.await_entry("work")
    running.kill()
    wait_until(lambda: is_gone(skill_pid(folder)))
    assert pawl.json("resume", "r", code=NEEDS_SOMEONE)["status"] == "in_doubt"
    pawl("resolve", "r", "--done", '"by hand"')
    assert (answer(pawl, "resume", "r"), folder.ledger()) == ("by hand", ["work"])


def test_a_skill_that_is_killed_from_outside_is_in_doubt(pawl, folder):
    folder.hold("work")
    running = pawl.start(*skill(folder, WORK))
    folder.await_entry("work")
    os.kill(skill_pid(folder), signal.SIGKILL)
    assert "killed by signal 9" in finish(running, NEEDS_SOMEONE).stderr
    assert pawl.status() == "in_doubt"

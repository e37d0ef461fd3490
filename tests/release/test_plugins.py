"""A plugin of release 1.0 works in today's hosts, and one that needs a later release is refused."""

import json
from pathlib import Path

import pytest
from harness import BAD_INPUT, BUILD, FAILED, Program
from toolchain import CC, HEADERS, output_of

PLUGIN1 = Path(__file__).parent / "plugin1"
MODEL = {"provider": "custom", "client": "mine"}
BUILDS = {
    "as built then": [f"-I{PLUGIN1}"],
    "as built and linked then": [f"-I{PLUGIN1}", f"-L{BUILD}", "-Wl,--no-as-needed", "-l:libpawl.so.1"],
    "built again today": [f"-I{HEADERS}"],
}


def build(source, plugin, *options):
    output_of(*CC, "-shared", "-fPIC", source, *options, "-o", plugin)
    return plugin


@pytest.fixture(scope="module", params=BUILDS)
def plugin(request, tmp_path_factory):
    return build(PLUGIN1 / "plugin.c", tmp_path_factory.mktemp("plugin") / "old.so", *BUILDS[request.param])


@pytest.fixture(params=["pawl", "tests/e2e/app"], ids=["pawl", "a host on the shared library"])
def host(request, folder):
    return Program(BUILD / request.param, folder)


def test_its_workflows_retry_probe_undo_call_tools_and_are_observed(host, plugin, folder):
    def run(workflow, run_id, value, **how):
        return host.json(
            "run", workflow, "--plugin", plugin, "--id", run_id, "--input", json.dumps(value), **how
        )

    assert run("trip", "a", {"to": "Leeds"})["output"] == "paid"
    assert run("trip", "b", {"to": "nowhere"}, code=FAILED)["error"]["code"] == "no_such_place"
    heard = (folder / "heard").read_text().splitlines()
    assert [line for line in heard if " pay " not in line] == [
        'a book 3 {"to":"Leeds"}',
        'a trip 0 "paid"',
        'b book 3 {"to":"nowhere"}',
        'b unbook 1 {"to":"nowhere"}',
        "b trip 0 failed",
    ]
    asked = run("sum", "c", MODEL)
    assert (asked["output"], asked["tokens"]) == ("42", 2 * 123)


def test_its_handler_check_tool_and_model_client_serve_an_agent(host, plugin, folder):
    agent = folder.write("agent.yaml", {"model": MODEL, "refusal": "No."})
    said = [
        host.json("run", agent, message, "--plugin", plugin)["output"]
        for message in ("say hi", "say rude", "Go.")
    ]
    assert said == ["hi!", "No.", "42"]


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("pawl_add_marvel(app);", "needs pawl_add_marvel, which Pawl {version} lacks"),
        (
            'static const pawl_step_def step = {.name = "a", .reserved_ = {1}}; pawl_add_step(app, &step);',
            "built for a later Pawl than {version}",
        ),
    ],
    ids=["a function", "a member"],
)
def test_a_plugin_that_needs_what_the_host_lacks_is_refused_before_anything_runs(
    host, folder, body, complaint
):
    source = f"""
        #include <pawl/pawl.h>
        void pawl_add_marvel(pawl_app *app);
        void pawl_setup(pawl_app *app) {{ {body} }}
    """
    later = build(folder / folder.write("later.c", source), folder / "later.so", f"-I{HEADERS}")
    refusal = host("run", folder.agent(), "Hello.", "--plugin", later, code=BAD_INPUT).stderr
    assert complaint.format(**host.json("version")) in refusal
    assert not (folder / ".pawl").exists()

"""`audit`, `trace` and `handlers`, and exported audits."""

import hashlib
import json
import re
import shutil
import subprocess

import pytest
from harness import BAD_INPUT, BUILD, FAILED, NEEDS_SOMEONE, tool

PLUGIN = str(BUILD / "tests/e2e/desk_plugin.so")


def digest(text):
    return hashlib.blake2b(text.encode(), digest_size=32).hexdigest()


@pytest.fixture
def approved(pawl, folder):
    """The run "r": a handler that called a tool, which a person approved."""
    handlers = [{"name": "wiper", "match": "wipe", "tool": "t", "reply": "Wiped.", "trace": "wiping"}]
    agent = folder.agent(tool("t", effect="destructive"), handlers=handlers)
    pawl("run", agent, "Please wipe.", "--id", "r", code=NEEDS_SOMEONE)
    pawl("approve", pawl.request(), "--by", "ops")
    pawl("resume", "r")


@pytest.fixture
def exported(pawl, approved):
    pawl("audit-keygen", "k")
    return pawl("audit-export", "r", "--key", "k").stdout.splitlines()


def verify(pawl, lines, key="k.pub", **how):
    return pawl("audit-verify", "-", "--key", key, stdin="\n".join(lines) + "\n", **how)


def test_rows_have_digests_in_place_of_content(pawl, folder):
    pawl("run", folder.agent(handlers=[{"name": "hi", "match": "Hi", "reply": "Hello."}]), "Hi.", "--id", "r")
    rows = pawl.json("audit", "r")
    assert [
        [row[key] for key in ("hook", "check", "decision", "deterministic", "handler", "digest")]
        for row in rows
    ] == [
        ["pre_turn", "label", "allow", True, None, digest("Hi.")],
        *(
            ["pre_response", check, "allow", True, "hi", digest("Hello.")]
            for check in ("credentials", "identity", "internal")
        ),
    ]
    assert all("reason" in row for row in rows)
    assert "Hello." not in json.dumps(rows)
    assert pawl.json("audit", "r", "--limit", "1") == rows[:1]


def test_what_a_person_had_a_part_in_is_not_deterministic(pawl, approved):
    assert [row["deterministic"] for row in pawl.json("audit", "r")] == [True, False, False, False, False]
    assert re.search(r"approval +t +approved +by ops", pawl("audit", "r").stdout)


def test_a_trace_draws_each_stage_with_its_rows(pawl, approved):
    assert re.search(
        r"request .*Please wipe\..*\| pre_turn .*handler +wiper: wiping.*\| approval .*"
        r"response check +allow.*\| pre_response +internal .*answer .*Wiped\.",
        pawl("trace", "r").stdout,
        re.DOTALL,
    )


def test_show_counts_the_checks_that_allowed_and_draws_those_that_blocked(pawl, folder):
    pawl("run", folder.agent(protect={"terms": ["heron"]}), "A heron.", "--id", "r")
    shown = pawl("show", "r").stdout
    assert re.findall(r"check (\w+)", shown) == ["internal"]
    assert "and 3 checks that allowed" in shown
    assert len(re.findall(r"check (\w+)", pawl("show", "r", "--full").stdout)) == 4


def test_handlers_prints_the_order_and_where_each_came_from(pawl, folder):
    agent = folder.agent(
        handlers=[{"name": "own", "match": "x", "reply": "y"}],
        intercept_order=["brief"],
        profiles={"p": {"disable": ["own"]}},
    )
    lines = pawl("handlers", agent, "--plugin", PLUGIN, "--profile", "p").stdout.splitlines()
    assert [" ".join(line.split()) for line in lines[1:4]] == [
        f"1 brief {PLUGIN}, moved up by intercept_order",
        "- own agent file, disabled by profile p",
        f"2 opening_hours {PLUGIN}",
    ]
    assert not (folder / ".pawl").exists()


def test_an_export_verifies_with_no_store(pawl, folder, exported):
    rows = pawl.json("audit", "r")
    shutil.rmtree(folder / ".pawl")
    assert "verifies: 5 rows of run r (helper), which was completed" in verify(pawl, exported).stdout
    verify(pawl, ["\ufeff" + exported[0] + "\r", *(line + "\r" for line in exported[1:]), ""])
    assert [json.loads(line) for line in exported[1:-1]] == [
        row | {"previous": digest(before)} for row, before in zip(rows, exported, strict=False)
    ]
    assert not (folder / ".pawl").exists()


def alterations(lines):
    for at, line in enumerate(lines):
        before, after = lines[:at], lines[at + 1 :]
        yield before + after
        yield [*before, line, line, *after]
        yield before
        yield [*before, line[: len(line) // 2]]
        yield [*before, line[:-1] + ',"note":1}', *after]
        for key, value in json.loads(line).items():
            other = value[:-1] + "01"[value[-1] == "0"] if isinstance(value, str) else "x"
            yield [*before, json.dumps(json.loads(line) | {key: other}, separators=(",", ":")), *after]
        for offset, later in enumerate(after):
            yield [*before, later, *after[:offset], line, *after[offset + 1 :]]


def test_changing_dropping_adding_moving_or_cutting_off_any_line_is_detected(pawl, exported):
    for lines in alterations(exported):
        assert "does not verify" in verify(pawl, lines, code=FAILED).stderr


def test_a_chain_that_is_made_anew_lacks_the_signature(pawl, exported):
    lines = exported[:1]
    for line in exported[2:-1]:
        lines.append(json.dumps(json.loads(line) | {"previous": digest(lines[-1])}))
    seal = json.dumps(json.loads(exported[-1]) | {"head": digest(lines[-1])}, separators=(",", ":"))
    assert "the signature does not hold" in verify(pawl, [*lines, seal], code=FAILED).stderr
    pawl("audit-keygen", "other")
    assert "another key" in verify(pawl, exported, "other.pub", code=FAILED).stderr


def test_a_key_is_private_never_replaced_and_kept_outside_the_store(pawl, folder, exported):
    key = (folder / "k").read_text()
    assert (folder / "k").stat().st_mode & 0o077 == 0
    assert "never replaced" in pawl("audit-keygen", "k", code=BAD_INPUT).stderr
    assert (folder / "k").read_text() == key
    assert "inside the store" in pawl("audit-keygen", ".pawl/k", code=BAD_INPUT).stderr
    assert not (folder / ".pawl/k").exists()
    assert "takes the public one" in verify(pawl, exported, "k", code=BAD_INPUT).stderr
    assert "takes the secret one" in pawl("audit-export", "r", "--key", "k.pub", code=BAD_INPUT).stderr
    assert "no Ed25519" in pawl("audit-export", "r", "--key", "agent.yaml", code=BAD_INPUT).stderr
    inside = folder.write(".pawl/k", key)
    assert "inside the store" in pawl("audit-export", "r", "--key", inside, code=BAD_INPUT).stderr


@pytest.mark.skipif(not shutil.which("openssl"), reason="there is no openssl")
def test_openssl_makes_keys_that_sign_and_verifies_the_seal(pawl, folder, approved):
    def openssl(words):
        subprocess.run(["openssl", *words.split()], cwd=folder.path, check=True)

    openssl("genpkey -algorithm ed25519 -out k")
    openssl("pkey -in k -pubout -out k.pub")
    lines = pawl("audit-export", "r", "--key", "k").stdout.splitlines()
    verify(pawl, lines)
    folder.write("signed", f"pawl-audit-1 {digest(lines[-2])}")
    folder.write("signature", bytes.fromhex(json.loads(lines[-1])["signature"]))
    openssl("pkeyutl -verify -pubin -inkey k.pub -rawin -in signed -sigfile signature")

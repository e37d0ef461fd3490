"""The web console, in headless Chromium. Any uncaught error or breach of the content policy fails a test."""

import json

import pytest
from browser import CHROMIUM, Browser
from harness import BUILD, NEEDS_SOMEONE, Program, plan, script, tool, wait_until
from served import TOKEN, Server

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def page(chromium):
    chromium.new_tab()
    yield chromium
    chromium.value("0")  # collects what is still unread
    assert not chromium.faults


def sign_in(page, server, token=TOKEN):
    page.open(f"{server.url}/#token={token}")
    page.see("Inbox", "h1")


def test_a_job_started_in_the_page_waits_across_a_restart_and_finishes_once_approved(serve, folder, page):
    server = serve()
    sign_in(page, server)
    assert TOKEN not in page.value("location.href")
    page.see("Nothing needs you")
    page.click("Runs")
    page.see("No runs yet")
    page.click("Start a run")
    page.see("plan", "select")
    page.type("textarea", json.dumps([{"step": "a"}, {"ask": {"cents": 1200}}, {"step": "b"}]))
    page.click("Start")
    page.see("Waiting", "header .badge")
    page.see('"cents": 1200', ".request")
    server.kill()
    page.see("Reconnecting")
    page.click("Approve")
    page.see("does not answer", ".request")
    assert folder.ledger() == ["a"]
    server.start()
    page.until("!document.querySelector('.offline').textContent")
    page.click("Approve")
    page.see("Completed", "header .badge")
    page.see("3 calls")
    assert folder.ledger() == ["a", "b"]
    page.click("Audit")
    page.see("admin", ".audit")


def test_arguments_are_shown_and_edited_exactly_and_a_draft_outlives_a_refresh(serve, page):
    server = serve()
    server.plan({"ask": {"cents": 2**63 - 1, "to": "a\u200b\u202eb", "__proto__": 1}})
    sign_in(page, server)
    shown = page.see("cents", ".request pre")
    assert shown == '{\n  "cents": 9223372036854775807,\n  "to": "a\\u200b\\u202eb",\n  "__proto__": 1\n}'
    page.click("Edit")
    page.type("textarea", '1, "reason": "x"')
    page.click("Approve as edited")
    page.see("not JSON", ".error")
    page.type("textarea", shown.replace("807", "805"))
    server.plan({"ask": 2}, id="other")
    page.until("document.querySelectorAll('.request').length === 2")
    page.click("Approve as edited")
    page.see("Approved by admin")
    assert server.reach("completed")["output"] == [
        {"cents": 2**63 - 3, "to": "a\u200b\u202eb", "__proto__": 1}
    ]
    assert server.get("/api/runs/other")["status"] == "waiting"


def test_a_run_is_resolved_signalled_rejected_retried_rerun_and_cancelled(serve, app, folder, page):
    app.kill_in("pay", *plan({"once": "pay"}, {"signal": "go"}, {"ask": 1}))
    server = serve()
    sign_in(page, server)
    page.click("It took effect")
    page.type("textarea", '"paid"')
    page.click("Record as done")
    page.click("Send signal")
    page.type("textarea", "7")
    page.click("Send")
    page.click("Reject")
    page.type("input", "not today")
    page.press("Enter")
    page.see("Rejected by admin")
    page.open(f"{server.url}/#/runs/r")
    page.see("not today", ".notice")
    page.click("Retry")
    page.click("Retry")
    page.click("Approve")
    page.see("Completed", "header .badge")
    assert (server.get("/api/runs/r")["output"], folder.ledger()) == (["paid", 7, 1], ["pay"])
    page.click("gate", ".call.done")
    page.click("Rerun from here")
    page.click("Rerun")
    page.see("Approve", "button")
    page.click("Cancel")
    page.click("Cancel the run")
    page.see("Cancelled", "header .badge")
    assert [run["status"] for run in server.get("/api/runs")["runs"]] == ["cancelled", "completed"]


def test_a_chat_streams_and_hostile_text_stays_text_in_every_view_on_a_phone(serve, folder, page):
    call = {"name": "wipe", "arguments": {HOSTILE: "{{user}}"}}
    remark = {"tool": "wipe", "say": "First: {{user}}", "call": {"name": "burn", "arguments": {}}}
    model = script({"user": ".", "call": call}, remark, {"say": "Done: {{user}}"})
    tools = [tool(name, effect="destructive") for name in ("wipe", "burn")]
    server = serve(folder.agent(*tools, model=model, description=HOSTILE))

    def is_text(within):
        page.see(HOSTILE, within)
        assert page.value("document.querySelectorAll('main img, main script').length") == 0
        assert page.value("document.documentElement.scrollWidth <= innerWidth")

    page.resize(360, 700)
    sign_in(page, server)
    page.click("Chat")
    is_text(".empty")
    page.type("textarea", HOSTILE)
    page.press("Enter")
    page.see("Approval of wipe")
    page.see("<img src=x", ".request pre")
    page.click("Approve")
    page.see(f"First: {HOSTILE}", ".bubble.assistant")  # only the stream has this yet
    is_text(".bubble.assistant")
    page.value("window.stale = true")
    page.call("Page.reload")
    page.until("!window.stale")
    page.click("Approve")
    page.see(f"Done: {HOSTILE}", ".bubble.assistant")
    assert page.value("document.querySelectorAll('.bubble.user').length") == 1
    is_text(".bubble.user")
    page.click("Trace")
    is_text(".trace")
    page.see("by admin", ".verdicts")
    page.click("Timeline")
    is_text(".detail")
    page.click("Sessions")
    page.click("chat-")
    is_text(".trace")
    page.click("Messages")
    is_text(".bubble")


def test_a_wrong_token_is_asked_for_again_and_a_read_only_one_can_only_look(serve, folder, page):
    reader = {"name": "board", "token": "a-token-that-only-reads", "read_only": True}
    server = serve("--tokens", folder.write("tokens.yaml", [reader]))
    server.plan({"ask": "this"})
    page.open(f"{server.url}/#token=wrong")
    page.see("does not take that token")
    page.type("input", reader["token"])
    page.press("Enter")
    page.see("Read-only")
    for view in "inbox", "runs/r":
        page.open(f"{server.url}/#/{view}")
        page.see("Inbox" if view == "inbox" else "plan", "h1")
        page.see('"this"', ".request")
        disabled = page.value("[...document.querySelectorAll('.actions button')].map((b) => b.disabled)")
        assert set(disabled) == {True}
    page.open(f"{server.url}/#/runs/missing")
    page.see("Not found")
    page.click("", "[aria-label='Sign out']")
    page.see("Sign in to Pawl")
    assert page.value("localStorage.length") == 0


def test_long_lists_are_paged_searched_and_walked_by_keyboard(serve, page):
    server = serve()
    server.plan(
        {"fork": [{"step": f"s{n}"} for n in range(250)]}, {"child": [{"step": "the last"}]}, id="long"
    )
    for n in range(50):
        server.plan(id=f"short-{n}")
    server.reach("completed", "long")
    sign_in(page, server)
    page.press("2")
    assert "long" not in page.see("short-49", "table")
    page.click("Older")
    page.see("long", "table")
    page.press("/")
    page.call("Input.insertText", text="LONG")
    page.until("location.hash === '#/runs?q=LONG' && !document.querySelector('.pager a')")
    page.press("Tab", "Tab", "Enter")
    page.see("502 calls")
    page.value("document.querySelector('.calls').focus()")
    page.press("End")
    page.see("#502", ".detail")
    page.see("child", "[aria-selected=true]")
    assert page.value("document.querySelectorAll('.call').length") < 50
    page.click("", ".detail a.id")
    page.see("the last", ".call")
    page.see("long", ".facts a")


def test_stop_cancels_a_chat_turn_and_the_conversation_goes_on(serve, folder, page):
    model = script({"user": "Wipe", "call": {"name": "wipe"}}, {"say": "Still here."})
    server = serve(folder.agent(tool("wipe", effect="destructive"), model=model))
    sign_in(page, server)
    page.click("Chat")
    page.type("textarea", "Wipe")
    page.press("Enter")
    page.see("Approval of wipe")
    page.click("Stop")
    page.click("Cancel the run")
    page.see("Trace", ".messages a")
    page.type("textarea", "Hello")
    page.press("Enter")
    page.see("Still here.", ".bubble.assistant")
    assert [run["status"] for run in server.get("/api/runs")["runs"]] == ["completed", "cancelled"]
    assert folder.ledger() == []


def test_a_diverged_run_is_opened_from_the_inbox_and_cancelled(serve, app, pawl, page):
    app("run", "release", "--id", "r", code=NEEDS_SOMEONE)
    app("approve", app.request())
    pawl("resume", "r", "--plugin", app.path.with_name("swapped_plugin.so"), code=NEEDS_SOMEONE)
    server = serve()
    sign_in(page, server)
    assert server.get("/api/runs/r")["error"]["message"] in page.see("Diverged", ".request")
    page.click("Open the run")
    page.see("Diverged", "header .badge")
    page.click("Cancel")
    page.click("Cancel the run")
    page.see("Cancelled", "header .badge")
    page.click("Inbox")
    page.see("Nothing needs you")


def test_a_quarantined_run_is_opened_from_the_inbox_and_retried(folder, page):
    unruly = Program(BUILD / "tests/e2e/unruly", folder)
    unruly("run", "steps", "--id", "r", "--input", '["exit"]', "--detach")
    wait_until(lambda: unruly("resume", code=None) and unruly.status() == "quarantined")
    server = Server(unruly)
    sign_in(page, server)
    assert "ended 3 times with no progress" in page.see("Quarantined", ".request")
    page.click("Open the run")
    folder.write("mended")
    page.click("Retry")
    page.click("Retry")
    page.see("Completed", "header .badge")
    page.click("Inbox")
    page.see("Nothing needs you")
    server.stop()


def test_a_waiting_run_links_to_the_run_that_holds_its_session_and_not_to_its_queue(serve, folder, page):
    model = script({"call": {"name": "wipe"}})
    agent = folder.agent(tool("wipe", effect="destructive"), model=model, queue={"name": "gpu", "limit": 2})
    server = serve(agent)
    runs = []
    for _ in range(3):
        runs.append(server.turn("Go", session="s"))
        server.reach("waiting", runs[-1])
    sign_in(page, server)
    for run, said, links in (runs[1], "Session s", runs[:1]), (runs[2], "A place in the queue gpu", []):
        page.open(f"{server.url}/#/runs/{run}")
        page.see(said, ".notice")
        assert page.value("[...document.querySelectorAll('.notice a')].map((a) => a.textContent)") == links

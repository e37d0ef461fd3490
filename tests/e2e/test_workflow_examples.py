"""examples/order and examples/research, as programs."""

import json
import shutil

import pytest
from harness import BUILD, FAILED, NEEDS_SOMEONE, ROOT, Program
from readme import Readme


@pytest.fixture
def order(folder):
    return Program(BUILD / "examples/order", folder)


@pytest.fixture
def research(folder):
    shutil.copytree(ROOT / "examples/research/notes", folder / "notes")
    return Program(BUILD / "examples/research", folder)


def run(workflow, **keys):
    return "run", workflow, "--id", "r", "--input", json.dumps(keys)


def world(folder):
    return sorted(
        (file.name.split("-")[0], json.loads(file.read_text())) for file in (folder / "world").iterdir()
    )


def test_a_large_order_ships_once_it_is_approved(order, folder):
    order(*run("order", cents=60000, items=["lamp", "desk"]), code=NEEDS_SOMEONE)
    assert world(folder) == [("charge", 60000)]
    order("approve", order.request())
    assert order.json("resume", "r")["output"] == {"shipped": ["lamp", "desk"]}
    assert world(folder) == [("charge", 60000), ("parcel", {"shipped": ["lamp", "desk"]})]


def test_a_restricted_order_is_refunded(order, folder):
    report = order.json(*run("order", cents=900, items=["lamp", "centrifuge"]), code=FAILED)
    assert report["error"]["code"] == "restricted"
    assert world(folder) == [("charge", 900), ("refund", 900)]


def test_a_retry_of_a_rejected_order_charges_and_asks_again(order, folder):
    order(*run("order", cents=60000, items=["lamp"]), code=NEEDS_SOMEONE)
    order("reject", order.request())
    order("resume", "r", code=FAILED)
    order("retry", "r", code=NEEDS_SOMEONE)
    assert world(folder) == [("charge", 60000), ("charge", 60000), ("refund", 60000)]


def replies(pawl):
    calls = pawl.json("show", "ratchets", "--full")["calls"]
    return [call for call in calls if call["kind"] == "model" and call["state"] == "done"]


def test_research_goes_on_when_its_budget_is_raised_and_pays_for_nothing_twice(pawl, folder):
    with Readme(folder, "research") as readme:
        readme.follow(until="request=")
        paid = replies(pawl)
        assert len(paid) == 5
        readme.follow()
    assert len(replies(pawl)) == 8
    assert all(reply in replies(pawl) for reply in paid)
    report = pawl.json("show", "ratchets")
    notes = (folder / "notes/ratchets.txt").read_text().splitlines()
    assert [finding["answer"] for finding in report["output"]["findings"]] == notes
    assert report["cost"] == 80000


def test_research_gives_its_draft_when_it_is_refused_more(research):
    research(*run("research", topic="ratchets", cents=7), code=NEEDS_SOMEONE)
    research("reject", research.request())
    assert list(research.json("resume", "r")["output"]) == ["findings"]

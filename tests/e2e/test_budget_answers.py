"""What `approve --value` takes for a budget."""

import pytest
from harness import BAD_INPUT, NEEDS_SOMEONE

RULES = [{"call": {"name": "missing"}, "delay": "20ms"}]  # it never answers
MODEL = {"provider": "script", "price": {"input": 1, "output": 1}, "rules": RULES}
LIMITS = {"cost": "{cost: 0.000001}", "tokens": "{tokens: 1}", "time": "{time: 1ms}"}


def tripped(pawl, folder, measure):
    folder.agent(model=MODEL)
    pawl("run", "agent.yaml", "Hi.", "--budget", LIMITS[measure], code=NEEDS_SOMEONE)
    return pawl.request()


@pytest.mark.parametrize(
    ("measure", "wrong", "hint", "right", "added"),
    [
        ("cost", ["0.5", '"2"', '"$0"', '"10m"', '""', "-1"], 'text such as "$0.50"', '"$1.25"', 1_250_000),
        ("time", ["0.5", '"2"', '"0s"', '"$2"'], 'text such as "10m"', '"1h30m"', 5_400_000),
        ("tokens", ['"$2"', '"10m"', "0", "[]"], "a positive whole number of tokens", "500", 500),
    ],
)
def test_an_amount_may_have_its_unit_and_a_wrong_one_decides_nothing(
    pawl, folder, measure, wrong, hint, right, added
):
    request = tripped(pawl, folder, measure)
    for value in wrong:
        assert hint in pawl("approve", request, f"--value={value}", code=BAD_INPUT).stderr
    assert pawl.json("approve", request, "--value", right)["value"] == added

"""A DT that is too long for a delay or a smooth."""

import re

import pytest

from tests.library.dynamo.listings import fault, series

CALLS = [
    ("SMOOTH(X.K,D.K)", 1),
    ("DELAY1(X.K,D.K)", 1),
    ("DLINF3(X.K,D.K)", 3),
    ("DELAY3(X.K,D.K)", 3),
    ("DELAYP(X.K,D.K,P.K)", 3),
    ("DELAY3P(X.K,D.K,P.K)", 3),
]
INPUT = "A X.K=STEP(10,2)"


@pytest.mark.parametrize("method", [1, 2])
@pytest.mark.parametrize(("call", "order"), CALLS)
def test_the_largest_dt_is_named_and_does_not_overshoot(call, order, method):
    cards, spec = f"{INPUT}|A D.K=.2", f"LENGTH=20/METHOD={method}"
    message = fault(f"A Y.K={call}|{cards}|SPEC DT=1/{spec}")
    assert message.startswith(f"m.dyn:1:7: {call.partition('(')[0]} is unstable with DT=1; ")
    advised = float(re.search(r"at most ([\d.]+),", message)[1])
    assert advised == (0.06666 if order == 3 else 0.2 if method == 1 else 0.556)
    assert all(-1e-9 <= y <= 10 + 1e-9 for y in series(call, cards, f"DT={advised}/{spec}"))
    assert "unstable" in fault(f"A Y.K={call}|{cards}|SPEC DT={advised * 1.01}/{spec}")


@pytest.mark.parametrize("call", [call for call, _ in CALLS])
def test_a_delay_time_that_falls_is_caught_when_it_does(call):
    message = fault(f"A Y.K={call}|{INPUT}|A D.K=6-STEP(5.7,4)|SPEC DT=1/LENGTH=9")
    assert message.endswith("for its delay time of 0.3 at TIME=4")


def test_the_shortest_delay_is_named_wherever_it_is():
    macro = "MACRO LAG(A,B)|A LAG.K=DLINF3(A.K,B/2)|MEND"
    cards = f"{macro}|{INPUT}|FOR I=1,2|T T=3/1.5|A Z.K=SMOOTH(X.K,.5)|A Y.K(I)=LAG(X.K,T(I))"
    assert "DLINF3 is unstable with DT=1; set DT to at most 0.25," in fault(f"{cards}|SPEC DT=1/LENGTH=9")


def test_the_variable_step_and_a_dt_at_the_limit_will_do():
    assert series("DELAY3(X.K,1)", INPUT, "DT=1/LENGTH=9/METHOD=3")[-1] == pytest.approx(10, abs=1e-3)
    assert series("DELAY3(X.K,.3)", INPUT, "DT=.1/LENGTH=9")[-1] == pytest.approx(10)


@pytest.mark.parametrize("method", [1, 2, 3])
def test_no_dt_suits_a_negative_delay_time(method):
    message = fault(f"A Y.K=SMOOTH(TIME.K,-2)|SPEC DT=1/LENGTH=9/METHOD={method}")
    assert message == "m.dyn:1:7: SMOOTH needs a delay time above 0, not -2"

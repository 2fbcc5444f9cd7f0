"""Every fault gives its line, its column and its cause."""

import pytest

from cotick.library.dynamo import simulation
from tests.library.dynamo.listings import GROWTH, fault, listing, simulated


@pytest.mark.parametrize(
    ("cards", "message"),
    [
        ("A Y.K=2*PRR.JK", "1:9: PRR is not defined; did you mean 'PR'?"),
        ("A Y.K=2*|X   (1+Q.K)", "2:8: Q is not defined"),
        ("C A=1/B=Q", "1:9: Q is not defined"),
        ("A Y.K=CLIPP(1,2,P.K,3)", "1:7: there is no function or array CLIPP; did you mean 'CLIP'?"),
        ("A Y.K=P.J", "1:7: wrong subscript: P is a level, which A cards read as P.K, not P.J"),
        ("R Y.KL=PR.K", "1:8: wrong subscript: PR is a rate, which R cards read as PR.JK, not PR.K"),
        ("L Y.K=Y.K+DT*PR.JK", "1:7: wrong subscript: Y is a level, which L cards read as Y.J"),
        ("L Y.K=Y.J+DT*PR.KL", "1:14: wrong subscript"),
        ("A Y.K=P.Q", "1:7: wrong subscript"),
        ("L Y.J=Y.J", "1:3: wrong subscript: L cards define Y.K, not Y.J"),
        ("A X.K=Y.K|A Y.K=Z.K+P.K|A Z.K=X.K", "1:3: a loop, X -> Y -> Z -> X: auxiliaries"),
        ("N X=Y|N Y=X", "1:3: a loop, X -> Y -> X: initial values"),
        ("A X.K=SMOOTH(X.K,2)", "a loop, X -> SMOOTH -> X: initial values"),
        (
            "A Y.K=TABLE(T,P.K,0,4,1)|T T=1/2/3",
            "1:13: T: the table has 3 values, but from 0 to 4 by 1 needs 5",
        ),
        ("A Y.K=TABHL(T,P.K,0,N,1)|T T=1/2/3|C N=4", "1:7: TABHL: the table has 3 values"),
        ("A Y.K=TABHL(T,P.K,0,5,2)|T T=1/2/3", "steps of 2 do not lead from 0 to 5"),
        ("A Y.K=TABHL(T,P.K,2,0,1)|T T=1/2/3", "must rise in positive steps"),
        ("A Y.K=TABTW(T,1,0,1,1,1,0,1,1)|T T=1/2/3", "and from 0 to 1 by 1 needs 4"),
        ("A Y.K=TABTH(T,1,0,1,1)|T T=1/2", "1:7: TABTH takes 13 argument(s), not 5"),
        ("A Y.K=TABLE(C1,P.K,0,1,1)", "1:13: TABLE needs a table here"),
        ("A Y.K=TABLE(TT,P.K,0,1,1)|T T=1/2", "1:13: there is no table TT; did you mean 'T'?"),
        ("A Y.K=T|T T=1/2", "1:7: T is a table or an array"),
        ("T T=0,5/1,5", "1:6: this table has both / and ,"),
        ("T T=1/C1", "1:7: a table holds numbers, not 'C1'"),
        ("A Y.K=1+1/(TIME.K-1)", "1:10: division by zero in Y at TIME=1"),
        ("A Y.K=2*SMOOTH(P.K,0)", "1:9: division by zero in SMOOTH at TIME=0"),
        ("N Y=1/0", "1:6: division by zero in Y at TIME=0"),
        ("A Y.K=SQRT(1-TIME.K)", "1:7: SQRT has no value for its argument in Y at TIME=2"),
        ("A Y.K=EXP(P.K*P.K)", "1:7: EXP gives too large a number in Y at TIME=0"),
        (
            "A Y.K=1E307*P.K|A Z.K=TABHL(T,Y.K-Y.K,0,1,1)|T T=1/2",
            "1:3: Y has overflowed at TIME=0",
        ),
        ("A Y.K=SUM1(3,T)|T T=1/2", "there are no entries 1 to 3 among 2"),
        ("A Y.K=1E999", "1:7: this number is too large"),
        ("A Y.K=(1+2", "1:11: a ')' is missing"),
        ("A Y.K=1+", "1:9: the statement ends too soon"),
        ("A Y.K=1.2.3", "1:10: unexpected '.3'"),
        ("A Y.K=1人口", "1:8: '人' cannot stand here; a space must come before a comment"),
        ("L POP . K=POP . J + DT (PR . JK PR .JK)", "1:33: an operator is missing"),
        ("C C1=2", "5:3: C1 is defined twice; see also line 1"),
        ("Y.K=1", "1:1: an equation begins with its type"),
        ("PRNT P", "1:1: 'PRNT' is not a type of card; did you mean 'PRINT'?"),
        ("PRINT P,Q", "1:9: Q is not defined"),
        ("PLOT P=P(1)", "1:6: a scale is two different numbers"),
        ("A TIME.K=1", "1:3: TIME takes one value"),
        ("FOR I=1,2|A X.K(I)=X.K(I+1)", "2:10: there is no X(3)"),
        ("FOR I=1,2|A X.K=I", "2:7: I is a FOR variable, and the left side does not have it"),
        ("FOR I=1,3=A,B", "1:5: there are 3 indices, but 2 names"),
        ("MACRO M(X)|A M.K=X", "1:1: this MACRO has no MEND"),
        ("MACRO M(X)|A Z.K=X|MEND", "1:7: the macro has no equation for its result"),
        ("MACRO M(X)|A M.K=X|MEND|A Y.K=M(1,2)", "4:7: M takes 1 arguments, not 2"),
        ("R Y.KL=DELAYP(PR.JK,2,3)", "1:8: the argument PIPE is given a value, so it must be a name"),
        ("A Y.K=BOXLIN(2,1)", "1:7: BOXLIN stands alone on the right side of a B card"),
        ("B V=BOXLIN(2,1)|A Y.K=V*3.K", "2:7: there is no V(3)"),
        ("SPEC METHOD=7", "1:6: METHOD is 1 or EULER"),
        ("SPEC DTMIN=2", "1:6: DTMIN must be at most DT"),
        ("SPEC DTMAX=0", "1:6: DTMAX must be above 0"),
        ("SPEC EMAX=-1", "1:6: EMAX must be above 0"),
        ("SPEC EMAX=.1/EMIN=.2", "1:14: EMIN must be at least 0, and below EMAX"),
    ],
)
def test_a_fault(cards, message):
    assert message in fault(f"{cards}|{GROWTH}")


@pytest.mark.parametrize(
    ("cards", "message"),
    [
        ("NOTE NOTHING", "there are no equations"),
        ("A Y.K=1|SPEC LENGTH=1", "there is no DT"),
        ("A Y.K=1|SPEC DT=1", "there is no LENGTH"),
        ("A Y.K=1|SPEC DT=0/LENGTH=1", "2:6: DT must be above 0"),
    ],
)
def test_a_run_needs_a_step_and_an_end(cards, message):
    assert message in fault(cards)


def test_a_subscript_that_can_mean_only_one_thing_is_a_warning():
    cards = GROWTH.replace("R PR", "A PR").replace("C1*", "C1.K*")
    assert simulated(cards) == simulated(GROWTH)
    assert [warning[:26] for warning in listing(cards).program().warnings] == [
        "m.dyn:3:3: wrong subscript",
        "m.dyn:3:9: wrong subscript",
    ]


def test_a_misspelt_system_variable_is_a_warning():
    assert listing(f"{GROWTH}/PRTPR=2/USED=1|A Y.K=USED").program().warnings == [
        "m.dyn:5:20: PRTPR is not a system variable, and nothing uses it; did you mean 'PRTPER'?"
    ]


DOUBLING = "|".join(f"MACRO M{n}(X)|A M{n}.K=M{n + 1}(X*X*X*X)|MEND" for n in range(15))


@pytest.mark.parametrize(
    ("cards", "message"),
    [
        ("NOTE " + "." * 2**20, "a listing may have 1 MiB"),
        ("A Y.K=" + "(" * 41 + "1" + ")" * 41, "1:47: more than 40 parentheses are open"),
        ("A Y.K=1" + "+1" * 251, "an equation may have 250 operators"),
        ("T T=" + "1/" * 60_000, "1:3: a table may have 50,000 values"),
        ("FOR I=1,1E9", "1:5: a run may have 50,000 variables"),
        ("FOR I=1,999/J=1,999|A X.K(I,J)=1", "2:3: a run may have 50,000 variables"),
        ("B V=BOXLIN(1E9,1)", "1:3: a run may have 50,000 variables"),
        ("MACRO M(X)|A M.K=M(X)|MEND|A Y.K=M(1)", "2:7: macros call one another more than 20 deep"),
        (DOUBLING + "|MACRO M15(X)|A M15.K=X|MEND|A Y.K=M0(P.K)", "may have 300,000 terms"),
        ("RUN|" * 1001, "a listing may have 1,000 runs"),
        ("N TIME=-1E8", "a run may take 10,000,000 steps"),
    ],
    ids=lambda text: text[:20],
)
def test_a_limit(cards, message):
    assert message in fault(f"{cards}|{GROWTH}")


def test_what_is_just_within_the_limits_runs():
    assert simulated(f"A Y.K={'ABS(' * 40}1{'+1' * 210}{')' * 40}|{GROWTH}")["Y"][0] == 211


def test_a_run_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(simulation, "MAX_STEPS", 100)
    assert "a run may take 100 steps, and has not ended" in fault("A LENGTH.K=TIME.K+1|C DT=1")

"""The rules of the textbook's DYNAMO/C, with its right and wrong examples."""

import pytest

from tests.library.dynamo.listings import fault, simulated

FLOWS = "|".join(f"R {name}.KL=1" for name in ("PR", "XIN", "XOUT", "RIN", "ROUT", "BIRTH", "DEATH"))
P = "L P.K=P.J+DT*PR.JK"


def whole(cards):
    return f"{cards}|{FLOWS}|A D.K=1" + ("" if "DT=" in cards else "|SPEC LENGTH=2/DT=1")


@pytest.mark.parametrize(
    "cards",
    [
        P,
        "L LEVEL . K=LEVEL . J + DT (RIN . JK-ROUT . JK)",
        "L POP . K=POP . J + DT (BIRTH . JK-DEATH .JK)",
        f"{P}|N P=10",
        "L LEVEL.K=LEVEL.J+DT*RIN.JK|N LEVEL=L0|C L0=5",
        f"{P}|R RATE . KL=P . K*D . K*CON|C CON=2",
        f"{P}|A AUX . K=D . K+P . K+PR . JK+CON|C CON=2",
        "A Y.K=TABLE(T,D.K,0,1,1)|T T=1/2",
        "SPEC LENGTH=10/DT=1",
        "SPEC LENGTH=10;DT=1;PRTPER=1;METHOD=3;DTMAX=1;DTMIN=.1;EMAX=.1;EMIN=.01",
        "a abcde1.k=(d.k= =1)+(d.k>=1)+(d.k<=1)+(d.k>1)+(d.k<1)+(d.k!=1)",
        "* 标题 & more|NOTE 注释_$|A Y.K=1 人口",
    ],
)
def test_what_is_right(cards):
    assert simulated(whole(cards), strict=True) == simulated(whole(cards))


@pytest.mark.parametrize(
    ("cards", "message"),
    [
        ("L I.K=DT*(XIN.JK-XOUT.JK)+I.J", "1:7: the right side of an L equation begins with I.J"),
        ("L I.K=I.J+DT*D.J", "the second term of an L equation must contain a rate"),
        ("L I.K=I.J", "the second term of an L equation must contain a rate"),
        (f"{P}|C P=10", "2:3: P is a level, which only an N card can start"),
        ("A Y.K=D.K/DT", "1:11: DT may appear only in L equations"),
        ("R Y.KL=D.K/DT", "1:12: DT may appear only in L equations"),
        ("N Y=DT", "1:5: DT may appear only in L equations"),
        ("R Y.KL=PR.JK", "1:8: an R equation cannot use a rate"),
        ("A Y.K=D", "1:7: wrong subscript"),
        ("A Y=1", "1:3: wrong subscript"),
        ("A Y.K=PR.KL", "1:7: wrong subscript"),
        (f"{P}|N P.K=10", "2:3: wrong subscript"),
        (f"{P}|N P=D.K", "2:5: wrong subscript"),
        ("C A=1+1", "a C card gives a number"),
        ("SPEC NAME=10", "1:6: SPEC sets only system variables, not NAME"),
        ("SPEC LENGTH=10,DT=1", "1:15: the items of a SPEC card are separated by / or ;"),
        ("SPEC LENGTH=10 DT=1", "1:15: the items of a SPEC card"),
        ("C ABCDEFG=1", "1:3: a name is a letter and up to five letters or digits"),
        ("C A_B=1", "1:3: a name is a letter"),
        ("N TIME=1", "1:3: TIME is a system variable"),
        ("C DT=1|C LENGTH=1", "1:3: DT is a system variable"),
        ("A PRTPER.K=1", "1:3: PRTPER is a system variable"),
        ("C STEP=1", "1:3: STEP is a function"),
        ("A Y.K=2**2", "1:8: ** is not an operator"),
    ],
)
def test_what_is_wrong_and_is_accepted_by_default(cards, message):
    assert message in fault(whole(cards), strict=True)
    assert simulated(whole(cards))["TIME"]


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    ("cards", "message"),
    [("A P.K=P.J+D.K", "1:7: wrong subscript"), ("C 1A=1", "1:3: unexpected '1'"), ("C 人=1", "1:3: '人'")],
)
def test_what_has_no_meaning_is_always_wrong(cards, message, strict):
    assert message in fault(whole(cards), strict=strict)


def test_a_rerun_changes_constants_but_not_what_n_defines():
    first = whole("L LEVEL.K=LEVEL.J+DT*RIN.JK|N LEVEL=L0|C L0=5|N TWICE=2*L0") + "|RUN A|"
    assert simulated(first + "C L0=6|RUN B", "B", strict=True)["LEVEL"] == [6, 7, 8]
    for change in ("N LEVEL=6", "C TWICE=6"):
        assert "cannot change in a rerun" in fault(f"{first}{change}|RUN B", "B", strict=True)
    assert simulated(first + "N LEVEL=6|RUN B", "B")["LEVEL"] == [6, 7, 8]

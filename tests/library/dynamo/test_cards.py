"""Listings as they were punched, printed and typed."""

import random

import pytest

from cotick import InputError
from cotick.library.dynamo import Listing
from tests.library.dynamo.listings import GROWTH, fault, listing, simulated, value

GROWN = {"TIME": [0, 1, 2], "P": [100, 150, 225], "PR": [50, 75, 112.5]}


@pytest.mark.parametrize(
    "level",
    [
        "l p.k=p.j+dt*pr.jk",
        "L\tP.K=P.J+DT*PR.JK\tPEOPLE",
        "  L P . K=P . J + DT (PR . JK-0)",
        "L P.K = P.J + DT * ( PR.JK ) the population",
        "L P.K = P.J + (DT) (PR .JK)  (PEOPLE)",
        "L P.K = P.J + PR.JK     * DT",
        "L P.K=P.J+DT*PR.JK (PEOPLE)",
        "L P.K=P.J+DT*PR.JK - the people",
        "L P.K=P.J+DT*PR.JK      * 2 IN WARTIME",
        "L P.K=P.J+DT*PR.JK 人口（万人）",
        "Ｌ　Ｐ．Ｋ＝Ｐ。Ｊ＋ＤＴ×（ＰＲ．ＪＫ－０）",
        "1L    P.K=P.J+(DT)(PR.JK+0)",
        "12.1  L  P.K=P.J+DT(PR.JK)",
        "L P.K=P.J+(DT)(P|X R.JK)",
        "L P.K=P.J+(DT)(PR      POPULATION|X1    .JK)",
        "L P.K=P.J+ THE POPULATION|X DT*PR.JK",
        "L P.K = P.J +|X DT * PR.JK",
        "L P.K=P.J+DT*PR.JK   POPULATION|X     (PEOPLE)",
        "NOTE*** A=(|X STILL A NOTE||* TITLE|L P.K=P.J+DT*PR.JK|\x1a",
        "L P=P+DT*PR;",
        "L P.K=DT*PR.JK+P.J",
    ],
)
def test_a_level_however_it_is_typed(level):
    assert simulated(GROWTH.replace("L P.K=P.J+DT*PR.JK", level)) == GROWN


@pytest.mark.parametrize(
    "constants",
    [
        "C A=1/B=2",
        "C A=1,B=2.",
        "C A = 1; B = 2;",
        "C A=1,|X B=2 (WKS)",
        "C A=1 /YEAR|C B=2. MONTHS",
        "C A=.1E1 ITEMS/WK|C B=4/2",
        "N A=1|C B=A+A",
        "Ｃ Ａ＝１，Ｂ＝２",
    ],
)
def test_constants_however_they_are_typed(constants):
    assert value("10*A+B", constants) == 12


@pytest.mark.parametrize(
    "table", ["T Y1=0/1/4", "T Y1=0,1,4", "C Y1*=0/1/4", "T Y1(*)=0/|X 1/4/", "T Y1 = 0 / 1 / +4  SQUARES"]
)
def test_a_table_however_it_is_typed(table):
    assert value("TABLE(Y1,1.5,0,2,1)", table) == 2.5


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("1+2*3-4/8", 6.5),
        ("-A*-B", 6),
        ("12/(A)(B)", 18),
        ("12/A(B)", 18),
        ("(A)SIN((2PI)(1)/4)", 2),
        ("A(B)**2", 18),
        ("-A^2", -4),
        ("2A+(A)B", 10),
        ("MAX (A, B) * 2", 6),
        ("(A<B)+(A<=A)+(A>B)+(A>=B)+(A==2)+(A= =2)+(A!=2)", 4),
    ],
)
def test_operators(formula, expected):
    assert value(formula, "C A=2/B=3") == pytest.approx(expected)


def test_a_system_variable_after_a_blank_is_no_comment():
    assert simulated(GROWTH.replace("DT=1/LENGTH=2", "DT=1 LENGTH=2   TWO YEARS")) == GROWN


def test_pi_is_an_ordinary_name():
    assert value("PI+2PI", "C PI=10") == 30


def test_the_order_of_the_cards_means_nothing():
    cards = [*GROWTH.split("|"), "A Z.K=Y.K+1", "A Y.K=PR.JK", "PRINT Z", "RUN ONE"]
    expected, source = simulated("|".join(cards)), random.Random(1)
    for _ in range(20):
        source.shuffle(cards)
        assert simulated("|".join(cards), "ONE") == expected


@pytest.mark.parametrize(
    ("encoding", "named", "ending"),
    [
        ("utf-8-sig", "utf-8", "\r\n"),
        ("utf-8", "utf-8", "\r"),
        ("gbk", "gbk", "\r\n"),
        ("utf-16", "utf-16", "\n"),
    ],
)
def test_a_file_however_it_is_saved(tmp_path, encoding, named, ending):
    (tmp_path / "m.dyn").write_bytes(f"{GROWTH}|NOTE 人口".replace("|", ending).encode(encoding))
    assert Listing.read(tmp_path / "m.dyn", named).simulate() == GROWN


@pytest.mark.parametrize(
    ("encoding", "named", "message"),
    [
        ("gbk", "utf-8", "m.dyn:6:6: this is not utf-8 text; name its encoding"),
        ("utf-16-le", "utf-8", "this is not utf-8 text"),
        ("utf-8", "rot13", "'rot13' is not a text encoding"),
    ],
)
def test_another_encoding_must_be_named(tmp_path, encoding, named, message):
    (tmp_path / "m.dyn").write_bytes(f"{GROWTH}|NOTE 人口".replace("|", "\n").encode(encoding))
    with pytest.raises(InputError, match=message):
        Listing.read(tmp_path / "m.dyn", named)


def test_a_misspelt_name_after_a_blank_is_not_taken_for_a_comment():
    assert "3:14: C2 is not defined" in fault(GROWTH.replace("=C1*P.K", "=P.K * C2").replace("PR.KL", "PR.K"))


@pytest.mark.parametrize(("card", "names"), [("P PR, C1", ["P", "PR", "C1"]), ("P PR IS NOT", ["P"])])
def test_blanks_part_printed_names_unless_a_comment_follows(card, names):
    program = listing(f"{GROWTH}|PRINT {card}").program()
    assert [program.label(key) for key in program.prints] == names


def test_print_and_plot_cards_of_each_dialect():
    cards = "|PRINT 1)P(0.1),*/2)(0.2)PR,3)C1|PRINT P.K, PR|PLOT P=*,PR=+(0,1E3)/C1 (*,5)/|X P=/  A COMMENT"
    program = listing(GROWTH + cards).program()
    assert [program.label(key) for key in program.prints] == ["P", "PR", "C1"]
    scales = [([key.name for key in keys], low, high) for keys, low, high in program.plots[0]]
    assert scales == [(["P", "PR"], 0, 1000), (["C1"], None, 5), (["P"], None, None)]

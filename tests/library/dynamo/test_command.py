"""`cotick dynamo`."""

import csv
import sys

import pytest
import typer
from typer.testing import CliRunner

from cotick import InputError
from cotick.cli.dynamo import dynamo
from tests.commands import cotick
from tests.library.dynamo.listings import GROWTH

RERUNS = f"* GROWTH|{GROWTH}/PRTPER=2|PRINT P|PLOT P=P(0,500)/PR=R|RUN Slow, at first|C C1=1|RUN $fast$"

app = typer.Typer()
app.command()(dynamo)


@pytest.fixture
def command(tmp_path, monkeypatch):
    def run(cards, *flags, status=0):
        (tmp_path / "m.dyn").write_text(cards.replace("|", "\n"), encoding="utf-8")
        result = CliRunner().invoke(app, ["m.dyn", *flags], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    monkeypatch.chdir(tmp_path)
    return run


def rows(result):
    return list(csv.reader(result.stdout.splitlines()))


def test_the_print_table(command):
    assert [line.split() for line in command(RERUNS).stdout.splitlines()] == [
        *(["GROWTH"], ["RUN", "Slow,", "at", "first"], ["TIME", "P"], ["0", "100"], ["2", "225"]),
        *([], ["RUN", "$fast$"], ["TIME", "P"], ["0", "100"], ["2", "400"]),
    ]


def test_csv_has_every_run_at_full_precision(command):
    assert rows(command(RERUNS, "--csv", "--set", "length=0", "--set", f"C1={1 / 3}", "--vars", "pr,C1")) == [
        ["RUN", "TIME", "PR", "C1"],
        ["Slow, at first", "0", repr(100 * (1 / 3)), repr(1 / 3)],
        ["$fast$", "0", repr(100 * (1 / 3)), repr(1 / 3)],
    ]


def test_every_step_needs_no_print_card(command):
    expected = [["RUN", "TIME", "P", "PR"], ["BASE", "0", "100", "50"], ["BASE", "1", "150", "75"]]
    assert rows(command(GROWTH + "/PRTPER=0", "--csv", "--every-step"))[:3] == expected
    assert "nothing is printed while PRTPER is 0" in command(GROWTH + "/PRTPER=0").stderr


def test_prtper_may_change_and_is_counted_from_the_time_scheduled(command):
    cards = "A PRTPER.K=STEP(1.7,2)-STEP(1.7,8)|SPEC DT=1/LENGTH=10"
    assert [row[1] for row in rows(command(cards, "--csv"))] == ["TIME", "2", "4", "5", "7"]


@pytest.mark.parametrize(
    ("period", "times"),
    [
        ("CLIP(TIME.K,100,TIME.K,12)", "0 12"),
        ("CLIP(2,100,TIME.K,7)", "0 7 8 10 12"),
        ("CLIP(100,5,TIME.K,7)", "0 5"),
        ("CLIP(5,1,TIME.K,2)", "0 1 2 7 12"),
    ],
)
def test_prtper_is_looked_at_in_every_step(period, times, command):
    found = rows(command(f"A PRTPER.K={period}|SPEC DT=1/LENGTH=12", "--csv"))
    assert [row[1] for row in found[1:]] == times.split()


def test_a_variable_or_a_constant_of_one_run_only(command):
    cards = GROWTH + "|RUN A|EDIT A|FOR I=1,2|A Y.K(I,1)=K*I|C K=1|RUN B"
    found = rows(command(cards, "--csv", "--vars", "Y(2,1),P", "--set", "K=4", "--set", "LENGTH=0"))
    assert found == [["RUN", "TIME", "P", "Y(2,1)"], ["A", "0", "100", ""], ["B", "0", "100", "8"]]


def test_a_runs_name_stays_text_in_a_spreadsheet(command):
    assert rows(command(GROWTH + "|RUN =1+1", "--csv"))[1][0] == "'=1+1"


def test_a_fault_in_one_run_loses_neither_the_others_nor_its_own_rows(command):
    cards = GROWTH + "|S Y.K=1/(P.K-400)|RUN A|C C1=1|RUN B|C C1=0|RUN C"
    result = command(cards, "--csv", status=1)
    assert "".join(row[0] for row in rows(result)[1:]) == "AAABBCCC"
    assert result.stderr == "error: m.dyn:6:8: division by zero in Y at TIME=2 (run 'B')\n"
    assert (
        "".join(row[0] for row in rows(command(cards.replace("C1=1", "C1=?"), "--csv", status=2))[1:])
        == "AAACCC"
    )
    assert command(cards, "--run", "c").stderr == ""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--run", "fats$"], r"there is no run 'fats\$'; did you mean '\$fast\$'"),
        (["--vars", "P,PRR"], "--vars: PRR is not defined; did you mean 'PR'"),
        (["--set", "C1"], "write NAME=VALUE"),
        (["--plot", "a.gif"], "--plot cannot write 'a.gif'"),
        (["--plot", "a.png"], r"pip install .*\[plot\]"),
    ],
)
def test_a_wrong_flag(command, monkeypatch, flags, message):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match=message):
        command(RERUNS, *flags)


@pytest.mark.slow
def test_plot_draws_each_runs_curves(command, tmp_path):
    pytest.importorskip("matplotlib")
    command(RERUNS, "--plot", "curves.svg")
    picture = (tmp_path / "curves.svg").read_text(encoding="utf-8")
    for text in (">Slow, at first<", ">$fast$<", ">P  0 to 500<", ">PR  50 to 112.5<", ">PR  100 to 400<"):
        assert text in picture


def test_the_real_command_reads_another_encoding_and_is_strict_when_told(tmp_path):
    (tmp_path / "m.dyn").write_bytes(f"NOTE 人口|{GROWTH}|C TOOLONG=1".replace("|", "\r\n").encode("gbk"))
    refusal = cotick("dynamo", "m.dyn", "--encoding", "gbk", "--strict", cwd=tmp_path, status=2).stderr
    assert refusal.startswith("error: m.dyn:7:3: a name is a letter")

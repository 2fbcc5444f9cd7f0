import pytest

from cotick.kernel.outside import OutsideEvent, OutsideMessage
from cotick.scenario import load_scenario, spreadsheet
from cotick_protocol.time import SECOND
from tests.scenario.helpers import build, model_at, refusal, run, write


@pytest.fixture
def inputs(scenario):
    return lambda *entries: scenario("model: zoo.py:Site\ninputs:\n" + "".join(f"  - {e}\n" for e in entries))


@pytest.fixture
def sheet(folder, inputs):
    def save(text, keys="to: yard.box.number"):
        (folder / "in.csv").write_bytes(text.encode())
        return inputs(f"{{csv: in.csv, {keys}}}")

    return save


def test_inputs_come_by_time_and_then_as_written(inputs):
    name = inputs(
        "{at: 2, to: yard/box.word, value: 007}",
        "{at: 2s, to: yard.box.place, value: {x: 1, y: 2}}",
        "{at: 1, to: yard.box.poke}",
        "{at: 3, receiver: yard.box, type: hi, sender: me, transit_time: 5ms, valid_time: 1min, id: 9}",
    )
    assert build(name).script == [
        (SECOND, OutsideEvent("yard/box", "poke", None)),
        (2 * SECOND, OutsideEvent("yard/box", "word", "007")),
        (2 * SECOND, OutsideEvent("yard/box", "place", (1.0, 2.0))),
        (3 * SECOND, OutsideMessage("yard/box", "hi", None, "me", 0.005, 60.0, 9)),
    ]


def test_messages_arrive_with_their_declared_content(inputs):
    name = inputs(
        "{at: 1, receiver: yard/box, type: zoo order, content: {item: 12}, transit_time: 2}",
        "{at: 4, receiver: yard/*, type: all, content: [1]}",
    )
    order, broadcast = model_at(run(name), "yard/box").heard
    assert (order[0], order[2].item, order[2].count) == (3, "12", 1)
    assert broadcast == (4, "all", (1,))


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("{at: 1, to: yard.box.numbr, value: 1}", "did you mean 'number'"),
        ("{at: 1, to: yard.bx.number, value: 1}", "did you mean 'box'"),
        ("{at: 1, to: yard, value: 1}", "write `member.port`"),
        ("{at: 1, to: yard.box.number, value: x}", "must be a number"),
        ("{at: 1, to: yard.box.number}", "needs `value`"),
        ("{at: 1, to: yard.box.number, vaule: 1}", "did you mean 'value'"),
        ("{at: 1, to: yard.box, type: hi}", "`receiver`"),
        ("{to: yard.box.number, value: 1}", "needs `at`"),
        ("{at: 1}", "needs `to`"),
        ("{at: 1, receiver: yard/bx, type: hi}", "did you mean 'box'"),
        ("{at: 1, receiver: yard/box}", "needs `type`"),
        ("{at: 1, receiver: yard/box, type: hi, id: 99999999999999999999}", "id"),
        ("{at: 1, receiver: yard/box, type: zoo order, content: {itme: a}}", "did you mean 'item'"),
        ("{csv: tank.csv}", "there is no file tank.csv"),
    ],
)
def test_a_wrong_input_is_refused(inputs, entry, reason):
    message = refusal(inputs(entry))
    assert message.startswith("s.yaml:3: ")
    assert reason in message


@pytest.mark.parametrize(
    "text",
    [
        "at,value\n0.5,2\n60,-1.25\n",
        "\ufeffTime,Value\r\n500 ms,2\r\n1min,-1.25",
        "at,value\r0.5,2\r60,-1.25\r",
        '"at", "value"\n"0.5", "2"\n 60 , -1.25 \n',
        "at,value,Remarks\n0.5,2,rain\n60,\N{MINUS SIGN}1.25,\n",
        "sep=;\nat;value\n0,5;2\n60;-1,25\n",
        'at,value\n"0,5",2\n60,"-1,25"\n',
        "value\tat\n2\t0.5\n-1.25E+00\t6.0E+01\n",
        "Inflow by time,,\n,,\n,at,value,\n,0.5,2,\n,,,\n# a remark\n,60,-1.25,\n\n",
    ],
)
def test_csv_as_spreadsheets_save_it(sheet, text):
    assert [(at, event.value) for at, event in build(sheet(text)).script] == [
        (SECOND // 2, 2),
        (60 * SECOND, -1.25),
    ]


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [("1,234", ",", 1.234), ("1,234", ".", 1234), ("1.234", ",", 1234), ("1.234", ".", 1.234)],
)
def test_an_ambiguous_number_needs_its_decimal_mark(sheet, cell, mark, value):
    text = f"at;value\n{cell};{cell}\n"
    assert refusal(sheet(text)).startswith(f"in.csv:2: {cell} depends on the decimal mark")
    ((at_ns, event),) = build(sheet(text, f"to: yard.box.number, decimal: '{mark}'")).script
    assert (at_ns, event.value) == (round(value * SECOND), value)


@pytest.mark.parametrize(
    ("cells", "contents"),
    [
        ("1E5 +4917012345 1.10 TRUE null NaN 1,234 0,5 AB12", None),
        ("007 1E5", None),
        ("12 0x1F", None),
        ("12 1E999", None),
        ("1E5 0 -0,5 null [1]", [100_000.0, 0, -0.5, None, (1,)]),
        ("TRUE false", [True, False]),
    ],
)
def test_a_column_with_no_declared_type_is_read_as_a_whole(sheet, cells, contents):
    text = "at;content\n" + "".join(f"1;{cell}\n" for cell in cells.split())
    script = build(sheet(text, "receiver: yard/box, type: plate")).script
    assert repr([message.content for _, message in script]) == repr(contents or cells.split())


@pytest.mark.parametrize("cell", ["(12.5)", "12.5-", "-1 234,5", "#DIV/0!"])
def test_a_formatted_number_does_not_turn_its_column_into_text(sheet, cell):
    keys = "receiver: yard/box, type: speed"
    message = refusal(sheet(f"at;content\n1;2\n2;{cell}\n", keys))
    assert message.startswith(f"in.csv:3: '{cell}' is in a column of numbers")
    assert build(sheet(f"at;content\n2;{cell}\n", keys)).script[0][1].content == cell


def test_text_in_a_column_changes_no_other_type_or_port(sheet):
    text = "at,receiver,type,content,to,value\n1,yard/box,plate,12\n1,yard/box,plate,B\n1,yard/box,speed,12\n"
    text += "1,,,,yard.box.number,007\n1,,,,yard.box.word,NaN\n"
    given = [given for _, given in build(sheet(text, "")).script]
    assert [message.content for message in given[:3]] == ["12", "B", 12]
    assert [event.value for event in given[3:]] == [7, "NaN"]
    numbers = sheet("at,content\n1,2\n2,NaN\n", "receiver: yard/box, type: speed")
    assert refusal(numbers).startswith("in.csv:3: NaN marks a missing value")


def test_one_sheet_holds_events_and_messages(folder, sheet):
    text = """at,to,value,receiver,type,content,transit time
1,yard.box.word,"007, [or not]",,,,
2,,,yard/box,zoo order,"{item: tea, count: 2}",3s
"""
    name = sheet(text, "")
    event, message = (given for _, given in build(name).script)
    assert event == OutsideEvent("yard/box", "word", "007, [or not]")
    assert repr(message.content) == "Order(item='tea', count=2)"
    assert message._replace(content=None) == OutsideMessage("yard/box", "zoo order", transit_time=3.0)
    assert folder / "in.csv" in load_scenario(name).files


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "in.csv:1: the file is empty"),
        ("1,2\n", "in.csv:1: a header must name the columns"),
        ("at,vaule\n", "in.csv:1: an input has no column 'vaule'; did you mean 'value'"),
        ("at,time,value\n", "in.csv:1: the column 'at' is repeated"),
        ("value\n1\n", "in.csv:1: there is no column `at`"),
        ("at,value\n1,2\n2,2,5\n", "in.csv:3: '5' is in column 3"),
        ("at,value\n\n1,\n", "in.csv:3: an event for 'number' needs `value`"),
        ("at,value\n00:01:30,2\n", "in.csv:2: at: '00:01:30' is not a duration"),
        ("at,value\n1,#N/A\n", "in.csv:2: number must be a number"),
        ("at,value\n1,NaN\n", "in.csv:2: NaN marks a missing value"),
        ("at\tvalue\n1\t1.234\n2\t0,5\n", "in.csv:2: 1.234 depends on the decimal mark"),
        ('at,value\n1,"2\n3,4\n', "in.csv:2: this is not valid CSV"),
    ],
)
def test_a_sheet_that_cannot_be_read_says_why(sheet, text, expected):
    assert refusal(sheet(text)).startswith(expected)


def test_a_sheet_cannot_bring_code(folder, sheet, inputs):
    write(folder, "mine.py", "from zoo import Driver")
    assert "not part of the scenario" in refusal(sheet("at,value\n1,mine.py:Driver", "to: yard.box.steer"))
    name = inputs("{at: 1, to: yard.box.steer, value: mine.py:Driver}")
    assert folder / "mine.py" in load_scenario(name).files
    assert build(name).script[0][1].value.kind == "zoo.Driver"


def test_the_sheets_have_one_limit_together(folder, inputs, monkeypatch):
    monkeypatch.setattr(spreadsheet, "MAX_CSV_BYTES", 100)
    write(folder, "in.csv", "at,value\n" + "1,2\n" * 15)
    entry = "{csv: in.csv, to: yard.box.number}"
    assert len(build(inputs(entry)).script) == 15
    assert refusal(inputs(entry, entry)).startswith("s.yaml:4: the CSV files exceed their limit")

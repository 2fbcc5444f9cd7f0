from datetime import datetime

import pytest

from cotick import InputError
from cotick.dates import Calendar, is_timestamp, order_shown_by, parse_moment, zone_named

BERLIN = zone_named("Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-06-01", "2024-06-01T00:00+02:00"),
        ("2024-06-01T14:30:05.25Z", "2024-06-01T14:30:05.25Z"),
        ("2024/6/1 4:30 -0500", "2024-06-01T09:30Z"),
        ("20240601T1430 UTC+1", "2024-06-01T13:30Z"),
        ("1.6.2024 14:30:05,5", "2024-06-01T14:30:05.5+02:00"),
        ("01.06.24, 24:00", "2024-06-02T00:00+02:00"),
        ("01-Jun-24 12:15 am", "2024-06-01T00:15+02:00"),
        ("June 1, 2024 2:30\N{NARROW NO-BREAK SPACE}PM", "2024-06-01T14:30+02:00"),
        ("6/13/2024 12 PM America/New_York", "2024-06-13T16:00Z"),
        ("5/5/2024", "2024-05-05T00:00+02:00"),
        ("2024-10-27 02:30 CEST", "2024-10-27T00:30Z"),
        ("2024-10-27 02:30 CET", "2024-10-27T01:30Z"),
        ("2024-10-27T02:30+01:00[Europe/Berlin]", "2024-10-27T01:30Z"),
    ],
)
def test_dates_as_people_write_them(text, expected):
    assert parse_moment(text, BERLIN).timestamp() == datetime.fromisoformat(expected).timestamp()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("01/02/2024 UTC", "may mean 1 February 2024 or 2 January 2024"),
        ("2023-02-29 UTC", "there is no date 2023-02-29"),
        ("2024-06-01 24:01 UTC", "no such time of day"),
        ("2024-06-01 13:00 PM UTC", "no such time of day"),
        ("2024-06-01", "needs its time zone"),
        ("2024-06-01 CET", "does not say whether the clocks change"),
        ("2024-06-01 Berlin", "did you mean 'Europe/Berlin'"),
        ("2024-06-01 localtime", "there is no time zone"),
        ("2024-03-31 02:30 Europe/Berlin", "the clocks go forward"),
        ("2024-10-27 02:30 Europe/Berlin", "occurs twice"),
    ],
)
def test_a_date_with_no_meaning_or_two_is_refused(text, reason):
    with pytest.raises(InputError, match=reason):
        parse_moment(text)


@pytest.mark.parametrize(
    "text", ["90", "1.5 min", "1e3", "20240601", "1.234.567", "1 234 567", "12:30", "1.5"]
)
def test_numbers_and_durations_are_no_dates(text):
    assert not is_timestamp(text)


def test_one_date_settles_the_order_of_all():
    assert order_shown_by(["01/02/2024", "13/02/2024"]) == "dmy"
    assert order_shown_by(["2/1/24", "2/13/24"]) == "mdy"
    with pytest.raises(InputError, match="`date_order: dmy` or `date_order: ymd`"):
        order_shown_by(["24/06/01", "24/06/30"])


def test_time_is_elapsed_time():
    calendar = Calendar.parse("2024-10-27 Europe/Berlin")
    assert calendar.time_of("2024-10-28") == 25 * 3600 * 10**9
    shown = [calendar.date_at(hours * 3600).isoformat()[11:] for hours in (2, 3)]
    assert shown == ["02:00:00+02:00", "02:00:00+01:00"]

"""Simulated time against a monotonic clock.

Invariant: every due time is computed from one anchor, never from the previous step, so errors do not add up.
The anchor moves only when the run is paused, slips or changes pace. The time of day is read once.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Final, NoReturn

from cotick.coordinator.real_time.figures import Delays, Trend
from cotick.errors import RunError
from cotick_protocol.time import LagPolicy, to_nanoseconds, to_seconds

log = logging.getLogger(__name__)

_WARN_EVERY_S: Final = 10.0
_MOST_ARREARS_S: Final = 5.0
_NOTABLE_S: Final = 1.0


@dataclass(frozen=True)
class Pacing:
    pace: float  # simulated seconds to a second
    on_lag: LagPolicy
    max_lag_s: float
    with_hardware: bool = False  # hardware does not wait, so the run must not stay behind


class PacedClock:
    def __init__(self, pacing: Pacing, clock: Callable[[], float]) -> None:
        self.pacing = pacing
        self.anchor: float | None = None  # the clock's reading at simulated time 0
        self.lateness_s = 0.0  # of the last step
        self._clock = clock
        self._first_anchor: float | None = None
        self._last_stamp_ns = 0
        self._step_ns: int | None = None
        self._lateness = Delays()
        self._trend = Trend()
        self._overruns = 0
        self._slipped_s = 0.0
        self._warned_at = -math.inf
        self._measured_at = 0.0
        self._measured_s = self._behind_s = 0.0  # wall time between all steps, and between overruns
        self._lag_s = 0.0  # of the last step, even if it was for input that came late
        self._stall: tuple[int, float] | None = None  # its time and length, until the run has caught up
        self._arrears_s = 0.0  # grows while the run stays behind, and shrinks while it keeps up

    def set_going(self, time_ns: int) -> None:
        """Makes this the simulated time that is due now."""
        self.anchor = self._clock() - to_seconds(time_ns) / self.pacing.pace
        self._measured_at = self._clock()
        if self._first_anchor is None:
            self._first_anchor = self.anchor

    def halt(self, next_ns: int | None) -> None:
        self._last_stamp_ns = self.stamp() if next_ns is None else min(self.stamp(), next_ns)
        self.anchor, self.lateness_s = None, 0.0

    def go_on(self, time_ns: int) -> None:
        self.set_going(max(time_ns, self._last_stamp_ns))

    def change_pace(self, pace: float) -> None:
        assert self.anchor is None
        self.pacing, self.lateness_s = replace(self.pacing, pace=pace), 0.0

    def due(self, time_ns: int) -> float:
        if self.anchor is None:  # paused
            return self._clock()
        return self.anchor + to_seconds(time_ns) / self.pacing.pace

    def stamp(self) -> int:
        """The simulated time of something that arrives now. Arrivals keep their order through a slip."""
        if self.anchor is not None:
            now_ns = to_nanoseconds((self._clock() - self.anchor) * self.pacing.pace)
            self._last_stamp_ns = max(self._last_stamp_ns, now_ns)
        return self._last_stamp_ns

    def time_at(self, moment: float) -> int:
        """The simulated time that was due at a past reading of the clock."""
        assert self.anchor is not None
        return min(self.stamp(), to_nanoseconds((moment - self.anchor) * self.pacing.pace))

    def begin_step(self, time_ns: int, known_at: float = -math.inf) -> bool:
        """Measures lateness if this is a new step, and returns whether it is.

        Later microsteps of the same instant count as the step's work, not as lateness. Input is not late
        before `known_at`, when it reached the run. `known_at` is infinite for an instant that only records
        frames.
        """
        is_new, self._step_ns = time_ns != self._step_ns, time_ns
        if is_step := is_new and known_at < math.inf:
            self._measure(time_ns, known_at)
        return is_step

    def _measure(self, time_ns: int, known_at: float) -> None:
        assert self.anchor is not None
        now, was_behind = self._clock(), self.behind
        self._note_stall(time_ns, now - self.due(time_ns))
        self.lateness_s = now - max(self.due(time_ns), known_at)
        self._count_arrears(now, was_behind and self.behind)
        self._lateness.add(self.lateness_s)
        self._trend.add(now, self.lateness_s)
        if not self.behind:
            return
        self._overruns += 1
        news = f"the run is {1000 * self.lateness_s:.0f} ms behind the clock at {to_seconds(time_ns):.12g} s"
        if self.pacing.on_lag == "abort":
            raise RunError(f"{news}, more than the {1000 * self.pacing.max_lag_s:g} ms that --max-lag allows")
        if self._arrears_s > _MOST_ARREARS_S:
            self._fail_for_lag()
        if self.pacing.on_lag == "slip":
            self.anchor += self.lateness_s
            self._slipped_s += self.lateness_s
        if now - self._warned_at >= _WARN_EVERY_S:
            self._warned_at = now
            log.warning("%s (--on-lag %s)", news, self.pacing.on_lag)

    def _note_stall(self, time_ns: int, lag_s: float) -> None:
        if lag_s - self._lag_s > _NOTABLE_S:
            self._stall = time_ns, lag_s - self._lag_s
        elif lag_s <= self.pacing.max_lag_s:
            self._stall = None
        self._lag_s = lag_s

    def _count_arrears(self, now: float, stays_behind: bool) -> None:
        """Counts only the time between consecutive overruns, so a single stall does not fail the run."""
        span_s, self._measured_at = now - self._measured_at, now
        self._measured_s += span_s
        if stays_behind and self.pacing.with_hardware and self.pacing.on_lag != "slip":
            self._behind_s += span_s
            self._arrears_s += span_s
        else:
            self._arrears_s = max(0.0, self._arrears_s - span_s)

    def judge(self) -> None:
        """Fails a run that lagged for most of its time, but was too short to fail earlier."""
        if self._behind_s > max(_NOTABLE_S, self._measured_s / 2):
            self._fail_for_lag()

    def _fail_for_lag(self) -> NoReturn:
        remedy = "lighten the model, or accept that"
        if self._stall:
            time_s, lost_s = to_seconds(self._stall[0]), self._stall[1]
            remedy = (
                f"a stall before {time_s:.12g} s, such as a host's restart, took {lost_s:.1f} s; accept that"
            )
        raise RunError(
            f"the run has been more than {1000 * self.pacing.max_lag_s:g} ms behind the clock for "
            f"{self._behind_s:.1f} s, and its devices do not wait; {remedy} with "
            "a larger --max-lag or with --on-lag slip"
        )

    @property
    def behind(self) -> bool:
        return self.lateness_s > self.pacing.max_lag_s

    def figures(self, utc_offset: float) -> dict[str, Any]:
        return {
            "pace": self.pacing.pace,
            "on_lag": self.pacing.on_lag,
            "epoch_utc": None if self._first_anchor is None else self._first_anchor + utc_offset,
            "steps": self._lateness.count,
            "lateness_ms": self._lateness.in_milliseconds(),
            "trend_ms_per_min": round(self._trend.slope * 60_000, 4),
            "overruns": self._overruns,
            "slipped_s": round(self._slipped_s, 6),
        }

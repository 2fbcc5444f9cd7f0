"""Signal rules, which say when a green ends, and the controllers that make and improve them."""

from dataclasses import dataclass, replace

from cotick import Rule, Variant
from cotick.library.traffic.detectors import Detection
from cotick.library.traffic.road import OTHER, Lights, Street


@dataclass(frozen=True)
class Green:
    """The view of a signal rule, each second of a green. The rule returns True to end the green, or None."""

    street: Street  # the one that has the green
    lasted_s: float
    detection: Detection  # the detectors' latest counts

    @classmethod
    def of(cls, lights: Lights, detections: tuple[Detection, ...], now: float) -> "Green | None":
        """The view of these lights, or None unless they are green and there is a new detection."""
        is_news = lights.colour == "green" and detections
        return cls(lights.turn, now - lights.since_s, detections[-1]) if is_news else None

    @property
    def idle(self) -> bool:
        """Whether no car is near or queued on the street that has the green."""
        return not (self.detection.near[self.street] or self.detection.queued[self.street])

    @property
    def kept_waiting(self) -> int:
        """The number of cars near the stop line on the other street."""
        return self.detection.near[OTHER[self.street]]


@dataclass(frozen=True)
class EndAfter(Rule):
    """A signal rule: end this street's green after `green_s`."""

    street: Street
    green_s: float

    def __call__(self, green: Green) -> bool | None:
        return (green.street == self.street and green.lasted_s >= self.green_s) or None


@dataclass(frozen=True)
class EndWhenIdle(Rule):
    """A signal rule: after `least_green_s`, end this street's green if it is idle and other cars wait."""

    street: Street
    least_green_s: float

    def __call__(self, green: Green) -> bool | None:
        wasted = green.idle and green.kept_waiting > 0
        return (green.street == self.street and green.lasted_s >= self.least_green_s and wasted) or None


@dataclass(frozen=True)
class Controller(Variant):
    """The policy of the traffic control centre. Subclass it to use any `Rule` that takes a `Green`."""

    main_green_s: float = 30.0  # the first plan's green time for the main street
    cross_green_s: float = 15.0

    def first_rules(self) -> tuple[Rule, ...]:
        """The signal rules at the start. By default, a fixed plan."""
        return EndAfter("main", self.main_green_s), EndAfter("cross", self.cross_green_s)

    def improve(self, rules: tuple[Rule, ...], ended: Green) -> tuple[Rule, ...]:
        """Returns the rules to use from now on. `ended` is the last view of the green that has just ended."""
        return rules


@dataclass(frozen=True)
class FixedPlan(Controller):
    """A controller that never changes its first rules."""


@dataclass(frozen=True)
class External(Controller):
    """No rules: a green lasts until the roadside's `serve` port asks for the other street."""

    def first_rules(self) -> tuple[Rule, ...]:
        return ()


@dataclass(frozen=True)
class Learning(Controller):
    """A controller that starts from the fixed plan, and learns from each green that reached its time limit.

    If the green was idle by then, the street gets a shorter limit, and a rule that ends an idle green. If
    more cars were cut off than were waiting on the other street, the street gets a longer limit.
    """

    step_s: float = 4.0  # by how much a limit changes at a time
    least_green_s: float = 5.0
    most_green_s: float = 60.0

    def improve(self, rules: tuple[Rule, ...], ended: Green) -> tuple[Rule, ...]:
        improved = tuple(self._retimed(rule, ended) for rule in rules)
        when_idle = EndWhenIdle(ended.street, self.least_green_s)
        return (*improved, when_idle) if ended.idle and when_idle not in rules else improved

    def _retimed(self, rule: Rule, ended: Green) -> Rule:
        if not (isinstance(rule, EndAfter) and rule(ended)):
            return rule
        if ended.idle:
            return replace(rule, green_s=max(self.least_green_s, rule.green_s - self.step_s))
        if ended.detection.near[ended.street] > ended.kept_waiting:
            return replace(rule, green_s=min(self.most_green_s, rule.green_s + self.step_s))
        return rule

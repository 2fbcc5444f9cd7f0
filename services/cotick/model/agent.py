"""Rules, and the cycle that agents, entities and networks share: perceive, generate, choose, act."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from cotick.errors import ModelError
from cotick.model.atomic import Atomic
from cotick.model.base import Model
from cotick.model.ports import NO_INPUTS, Inputs, Outputs
from cotick.values import Variant


@dataclass(frozen=True)
class Rule(Variant):
    """Maps a view to an action, or to None where it does not apply. Subclasses are frozen dataclasses."""

    def __call__(self, view: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, view)")


class Deliberating(Model, hooks="perceive generate choose act"):
    rules: tuple[Rule, ...] = ()
    period: float | None = None  # seconds between cycles that no input causes
    feedback: Any = None  # what `act` leaves for the next `generate`

    def _prepare(self) -> None:
        super()._prepare()
        self.rules = tuple(self.rules)
        if self.period is not None and not self.period >= 1e-9:
            raise ModelError(f"{type(self).__name__}'s period must be positive or None, not {self.period}")

    def perceive(self, inputs: Inputs) -> Any:
        """The view that the rules are shown. It may update fields."""
        return inputs

    def generate(self, view: Any, feedback: Any) -> Iterable[Rule] | None:
        """cg: the new rule base, or None to keep it. `feedback` is given once."""
        return None

    def choose(self, view: Any) -> Any:
        """The action of the first rule that applies: own rules first, then the entity's."""
        for rule in (*self.rules, *self._context.shared_rules()):
            if (action := rule(view)) is not None:
                return action
        return None

    def act(self, action: Any, view: Any) -> Outputs | None:
        """ag: carries out the chosen action. What it yields leaves at the next microstep."""
        return None

    @property
    def shared_rules(self) -> tuple[Rule, ...]:
        """The rule base of the entity that this model is a part of, as of the tag's start."""
        return self._context.shared_rules()

    def _cycle(self, inputs: Inputs) -> None:
        view = self.perceive(inputs)
        feedback, self.feedback = self.feedback, None
        if (rules := self.generate(view, feedback)) is not None:
            self.rules = tuple(rules)
        # An entity may keep rules only for its agents, whose views are not its own.
        acts = type(self).act is not Deliberating.act or type(self).choose is not Deliberating.choose
        if acts and (action := self.choose(view)) is not None:
            self._context.emit(self.act(action, view) or ())


class Agent(Atomic, Deliberating):
    """An Atomic whose every transition is one cycle: on input, and each `period` from its start."""

    def internal(self) -> None:
        self.confluent(NO_INPUTS)

    def external(self, elapsed: float, inputs: Inputs) -> None:
        self._cycle(inputs)

    def confluent(self, inputs: Inputs) -> None:
        if self.period is not None:
            self._context.hold(self.period)  # first, so that `act` can set another deadline
        self._cycle(inputs)


def run_cycle(model: Deliberating, inputs: Inputs) -> None:
    """An entity's cycle, which the kernel runs once the resolutions have made their transitions."""
    model._cycle(inputs)

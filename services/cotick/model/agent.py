"""Rules, and the cycle that agents, entities and networks share: perceive, generate, choose, act."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Final

from cotick.errors import ModelError
from cotick.model.atomic import Atomic
from cotick.model.base import Model
from cotick.model.ports import NO_INPUTS, Inputs, Outputs
from cotick.values import Variant

CYCLE: Final = "_cycle"  # the method that `run_cycle` calls, as an interceptor sees it


@dataclass(frozen=True)
class Rule(Variant):
    """One rule of an agent. Subclass it as a frozen dataclass, and define `__call__`."""

    def __call__(self, view: Any) -> Any:
        """Returns the action for this view, or None if the rule does not apply."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, view)")


class Deliberating(Model, hooks="perceive generate choose act"):
    """The rules and the decision cycle that `Agent`, `Entity` and `Network` share."""

    rules: tuple[Rule, ...] = ()  # the rule base, in order of priority
    period: float | None = None  # seconds between cycles; with None, only input starts a cycle
    feedback: Any = None  # set by `act`, and passed once to the next `generate`

    def _prepare(self) -> None:
        super()._prepare()
        self.rules = tuple(self.rules)
        if self.period is not None and not self.period >= 1e-9:
            raise ModelError(f"{type(self).__name__}'s period must be positive or None, not {self.period}")

    def perceive(self, inputs: Inputs) -> Any:
        """Turns the input into the view that the rules get. It may update fields."""
        return inputs

    def generate(self, view: Any, feedback: Any) -> Iterable[Rule] | None:
        """Returns a new rule base, or None to keep the present one (cg)."""
        return None

    def choose(self, view: Any) -> Any:
        """Returns the action of the first rule that applies. Own rules come before the entity's."""
        for rule in (*self.rules, *self._context.shared_rules()):
            if (action := rule(view)) is not None:
                return action
        return None

    def act(self, action: Any, view: Any) -> Outputs | None:
        """Carries out the chosen action (ag). What it yields is sent at the next microstep.

        It is not called if no rule applies.
        """
        return None

    @property
    def shared_rules(self) -> tuple[Rule, ...]:
        """The rules of the entity that contains this model, as they were when the tag began."""
        return self._context.shared_rules()

    def _cycle(self, inputs: Inputs) -> None:
        view = self.perceive(inputs)
        feedback, self.feedback = self.feedback, None
        if (rules := self.generate(view, feedback)) is not None:
            self.rules = tuple(rules)
        # An entity may hold rules only for its agents. Those rules must not be run on the entity's view.
        acts = type(self).act is not Deliberating.act or type(self).choose is not Deliberating.choose
        if acts and (action := self.choose(view)) is not None:
            self._context.emit(self.act(action, view) or ())


class Agent(Atomic, Deliberating):
    """A basic model that decides by rules. Each transition is one cycle.

    A cycle calls `perceive`, `generate`, `choose` and `act`. It runs on input, and every `period` seconds
    from the agent's start.
    """

    def internal(self) -> None:
        """Runs a cycle without input, and sets the next deadline if there is a `period`."""
        self.confluent(NO_INPUTS)

    def external(self, elapsed: float, inputs: Inputs) -> None:
        """Runs a cycle with the input. The deadline stays as it is."""
        self._cycle(inputs)

    def confluent(self, inputs: Inputs) -> None:
        """Runs one cycle with the input, and sets the next deadline if there is a `period`."""
        if self.period is not None:
            self._context.hold(self.period)  # first, so that `act` can set another deadline
        self._cycle(inputs)


def run_cycle(model: Deliberating, inputs: Inputs) -> None:
    """An entity's cycle, which the kernel runs once the resolutions have made their transitions."""
    model._cycle(inputs)

"""A test bench for one model: feed it input, advance time, and read its output."""

import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Generic, Self, TypeVar

from cotick.audit.auditor import audited
from cotick.drive.driver import Driver
from cotick.drive.runs import BareRun
from cotick.drive.simulation import Timed
from cotick.errors import ModelError, suggestion
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideMessage, find
from cotick.kernel.partition import Partition
from cotick.launch.runners import InlineRunner
from cotick.model.atomic import Atomic
from cotick.model.base import Model, ports_of
from cotick.model.entity import Entity
from cotick.model.network import Network
from cotick.model.ports import Input, Inputs, Output, Port
from cotick.model.switching import resolutions_in
from cotick.scenario import project_of
from cotick.simulation.simulation import Simulation, Wait, run_alone
from cotick.values import copied
from cotick.values.files import current_project
from cotick_protocol.frames import Settings
from cotick_protocol.messages import Message, Switch

__all__ = ["Bench", "Timed"]

M = TypeVar("M", bound=Model)

_LISTENER = "bench"


class _Listener(Atomic):
    """Records the model's outputs. It gets an input `from_NAME` for each of them."""

    heard: list[tuple[str, Timed]] = []

    def external(self, elapsed: float, inputs: Inputs) -> None:
        self.heard += [(port, Timed(self.now, one)) for port in inputs for one in inputs[getattr(self, port)]]


class _Surroundings(Network):
    tested: str
    sent: list[Message] = []

    def carry(self, message: Message) -> list[Message]:
        """In one process this is called once for each message, so it can record them."""
        if not f"{message.receiver}/".startswith(f"{self.tested}/"):
            self.sent.append(message)
            return []
        return [message]


class Bench(Driver, Generic[M]):
    """Runs one model in a test, as a `Simulation` with no run folder. A new bench is at time 0.

    Each call returns when all its immediate effects have happened. An exception in the model raises
    `RunError`. Use the bench in a `with` block if the model's `stop` must run.
    """

    def __init__(self, model: M, *, seed: int = 0, name: str = "model") -> None:
        if not isinstance(model, Model):
            raise ModelError(f"a bench takes an instance of a model, not {model!r:.80}")
        self._outputs = {key: port for key, port in ports_of(model).items() if isinstance(port, Output)}
        inputs = {f"from_{key}": Input[port.value_type.annotation]() for key, port in self._outputs.items()}  # type: ignore[name-defined]
        listener = types.new_class("Listener", (_Listener,), exec_body=lambda body: body.update(inputs))()
        self._top = top = _Surroundings(tested=name)
        top.add(name, model)
        top.add(_LISTENER, listener)
        for key in self._outputs:
            top.connect(getattr(model, key), getattr(listener, f"from_{key}"))
        self._project = current_project() or project_of(model)
        with self._project.entered():
            partition = audited(Partition(top, Settings(seed=seed, record=False)))
        self._node, self._listener = find(partition.root, name), find(partition.root, _LISTENER).model
        self._simulation = Simulation(partition, project=self._project)
        run_alone(self._simulation.start())
        self._run = BareRun(InlineRunner(self._simulation, _waits(self._simulation), self._project))
        self.advance(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._simulation.close()

    # Acting

    def _advance_to(self, time_ns: int) -> None:
        """The test can read the model, so the model's own clock must advance too."""
        super()._advance_to(time_ns)
        self._simulation.time_manager.pass_time((time_ns, 0))

    def feed(
        self, port: str | Port[Any] | Mapping[str, Any] | None = None, value: Any = None, /, **values: Any
    ) -> None:
        """Gives input now: `feed("inflow", 2.0)`, or to several ports at one tag, `feed(a=1, b=2)`."""
        if port is not None:
            values = {**(port if isinstance(port, Mapping) else {_name_of(port): value}), **values}
        self._submit(*(OutsideEvent(self._node.path, name, one) for name, one in values.items()))

    def send(self, type: str, content: Any = None, *, sender: str = "outside", part: str = "") -> None:
        """Delivers a message now, to the model or to one of its parts."""
        receiver = f"{self._node.path}/{part}".rstrip("/")
        self._submit(OutsideMessage(receiver, type, content, sender))

    def switch(self, mode: str | Iterable[str]) -> None:
        """Sends a `Switch`, which an entity's own `select` may refuse."""
        self._submit(OutsideEvent(self._node.path, None, Switch(resolutions_in(mode))))

    def _submit(self, *given: OutsideInput) -> None:
        with self._project.entered():
            for checked in [self._simulation.partition.check(one) for one in given]:
                self._simulation.admit(checked)
        self.advance(0)

    # Looking

    @property
    def state(self) -> dict[str, dict[str, Any]]:
        """The model's fields now, by its name, as a run's summary would have them."""
        return self._run.look([(self._node.name,)])[0]

    @property
    def model(self) -> M:
        """The running model. Use this, and not the instance that was passed to the bench."""
        return self._node.model  # type: ignore[no-any-return]

    @property
    def public(self) -> Any:
        """An entity's public state, as of now."""
        if not isinstance(self.model, Entity):
            raise ModelError(f"a {type(self.model).__name__} is not an entity, so it has no public state")
        with self._project.entered():
            return copied(self._node.sample().public)

    @property
    def messages(self) -> list[Message]:
        """The messages that the model has sent to others, in order. The bench does not answer them."""
        return list(self._top.sent)

    def timeline(self, port: str | Port[Any]) -> list[Timed]:
        """The values that have left on an output, with their times."""
        if (name := _name_of(port)) not in self._outputs:
            kind = type(self.model).__name__
            raise ModelError(f"{kind} has no output {name!r}; {suggestion(name, self._outputs)}")
        assert isinstance(self._listener, _Listener)
        return [timed for heard_on, timed in self._listener.heard if heard_on == f"from_{name}"]

    def outputs(self, port: str | Port[Any]) -> list[Any]:
        """The values that have left on an output, without their times."""
        return [timed.value for timed in self.timeline(port)]


def _waits(simulation: Simulation) -> Iterator[Wait]:
    for wait in simulation.advance(None):
        assert isinstance(wait, Wait), "a bench has no hosts"
        yield wait


def _name_of(port: str | Port[Any]) -> str:
    return port if isinstance(port, str) else port.name

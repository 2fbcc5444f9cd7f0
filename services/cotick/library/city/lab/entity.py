"""The entity that hears the devices, transmits for the simulated stations, and runs their applications.

Stations live here and not in the districts, so a border or a switch takes nothing from them. The
districts' observations come shortly before a step's end. Then the orders and the messages leave together.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Final

from cotick import Atomic, Entity, Input, Inputs, ModelError, Output, Outputs, Resolution, resolution
from cotick.library.applications import Avoid, ChangeLane, Drive, Favour, RoadsideView, Speed, VehicleView
from cotick.library.city.engine import Ghost
from cotick.library.city.lab import scene
from cotick.library.city.lab.channel import RadioChannel
from cotick.library.city.lab.connected import ConnectedVehicles
from cotick.library.city.lab.equipment import Equipment
from cotick.library.city.lab.exchange import Detection, Observation, Orders, Wanted
from cotick.library.city.lab.real_users import RealUsers
from cotick.library.city.lab.roadside import RoadsideUnit
from cotick.library.city.lab.settings import Lab
from cotick.library.city.lab.site import site_of
from cotick.library.city.lab.state import LabState, Transmitter
from cotick.library.city.lab.stations import Station, VehicleStation, address_of
from cotick.library.city.plan import Share
from cotick.library.city.trips import Trip
from cotick.library.v2x import Broadcast, Participants, SignalStates, VehicleState
from cotick.scene import Drawable, Point, Shape

_MOST_IGNORED: Final = 1000


class Stations(Atomic, Resolution[LabState]):
    replay_only = True  # as the districts in SUMO are

    heard = Input[Broadcast]()
    observed = Input[Observation]()
    trips = Input[Trip]()
    broadcast = Output[tuple[Broadcast, ...]]()
    detected = Output[Detection]()
    bench = Output[VehicleState]()
    orders = Output[Orders]()
    wanted = Output[Wanted]()

    share: Final[Share]
    lab: Final[Lab]
    heard_senders: dict[str, str | None] = {}

    def start(self) -> None:
        lab, plan = self.lab, self.share.part().plan
        self._site, equipment = site_of(plan.files, lab), Equipment(lab, plan.seed)
        self._site.lanes.distance_m((0.0, 0.0))  # builds the index now, and not while the clock runs
        self._real, self._channel = RealUsers(lab, plan, self._site), RadioChannel(lab.radio, f"{self.path}/")
        self._units = {
            number: RoadsideUnit(one, plan.programs[one.signal], lab, equipment.of_junction(one.signal))
            for number, one in self._site.intersections.items()
        }
        self._units_by_name = {unit.name: unit for unit in self._units.values()}
        self._vehicles = ConnectedVehicles(lab, self._site.projection, equipment)
        self._others: dict[str, str | None] = {}  # senders that neither the tracker nor a unit knows
        self._leaders: tuple[Ghost, ...] = ()
        self._observations: list[Observation] = []
        self._outbox: list[Any] = []
        self._broadcasts: list[Broadcast] = []
        self._step, self._wanted, self._shown = -1, Wanted((), ()), LabState()
        self._heard = self._sent = self._delivered = self._frames = 0
        self.hold(0)

    def publish(self, public: LabState) -> LabState:
        return getattr(self, "_shown", public)

    def output(self) -> Outputs:
        yield from self._outbox

    def internal(self) -> None:
        self._outbox = []
        self._go_on()

    def external(self, elapsed: float, inputs: Inputs) -> None:
        self._take(inputs)
        self._go_on()

    def confluent(self, inputs: Inputs) -> None:
        self._outbox = []
        self.external(0.0, inputs)

    def stop(self) -> None:
        if hasattr(self, "_real"):
            self._note_senders()

    def _go_on(self) -> None:
        if self._until_next_step_s() < 0.5e-9:
            self._step += 1
            self._begin_step()
            if observations := self._observations:
                self._observations = []
                self._end_step(observations)
        self.hold(0 if self._outbox else self._until_next_step_s())

    def _until_next_step_s(self) -> float:
        return (self._step + 1) / self.lab.steps_a_second - self.now

    def _take(self, inputs: Inputs) -> None:
        for message in inputs.messages:
            name = message.receiver.rpartition("/")[2]
            if station := self._vehicles.equipped.get(name) or self._units_by_name.get(name):
                station.take(message)
                self._delivered += 1
        for trip in inputs[self.trips]:
            self._vehicles.equipped.pop(address_of(trip.id), None)
        for value in inputs[self.heard]:
            self._hear(value)
        self._observations += inputs[self.observed]

    # Real stations

    def _hear(self, value: Broadcast) -> None:
        """Applications hear it through the radio, as they hear a simulated station."""
        self._heard += 1
        if (
            isinstance(value, VehicleState)
            and self.lab.bench
            and value.station_id == self.lab.bench.station_id
        ):
            self._others[f"station {value.station_id}"] = None
            return  # it says what it was told, and its vehicle is in the traffic already
        if isinstance(value, VehicleState | Participants):
            self._real.hear(value, self.now)
        elif isinstance(value, SignalStates) and (unit := self._units.get(value.intersection_id)):
            unit.hear(value, self.now)
        elif isinstance(value, SignalStates) and len(self._others) < _MOST_IGNORED:
            listed = ", ".join(map(str, self._units)) or "none"
            self._others[f"intersection {value.intersection_id}"] = f"is not among the lab's: {listed}"
        if self.lab.applications and (point := self._whereabouts(value)):
            name = self._real.tracker.names.get(value.station_id or 0, f"station:{value.station_id}")
            self._transmit(address_of(name), point, value)

    def _whereabouts(self, value: Broadcast) -> Point | None:
        tracker = self._real.tracker
        track = tracker.tracks.get(tracker.names.get(value.station_id or 0, ""))
        source: Any = track.state if track else value
        if getattr(source, "latitude", None) is not None and source.longitude is not None:
            point = self._site.projection.point(source.latitude, source.longitude)
            return point if math.isfinite(sum(point)) else None
        unit = self._units.get(getattr(value, "intersection_id", -1))
        return unit.point if unit else None

    def _note_senders(self) -> None:
        senders = self._real.tracker.senders() | self._others
        for unit in self._units.values():
            senders |= unit.controller.senders()
        self.heard_senders = senders

    # A step

    def _begin_step(self) -> None:
        lab, real, now = self.lab, self._real, self.now
        real.predict(now)
        # A district that is switched just after a whole second has nearly a second in which to load.
        if self._step % lab.steps_a_second == 1 % lab.steps_a_second:
            real.note_positions(now)
            if bench := self._vehicles.bench:
                real.need(bench.point, bench.state.speed_mps or 0.0, now)
            self._note_senders()
        if (wanted := real.wanted(now)) != self._wanted:
            self._outbox.append(self.wanted(wanted))
            self._wanted = wanted
        if any(orders := self._orders()):
            self._outbox.append(self.orders(orders))
        self._leaders = ()
        if self._step % lab.steps_a_second == 0:
            self._vehicles.forget(self._step)
            self._show(on_road=0, transmitters=())

    def _orders(self) -> Orders:
        now, commands = self.now, defaultdict(list)
        equipped = [(number, station) for number, station in self._vehicles.recent.items() if station.running]
        for number, station in (*equipped, *self._units.items()):
            for command in station.standing(now):
                commands[type(command)].append((number, command))
        controllers = [(unit.intersection.groups, unit.controller) for unit in self._units.values()]
        for number, command in commands[Favour]:
            if command.group_id not in self._units[number].controller.group_ids:
                raise ModelError(f"intersection {number} has no signal group {command.group_id} to favour")
        return Orders(
            self._real.present,
            tuple(
                (one.intersection_id, groups.letters(one.states))
                for groups, one in controllers
                if one.is_in_control(now)
            ),
            tuple((number, one.group_id) for number, one in commands[Favour]),
            tuple((number, one.speed_mps) for number, one in commands[Speed] if one.speed_mps is not None),
            tuple((number, one.index) for number, one in commands[ChangeLane]),
            tuple((number, one.edge) for number, one in commands[Avoid]),
            tuple(number for number, station in equipped if station.is_due(self._step + 1)),
            self._leaders,
            self._vehicles.bench.point if self._vehicles.bench else None,
        )

    def _end_step(self, observations: Sequence[Observation]) -> None:
        """Of the step before the one that has just begun."""
        now, step, within_second = self.now, self._step, self._step % self.lab.steps_a_second
        drives: dict[int, Drive] = {}
        on_road: set[str] = set()
        for observation in observations:
            drives.update(observation.drives)
            on_road.update(observation.on_road)
            self._outbox += map(self.detected, observation.detections)
            for number, groups in observation.signals:
                if not self._units[number].controller.is_in_control(now):
                    self._units[number].groups = groups
        self._leaders = tuple(leader for observation in observations for leader in observation.leaders)
        for name in on_road:
            self._real.note_on_road(name)
        observed = list(self._vehicles.moved(observations, step, self._centres()))
        if (bench := self._vehicles.bench) and bench.observed_step == step:
            self._outbox.append(self.bench(bench.state))
        equipped = [station for station, _ in observed if station.running]
        self._channel.begin_step(step, (*self._units.values(), *equipped), begins_second=not within_second)
        for rank, unit in enumerate(self._units.values(), 1):  # their MAPs take turns
            for value in unit.broadcasts(now, with_map=within_second == rank % self.lab.steps_a_second):
                self._say(unit, value, is_heard=True)
            self._run_unit(unit)
        for station, is_heard in observed:
            if cam := station.sender.say(station.state, now):
                self._say(station, cam, is_heard=is_heard)
            if drive := drives.get(station.vehicle.number):
                self._run_vehicle(station, drive, is_heard=is_heard)
            elif station.running:
                station.skip_cycle(step)
        if self._broadcasts:
            self._outbox.append(self.broadcast(tuple(self._broadcasts)))
            self._sent, self._broadcasts = self._sent + len(self._broadcasts), []
        if not within_second:
            shown = (one for one, is_heard in observed if is_heard or one.running)
            self._show(
                len(on_road), tuple(Transmitter(one.name, one.point, bool(one.running)) for one in shown)
            )

    def _centres(self) -> list[Point]:
        """Where the real radios are."""
        bench = [self._vehicles.bench.point] if self._vehicles.bench else []
        return (
            [unit.point for unit in self._units.values()] + [one.point for one in self._real.present] + bench
        )

    def _show(self, on_road: int, transmitters: tuple[Transmitter, ...]) -> None:
        signals = tuple(unit.lights(self.now) for unit in self._units.values())
        counts = self._heard, self._sent, self._delivered
        self._shown = LabState(self._real.present, on_road, signals, transmitters, *counts)

    # Applications

    def _run_unit(self, unit: RoadsideUnit) -> None:
        known = unit.intersection.map, unit.groups, unit.controller.is_in_control(self.now)
        self._run(unit, RoadsideView, known, is_heard=True)

    def _run_vehicle(self, station: VehicleStation, drive: Drive, *, is_heard: bool) -> None:
        self._run(station, VehicleView, (station.vehicle.id, station.state, drive), is_heard=is_heard)

    def _run(self, station: Station, kind: type, known: tuple[Any, ...], *, is_heard: bool) -> None:
        def view(*own: Any) -> Any:
            return kind(*own, self.random, self._site.edge_at, *known)

        for send in station.cycle(self._step, self.now, view):
            self._say(station, send.content, send.to, is_heard=is_heard)

    def _say(self, station: Station, content: Any, to: str | None = None, *, is_heard: bool) -> None:
        if is_heard and isinstance(content, Broadcast):
            self._broadcasts.append(content)
        if self.lab.applications:
            self._transmit(station.name, station.point, content, to)

    def _transmit(self, name: str, point: Point, content: Any, to: str | None = None) -> None:
        if self._channel.count_frame(point, type(content)):
            self._frames += 1
            message = self.send("*", type(content).__name__, content, id=self._frames)
            self._outbox += self._channel.carry(
                message._replace(sender=f"{self.path}/{name}"), point, to, self.random
            )


class V2x(Entity[LabState], Drawable):
    """The lab: real road users, the junctions' roadside units, and every vehicle's radio."""

    listens = False

    heard = Input[Broadcast]()
    observed = Input[Observation]()
    trips = Input[Trip]()
    broadcast = Output[tuple[Broadcast, ...]]()
    detected = Output[Detection]()
    bench = Output[VehicleState]()
    orders = Output[Orders]()
    wanted = Output[Wanted]()

    share: Final[Share]
    lab: Final[Lab]

    @resolution
    def stations(self) -> Stations:
        return Stations(share=self.share, lab=self.lab)

    def scenery(self) -> Iterable[Shape]:
        files = self.share.part().plan.files
        return scene.signal_heads(site_of(files, self.lab), files.roads, self.lab.radius_m)

    def scene(self) -> Iterable[Shape]:
        return scene.moving(site_of(self.share.part().plan.files, self.lab), self.public, self.lab.radius_m)

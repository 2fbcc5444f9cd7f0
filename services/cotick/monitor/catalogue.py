"""Every metric that cotick exports. The names here lack their common prefix."""

from collections.abc import Callable
from operator import add
from typing import Final, Literal, NamedTuple

PREFIX: Final = "cotick_"
MODEL_PREFIX: Final = "model_"


class Family(NamedTuple):
    kind: Literal["counter", "gauge"]
    help: str
    # Combines two values with the same labels, and those past the limit of series. None drops them.
    fold: Callable[[float, float], float] | None = None
    may_reset: bool = False  # the counter may really restart from zero


def counter(help: str) -> Family:
    return Family("counter", help, add)


def gauge(help: str, fold: Callable[[float, float], float] | None = None) -> Family:
    return Family("gauge", help, fold)


CATALOGUE: Final = {
    # Every service
    "build_info": gauge("Always 1; the labels give the service's role and cotick's version."),
    "broker_connected": gauge("1 while this process is logged in to the broker."),
    "process_cpu_seconds_total": counter("Processor time used.")._replace(may_reset=True),
    "process_resident_memory_bytes": gauge("Resident memory.", add),
    "series_over_limit": gauge("Series of this scrape that were folded into (others), or left out."),
    # Time
    "run_state": gauge("1 for the state that the run is in, 0 for the others."),
    "simulated_time_seconds": gauge("The simulated time."),
    "end_time_seconds": gauge("The simulated time at which the run ends."),
    "speed_ratio": gauge("Simulated seconds per second of wall time, over the last few seconds."),
    "waiting_seconds": gauge("How long a party has held time back, and why.", max),
    "pace_ratio": gauge("The speed that a paced run is held to."),
    "lateness_seconds": gauge("How long after its due moment the last step began."),
    "max_lag_seconds": gauge("The lateness past which a step is an overrun."),
    "overruns_total": counter("Steps that began later than the limit."),
    # Models
    "transitions_total": counter("Transitions of atomic models."),
    "events_total": counter("Events that models have emitted, within entities too."),
    "messages_total": counter("Messages delivered, dropped by a channel, or undeliverable."),
    "entities": gauge("Entities in which a resolution is active.", add),
    "entity_resolution_active": gauge("1 while this resolution of the entity is active, else 0."),
    "entity_switches_total": counter("Changes of an entity's mode."),
    "network_property": gauge("A number that a network has measured."),
    # Hosts, as the coordinator sees them
    "hosts": gauge("Hosts in each state.", add),
    "host_up": gauge("0 if the host is unreachable or dead, or has not joined.", min),
    "host_waited_seconds_total": counter("Wall time for which the run has waited for the host."),
    "host_restarts_total": counter("Times that a new process has taken the host's place."),
    "host_resends_total": counter("Requests that were sent to the host again."),
    "host_refused_packets_total": counter("Packets that the host has set aside."),
    "refused_packets_total": counter("Packets that the coordinator has set aside."),
    # Devices, as the coordinator sees them
    "device_up": gauge("1 while its gateway is heard and reaches it, and it is not silent.", min),
    "device_frames_total": counter("Frames from the device (in) and to it (out)."),
    "device_refused_frames_total": counter("Frames that were unreadable, dropped, or another station's."),
    "device_receipts_total": counter("Simulated messages that the device has heard another one transmit."),
    "device_offered_total": counter("Simulated messages that the other devices were given to transmit."),
    "device_delivery_ratio": gauge("Receipts divided by offered messages, since the start.", min),
    "device_latency_seconds": gauge("The time from a message's commit to its receipt.", max),
    # Hosts and gateways, of themselves
    "coordinator_silence_seconds": gauge("Wall time since the coordinator was last heard.", max),
    "gateway_device_connected": gauge("1 while this gateway reaches the device.", min),
}

"""cotick: multi-resolution agent models as separate processes on an MQTT bus, on one clock."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cotick.version import __version__ as __version__

if TYPE_CHECKING:
    from cotick.drive.attached import attach
    from cotick.drive.simulation import Simulation
    from cotick.errors import CotickError, InputError, ModelError, RunError
    from cotick.launch.api import run
    from cotick.model.agent import Agent, Rule
    from cotick.model.atomic import Atomic
    from cotick.model.checks import Tolerance, invariant
    from cotick.model.coupled import Coupled, network
    from cotick.model.entity import Entity, Resolution, resolution
    from cotick.model.network import Network
    from cotick.model.ports import Input, Inputs, Output, Outputs, Signal
    from cotick.model.stepped import Stepped
    from cotick.model.switching import Follow, Switching, Threshold
    from cotick.model.units import DefinedUnit
    from cotick.runs.tables import load
    from cotick.scenario.durations import date_at
    from cotick.scenario.file_model import FileModel
    from cotick.scenario.series.model import TimeSeries
    from cotick.values import Variant, message_type, register_type
    from cotick.values.files import DataFile
    from cotick_protocol.messages import Message, Switch, Switched

__all__ = [
    "Agent",
    "Atomic",
    "CotickError",
    "Coupled",
    "DataFile",
    "DefinedUnit",
    "Entity",
    "FileModel",
    "Follow",
    "Input",
    "InputError",
    "Inputs",
    "Message",
    "ModelError",
    "Network",
    "Output",
    "Outputs",
    "Resolution",
    "Rule",
    "RunError",
    "Signal",
    "Simulation",
    "Stepped",
    "Switch",
    "Switched",
    "Switching",
    "Threshold",
    "TimeSeries",
    "Tolerance",
    "Variant",
    "attach",
    "date_at",
    "invariant",
    "load",
    "message_type",
    "network",
    "register_type",
    "resolution",
    "run",
]

# Names load on first use: `cotick --help` needs none of them, and a host never needs `run`.
_HOMES = {
    "cotick.drive.attached": "attach",
    "cotick.drive.simulation": "Simulation",
    "cotick.errors": "CotickError InputError ModelError RunError",
    "cotick.launch.api": "run",
    "cotick.model.agent": "Agent Rule",
    "cotick.model.atomic": "Atomic",
    "cotick.model.checks": "Tolerance invariant",
    "cotick.model.coupled": "Coupled network",
    "cotick.model.entity": "Entity Resolution resolution",
    "cotick.values.files": "DataFile",
    "cotick.model.network": "Network",
    "cotick.model.ports": "Input Inputs Output Outputs Signal",
    "cotick.model.stepped": "Stepped",
    "cotick.model.switching": "Follow Switching Threshold",
    "cotick.model.units": "DefinedUnit",
    "cotick.values": "Variant message_type register_type",
    "cotick.runs.tables": "load",
    "cotick.scenario.durations": "date_at",
    "cotick.scenario.file_model": "FileModel",
    "cotick.scenario.series.model": "TimeSeries",
    "cotick_protocol.messages": "Message Switch Switched",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(home), name)
        if name == "gym":
            return import_module("cotick.gym")
        raise AttributeError(f"module 'cotick' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__

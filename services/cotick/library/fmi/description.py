"""An FMU's model description. Reading it runs none of the FMU's code."""

import io
import math
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any, Final

from cotick import DefinedUnit
from cotick.extras import import_extra
from cotick.library.fmi.archive import DESCRIPTION, Archive
from cotick.library.fmi.variables import Variable

# A difference of 10 degC is one of 10 K, and not of 283.15 K.
_DIFFERENCES: Final = {
    **dict.fromkeys(("K", "degC", "°C"), "delta_degC"),
    **dict.fromkeys(("degF", "°F"), "delta_degF"),
}


def describe(path: Path) -> "Description":
    status = path.stat()
    return _described(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=64)
def _described(path: Path, *version: int) -> "Description":
    return Description(Archive(path))


class Description:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.name = archive.path.name
        files, xml = archive.contents()
        fmpy = import_extra("fmpy")
        try:
            # Many working FMUs break the schema somewhere, so do not validate.
            model = fmpy.read_model_description(_zipped(xml), validate=False)
            self.is_fmi3: bool = model.fmiVersion.startswith("3")
            units = _units(model, xml)
            self.variables = {
                each.name: _variable(each, self.is_fmi3, units[each.name]) for each in model.modelVariables
            }
            self.step_s = _number(model.defaultExperiment, "stepSize") or _number(
                model.coSimulation, "fixedInternalStepSize"
            )
            self.tolerance = _number(model.defaultExperiment, "tolerance")
        except Exception as error:  # FMPy raises whatever a wrong file happens to cause
            raise archive.refusal(f"has a {DESCRIPTION} that cannot be read: {error}") from None
        if model.fmiVersion == "1.0":
            raise archive.refusal("is an FMU of FMI 1.0; export it for FMI 2 or 3")
        if not (interface := model.coSimulation):
            purpose = "model exchange" if model.modelExchange else "scheduled execution"
            only = f"is for {purpose} only" if model.modelExchange or model.scheduledExecution else ""
            raise archive.refusal(f"{only or 'has no interface'}; export it for co-simulation")
        self.token: str = model.guid or ""
        self.identifier: str = interface.modelIdentifier
        self.log_categories: list[str] = [category.name for category in model.logCategories]
        # A PythonFMU logs only its author's messages and exceptions, which have no category.
        self.is_from_pythonfmu: bool = (model.generationTool or "").startswith("PythonFMU")
        self.is_once_per_process: bool = interface.canBeInstantiatedOnlyOncePerProcess
        self.varies_step: bool = interface.canHandleVariableCommunicationStepSize
        self.rolls_back: bool = interface.canGetAndSetFMUstate
        self.serialises: bool = self.rolls_back and interface.canSerializeFMUstate
        self.returns_early: bool = interface.mightReturnEarlyFromDoStep
        self.has_event_mode: bool = interface.hasEventMode
        self._check_binary(files, fmpy)

    def _check_binary(self, files: list[str], fmpy: Any) -> None:
        platform = fmpy.platform_tuple if self.is_fmi3 else fmpy.platform
        wanted = f"binaries/{platform}/{self.identifier}{fmpy.sharedLibraryExtension}"
        if wanted in files:
            return
        paths = [file.split("/") for file in files if not file.endswith("/")]
        others = sorted({path[1] for path in paths if path[0] == "binaries" and len(path) > 2} - {platform})
        cause = f"has no binary for this platform: {wanted} is missing"
        if others:
            cause += f"; it has {', '.join(others):.200}"
        if any(path[0] == "sources" for path in paths):
            cause += f"; `fmpy compile {self.name}` may build one from its sources"
        raise self.archive.refusal(cause)


def _zipped(xml: bytes) -> io.BytesIO:
    """A zip file with only the description, so that FMPy reads nothing whose size is unchecked."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(DESCRIPTION, xml)
    return buffer


def _number(element: Any, attribute: str) -> float | None:
    text = getattr(element, attribute, None)
    return None if text is None else float(text)


def _start(described: Any) -> float | None:
    try:
        return float({"true": 1, "false": 0}.get(described.start, described.start))
    except (TypeError, ValueError):
        return None


def _defined(unit: Any) -> str:
    base = unit.baseUnit
    exponents = {name: getattr(base, name) for name in ("kg", "m", "s", "A", "K", "mol", "cd", "rad")}
    return DefinedUnit(unit.name, base.factor, base.offset, exponents)


def _units(model: Any, xml: bytes) -> dict[str, str]:
    """By variable. FMPy does not read a variable's own `relativeQuantity`."""
    defined = {unit.name: _defined(unit) for unit in model.unitDefinitions if unit.baseUnit}
    relative = set()
    if b"relativeQuantity" in xml:
        path = (
            "ModelVariables/*[descendant-or-self::*[@relativeQuantity='true' or @relativeQuantity='1']]/@name"
        )
        relative = set(import_extra("lxml.etree").fromstring(xml).xpath(path))
    units = {}
    for variable in model.modelVariables:
        declared = variable.declaredType
        unit = variable.unit or (declared and declared.unit) or ""
        if variable.name in relative or (declared and declared.relativeQuantity):
            unit = _DIFFERENCES.get(unit, unit)
        units[variable.name] = defined.get(unit, unit)
    return units


def _variable(described: Any, is_fmi3: bool, unit: str) -> Variable:
    declared = described.declaredType
    least, most = (
        next((bound for each in (described, declared) if (bound := _number(each, name)) is not None), default)
        for name, default in (("min", -math.inf), ("max", math.inf))
    )
    return Variable(
        name=described.name,
        reference=described.valueReference,
        type=("Int64" if is_fmi3 else "Integer") if described.type == "Enumeration" else described.type,
        causality=described.causality,
        variability=described.variability,
        initial=described.initial,
        unit=unit,
        is_alias=described.alias is not None,
        is_clocked=described.type == "Clock" or bool(described.clocks),
        start=_start(described),
        least=least,
        most=most,
        items={item.name: int(item.value) for item in declared.items} if declared else {},
        shape=described.shape,
        sized_by=tuple(dimension.valueReference for dimension in described.dimensions),
    )

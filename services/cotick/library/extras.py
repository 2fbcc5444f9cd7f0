"""The packages of cotick's extras, which load when they are first needed."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, Final

from cotick.errors import InputError

_EXTRA_WITH: Final = {
    "matplotlib": "plot",
    "fmpy": "fmi",
    "simpy": "simpy",
    **dict.fromkeys(("sumo", "sumolib", "libsumo", "scipy", "platformdirs"), "sumo"),
    **dict.fromkeys(("pyproj", "pycrate_asn1rt", "pycrate_asn1dir"), "v2x"),
    **dict.fromkeys(("dpkt", "gpxpy", "pcapng"), "v2x"),
}


def import_extra(module: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError:
        require_extra(module.partition(".")[0])
        raise


def require_extra(package: str) -> None:
    if find_spec(package) is None:
        raise InputError(f"{package} is not installed; run: pip install 'cotick[{_EXTRA_WITH[package]}]'")

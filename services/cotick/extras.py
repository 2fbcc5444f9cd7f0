"""Optional dependencies. Each is imported when it is first needed, and the error says how to install it."""

import json
import shlex
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Final

from cotick.errors import InputError

_EXTRA_WITH: Final = {
    "distributed": "dask",
    "gymnasium": "gym",
    "matplotlib": "plot",
    "pyarrow": "parquet",
    "simpy": "simpy",
    **dict.fromkeys(("fmpy", "lxml", "pythonfmu"), "fmi"),
    **dict.fromkeys(("sumo", "sumolib", "libsumo", "traci", "scipy", "platformdirs"), "sumo"),
    **dict.fromkeys(("pyproj", "pycrate_asn1rt", "pycrate_asn1dir", "dpkt", "gpxpy", "pcapng"), "v2x"),
}


def import_extra(module: str) -> Any:
    """Imports a module of one of cotick's extras. Raises `InputError` if the extra is not installed."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        require_extra(module.partition(".")[0])
        raise


def require_extra(package: str) -> None:
    """Raises `InputError` if this package of one of cotick's extras is missing. It is not imported."""
    if find_spec(package) is None:
        raise InputError(f"{package} is not installed; {install_hint(_EXTRA_WITH[package])}")


def install_hint(extra: str) -> str:
    """The command that adds an extra. cotick is not on PyPI, so it names the source of this installation."""
    from importlib import metadata  # slow to import, like urllib.request
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    # The installer notes the source in this file (PEP 610).
    notes = (found.read_text("direct_url.json") for found in metadata.distributions(name="cotick"))
    origin = json.loads(next(notes, None) or "{}")
    url = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if url and not url.startswith("file:"):
        return f"run: pip install {shlex.quote(f'cotick[{extra}] @ {url}')}"
    if url and (path := Path(url2pathname(urlsplit(url).path))).exists():
        editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
        return f"run: pip install {editable}{shlex.quote(f'{path}[{extra}]')}"
    return f"in your clone of cotick, run: pip install '.[{extra}]'"

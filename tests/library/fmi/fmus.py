"""FMUs for the tests: descriptions for the systems of systems.c, and its library."""

import subprocess
import zipfile
from pathlib import Path
from typing import NamedTuple

import fmpy
from fmpy.fmi2 import FMU2Slave
from fmpy.fmi3 import FMU3Slave

from tests.system import require

HERE = Path(__file__).parent
MISHAPS = ("none", "crash", "discard", "error", "fatal", "end", "warning", "exit", "stall")
FMI2_TYPES = {"Float64": "Real", "Int32": "Integer"}
ABILITIES = {
    "varies_step": ("canHandleVariableCommunicationStepSize",) * 2,
    "rolls_back": ("canGetAndSetFMUstate", "canGetAndSetFMUState"),
    "serialises": ("canSerializeFMUstate", "canSerializeFMUState"),
    "once": ("canBeInstantiatedOnlyOncePerProcess",) * 2,
    "returns_early": (None, "mightReturnEarlyFromDoStep"),
    "event_mode": (None, "hasEventMode"),
}
USUAL = ("varies_step", "rolls_back", "serialises")


class Variable(NamedTuple):
    name: str
    reference: int
    role: str  # attributes of the variable
    type: str = "Float64"
    traits: str = ""  # attributes of its type
    inside: str = ""


STATE = 'causality="output" initial="exact"'
FIXED = 'causality="parameter" variability="fixed"'
MATRIX = '<Dimension start="2"/><Dimension valueReference="7"/>'
TANK = [
    Variable("tank.level", 0, STATE, traits='start="0"'),
    Variable("inflow", 1, 'causality="input"', traits='start="0"'),
    Variable("leak", 2, 'causality="parameter" variability="tunable"', traits='start="0" min="0" max="1"'),
    Variable("mishap_s", 3, FIXED, traits='start="0"'),
    Variable("doubled", 4, 'causality="local"'),
    Variable("start_level", 5, FIXED, traits='start="0"'),
    Variable("mishap", 0, FIXED, "Enumeration", 'declaredType="Mishap" start="0"'),
]
# In the order of systems.c: the step, and the variables.
SYSTEMS = {
    "Dahlquist": (0.1, [Variable("x", 0, STATE, traits='start="1"')]),
    "VanDerPol": (0.01, [Variable(f"x{i}", i, STATE, traits=f'start="{2 - 2 * i}"') for i in (0, 1)]),
    "BouncingBall": (
        0.01,
        [Variable(name, i, STATE, traits=f'start="{1 - i}"') for i, name in enumerate("hv")],
    ),
    "Stair": (0.2, [Variable("counter", 0, f'{STATE} variability="discrete"', "Int32", 'start="1"')]),
    "tank": (1, TANK),
    "lonely": (1, TANK),
    "echo": (
        1,
        [
            Variable("columns", 7, 'causality="structuralParameter"', "UInt64", 'start="3"'),
            Variable("u", 8, 'causality="input"', traits='start="0"', inside=MATRIX),
            Variable("y", 9, 'causality="output"', inside=MATRIX),
        ],
    ),
    "room": (
        1,
        [
            Variable("warmth", 0, STATE, traits='start="0"'),
            Variable("heater", 1, 'causality="input"', traits='start="0"'),
            Variable("gain", 2, FIXED, traits='start="1"'),
            Variable("stop_s", 3, 'causality="output"'),
        ],
    ),
}
RESETS = ("never", "at setup", "on entering", "on leaving")  # when the room loads its defaults


def echo_of(kind):
    traits = 'declaredType="Mishap"' if kind == "Enumeration" else ""
    return [
        Variable(name, reference, f'causality="{causality}" variability="discrete"', kind, traits)
        for reference, (name, causality) in enumerate([("u", "input"), ("y", "output")])
    ]


def compile_library(folder):
    """FMPy wants every function of the standard, so those that systems.c lacks answer with an error."""
    names = [name for slave in (FMU2Slave, FMU3Slave) for name in dir(slave) if name.startswith("fmi")]
    stubs = "".join(f"__attribute__((weak)) int {name}() {{ return 3; }}\n" for name in names)
    (folder / "stubs.c").write_text(stubs)
    headers = Path(fmpy.__file__).with_name("c-code")
    command = [require("gcc"), "-shared", "-fPIC", "-pipe", "-ffp-contract=off", f"-I{headers}"]
    subprocess.run([*command, HERE / "systems.c", "stubs.c", "-lm", "-o", "lib"], cwd=folder, check=True)
    return (folder / "lib").read_bytes()


def description(system, version, abilities=USUAL, variables=None, resets="never"):
    step_s, usual_variables = SYSTEMS[system]
    claims = " ".join(f'{name}="true"' for each in abilities if (name := ABILITIES[each][version - 2]))
    items = "".join(f'<Item name="{name}" value="{value}"/>' for value, name in enumerate(MISHAPS))
    if version == 2:
        token, types = "guid", f'<SimpleType name="Mishap"><Enumeration>{items}</Enumeration></SimpleType>'
    else:
        token, types = "instantiationToken", f'<EnumerationType name="Mishap">{items}</EnumerationType>'
    chosen = f"{list(SYSTEMS).index(system)} {RESETS.index(resets)}"
    listed = "\n".join(_element(variable, version) for variable in variables or usual_variables)
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription fmiVersion="{version}.0" modelName="{system}" {token}="{chosen}">
<CoSimulation modelIdentifier="systems" {claims}/>
<TypeDefinitions>{types}</TypeDefinitions>
<DefaultExperiment stepSize="{step_s}"/>
<ModelVariables>
{listed}
</ModelVariables>
<ModelStructure/>
</fmiModelDescription>
"""


def _element(variable, version):
    name, reference, role, kind, traits, inside = variable
    shared = f'name="{name}" valueReference="{reference}" {role}'
    if version == 2:
        return f"<ScalarVariable {shared}><{FMI2_TYPES.get(kind, kind)} {traits}/></ScalarVariable>"
    return f"<{kind} {shared} {traits}>{inside}</{kind}>"


def binary_name(version):
    platform = fmpy.platform if version == 2 else fmpy.platform_tuple
    return f"binaries/{platform}/systems{fmpy.sharedLibraryExtension}"


def write_zip(path, files, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def series(result, port):
    """(time, value) of each event."""
    return [(event["time"], event["value"]) for event in result.trace("event") if event["port"] == port]

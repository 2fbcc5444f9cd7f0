"""A user's project, with what makes deploying one awkward, and the command that deploys it."""

import textwrap

from typer.testing import CliRunner

from cotick.cli.commands import application

MOTTO = "motto=$HOME ${X} $(COTICK_RUN) $$ 'a' \"b\": #c"

FILES = {
    "my $lab/plant.yaml": """
        until: 100
        entities:
          no: models.py:Pump
          Großer Kessel: ../common/vessel.py:Vessel
        connections: [{from: no.flow, to: Großer Kessel.inflow}]
        inputs: [{csv: data/rain.csv, to: Großer Kessel.inflow}]
    """,
    "my $lab/data/rain.csv": "time,value\n2,1.5\n70,3\n",
    "my $lab/data/factor.txt": "3",
    "my $lab/.env": "SECRET=1",
    "my $lab/models.py": """
        import os
        import time
        from pathlib import Path

        from cotick import Atomic, Output

        GATE = Path("/gate")  # there only in a test's containers


        class Pump(Atomic):
            flow = Output[float]()

            litres: float = 0.0
            motto: str = ""

            def start(self):
                self.litres = float((Path(__file__).parent / "data/factor.txt").read_text())
                self.hold(1)

            def output(self):
                yield self.flow(self.litres)

            def internal(self):
                if self.now == 5 and GATE.exists():
                    (GATE / "reached").touch()
                    while not (GATE / "open").exists():
                        time.sleep(0.02)
                    if (GATE / "raise").exists():
                        raise ValueError("the pump is dry")
                    if (GATE / "crash").exists():
                        os.abort()
                self.litres += self.random.random()
                self.hold(1)
    """,
    "common/vessel.py": """
        from cotick import Atomic, Input


        class Vessel(Atomic):
            inflow = Input[float]()

            litres: float = 0.0

            def external(self, elapsed, inputs):
                self.litres += sum(inputs[self.inflow])
    """,
    "common/unrelated.txt": "",
}

BENCH = {
    "bench.yaml": """
        until: 1
        entities: {tally: tally.py:Tally}
        devices:
          probe: {dialect: j2735, listen: "udp://198.51.100.7:7001", to: tally.heard, silence: 0}
    """,
    "tally.py": """
        from cotick import Atomic, Input
        from cotick.library.v2x import VehicleState


        class Tally(Atomic):
            heard = Input[VehicleState]()

            count: int = 0

            def external(self, elapsed, inputs):
                self.count += len(inputs[self.heard])
    """,
}


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return folder / next(iter(files))


def write_plant(folder):
    return write_files(folder, FILES)


def deploy(*arguments):
    """`cotick deploy`, in this process."""
    result = CliRunner().invoke(
        application(only=["deploy"]), ["deploy", *map(str, arguments)], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.stdout

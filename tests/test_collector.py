import subprocess
import sys

PROGRAM = """
import weakref
import cotick

alive = weakref.WeakSet()


class Heavy(cotick.Atomic):
    def start(self):
        alive.add(self)


for _ in range(2):
    cotick.run(Heavy(), until=1)
print(len(alive))
"""


def test_a_program_does_not_keep_the_models_of_its_earlier_runs(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, "program.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr

import cotick
from cotick import Entity, resolution
from cotick.monitor.page.view.descriptions import described
from cotick.runs.folder import RunFolder
from tests.monitor.page import depot


def made():
    return depot.Shelves()


class Warehouse(Entity[depot.Stock]):
    @resolution
    def from_a_module(self):
        return depot.Shelves()

    @resolution
    def from_a_function(self) -> depot.Shelves:
        return made()

    @resolution
    def either(self):
        return depot.Shelves() if self.now else depot.Till()


def test_a_resolution_is_described_by_its_class_wherever_that_is_named():
    expected = dict.fromkeys(("from_a_module", "from_a_function"), "Counted by the shelf.")
    assert described(Warehouse)["resolutions"] == expected


def test_so_is_one_in_a_scenario_file(tmp_path):
    (tmp_path / "s.yaml").write_text(
        f"entities: {{e: {{resolutions: {{a: {{model: {depot.__file__}:Shelves}}}}}}}}"
    )
    cotick.run(tmp_path / "s.yaml", until=1, out=tmp_path / "out")
    assert '"resolutions":{"a":"Counted by the shelf."}' in RunFolder(tmp_path / "out").view_file.read_text()

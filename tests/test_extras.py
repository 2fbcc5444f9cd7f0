import json
import sys

import pytest

from cotick import InputError
from cotick.extras import import_extra, install_hint


@pytest.fixture
def installed_from(tmp_path, monkeypatch):
    def install(**origin):
        folder = tmp_path / "site" / "cotick-1.0.dist-info"
        folder.mkdir(parents=True)
        if origin:
            (folder / "direct_url.json").write_text(json.dumps(origin))
        monkeypatch.syspath_prepend(folder.parent)

    return install


@pytest.mark.parametrize(("about", "flag"), [({}, ""), ({"editable": True}, "-e ")])
def test_the_hint_names_the_clone(installed_from, tmp_path, about, flag):
    (clone := tmp_path / "my clone").mkdir()
    installed_from(url=clone.as_uri(), dir_info=about)
    assert install_hint("fmi") == f"run: pip install {flag}'{clone}[fmi]'"


def test_the_hint_names_the_installed_commit(installed_from):
    installed_from(url="https://example.org/cotick.git", vcs_info={"vcs": "git", "commit_id": "abc123"})
    assert install_hint("v2x") == "run: pip install 'cotick[v2x] @ git+https://example.org/cotick.git@abc123'"


def test_the_hint_names_the_wheel(installed_from, tmp_path):
    (wheel := tmp_path / "cotick-1.0-py3-none-any.whl").touch()
    installed_from(url=wheel.as_uri(), archive_info={})
    assert install_hint("plot") == f"run: pip install '{wheel}[plot]'"


@pytest.mark.parametrize("origin", [{}, {"url": "file:///deleted/clone", "dir_info": {}}])
def test_without_a_source_the_hint_is_for_any_clone(installed_from, origin):
    installed_from(**origin)
    assert install_hint("sumo") == "in your clone of cotick, run: pip install '.[sumo]'"


def test_a_missing_module_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "pyarrow.parquet", raising=False)
    with pytest.raises(InputError, match=r"pyarrow is not installed; .*pip install .*\[parquet\]"):
        import_extra("pyarrow.parquet")

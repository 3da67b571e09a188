import re
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import contend

EXTRAS = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"][
    "optional-dependencies"
]


@pytest.mark.parametrize(
    ("module", "use"),
    [
        ("duckdb", lambda: contend.read_transitions(__file__)),
        ("minari", lambda: contend.read_transitions("minari:some/log-v0")),
        ("river.base", lambda: import_module("contend.river")),
    ],
    ids=["duckdb", "minari", "river"],
)
def test_a_missing_extra_gives_the_line_that_installs_it(module, use, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "contend.river", raising=False)
    with pytest.raises(ImportError) as error:
        use()
    [extra] = re.findall(r'pip install "\.\[(\w+)\]"', str(error.value))
    assert EXTRAS[extra][0].startswith(module.partition(".")[0])

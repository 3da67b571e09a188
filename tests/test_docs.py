"""The examples in the manual and in docstrings run, and the manual's links and names are true."""

import doctest
import importlib
import re
from pathlib import Path

import pytest

import contend
from contend import approximators, plots

ROOT, PACKAGE = Path(__file__).parents[1], Path(contend.__file__).parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]
SWING_UPS = ("README.md", "docs/control.md")  # they first print a pendulum's return
COMPILED = {"docs/export.md"}  # run by tests/export, together with its C


@pytest.mark.parametrize(
    "page", sorted({page for page, text in PAGES.items() if "```python" in text} - COMPILED)
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)
    exec("\n".join(examples), {"__name__": "__main__"})
    if page in SWING_UPS:
        assert float(capsys.readouterr().out.split()[0]) > -250


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed


def test_links_lead_to_files_and_headings():
    for page, text in PAGES.items():
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", prose):
            target = (ROOT / page).parent / file if file else ROOT / page
            assert target.exists(), f"{page} links to {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page} links to {file}#{anchor}"


def test_the_api_page_has_every_public_name_and_method():
    written = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]*)`", PAGES["docs/api.md"]))))
    names = {*contend.__all__, *approximators.__all__, *plots.__all__}
    for kind in (getattr(contend, name) for name in contend.__all__):
        ours = [base for base in getattr(kind, "__mro__", []) if base.__module__.startswith("contend.")]
        names |= {name for base in ours for name in vars(base) if not name.startswith("_")}
    # `from_state` is for `load`; scikit-learn adds the setters of its metadata requests.
    assert {name for name in names - written if not name.endswith("_request")} == {"from_state"}

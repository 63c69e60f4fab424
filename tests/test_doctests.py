"""The examples in docstrings, the README and docs/ run, and print what they show."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import glmfast as gf

ROOT = Path(__file__).parent.parent
PYTHON_BLOCK = re.compile(r"^```(?:python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def find_docstrings():
    for module in pkgutil.walk_packages(gf.__path__, "glmfast."):
        if not module.name.startswith("glmfast.kernel."):  # some builds need another processor
            found = doctest.DocTestFinder().find(import_module(module.name))
            yield from (docstring for docstring in found if docstring.examples)


DOCSTRINGS = {docstring.name: docstring for docstring in find_docstrings()}
PAGES = {
    page.relative_to(ROOT).as_posix(): blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := PYTHON_BLOCK.findall(page.read_text(encoding="utf-8")))
}


def assert_passes(examples):
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(examples, out=report.append, clear_globs=False).failed, "".join(report)


def test_the_entry_points_have_examples():
    for public in [gf.glm, gf.lrtest, gf.GlmResult, gf.Family, gf.Link]:
        assert f"{public.__module__}.{public.__name__}" in DOCSTRINGS


@pytest.mark.parametrize("name", DOCSTRINGS)
def test_docstring(name):
    assert_passes(DOCSTRINGS[name])


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path, monkeypatch):
    """A page's blocks run in order and share their names. Those with prompts are doctests."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in PAGES[page]:
        if block.startswith(">>>"):
            examples = doctest.DocTestParser().get_doctest(block, names, page, page, 0)
            assert_passes(examples)
            names = examples.globs
        else:
            exec(compile(block, page, "exec"), names)

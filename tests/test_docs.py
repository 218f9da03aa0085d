"""Runs the Python examples of each page, in order and in one namespace."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if EXAMPLE.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path):
    script = tmp_path / "examples.py"
    script.write_text("\n".join(EXAMPLE.findall(page.read_text())))
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_demo_agrees_with_scipy():
    done = subprocess.run([sys.executable, ROOT / "examples/demo.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("matches SciPy")) == (0, 4), done.stderr


def test_every_public_name_has_a_docstring():
    import sparsa as sa

    members = [getattr(sa.SparseArray, name) for name in dir(sa.SparseArray) if not name.startswith("_")]
    public = [getattr(sa, name) for name in (*sa.__all__, "compile", "read", "write")] + members
    assert [x for x in public if (callable(x) or isinstance(x, property)) and not x.__doc__] == []

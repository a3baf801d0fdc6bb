import json
import re
import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


def run_examples(name):
    page, names = (DOCS / name).read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    return names


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert 0.2 < (run_examples("python.md")["labels"].ae == 1).mean() < 0.4


def test_the_worked_example_finds_the_barrier_between_its_two_lengths():
    r, free_energy, _ = run_examples("extending.md")["profile"]
    assert 1.8 < free_energy[abs(r - 1.2).argmin()] < 3.8


@pytest.mark.parametrize("name", ["crystal", "morphology"])
def test_the_tutorials_run(name, tmp_path, monkeypatch):
    cells = json.loads((DOCS / "tutorials" / f"{name}.ipynb").read_bytes())["cells"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert (tmp_path / f"{name}_results" / "report.html").read_text() == names["result"].report


def test_the_reference_follows_the_docstrings():
    script = runpy.run_path(DOCS / "make_reference.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"](), (
        "run docs/make_reference.py"
    )


def test_every_link_in_the_manual_leads_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / (target or page.name)
            assert path.exists(), f"{page.name}: {target}"
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text()) if heading else [""]
            assert heading in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles
            ]

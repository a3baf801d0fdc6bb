import re
from pathlib import Path


def test_the_python_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert 0.2 < (names["labels"].ae == 1).mean() < 0.4

"""Writes reference.md from the docstrings: `python docs/make_reference.py`."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

MODULES = {
    "polyjax": None,
    "polyjax.crystal": None,
    "polyjax.morphology": None,
    "polyjax.morphology.sites": ["SiteRule"],
    "polyjax.descriptors": None,
    "polyjax.neighbors": None,
    "polyjax.device": ["to_device"],
    "polyjax.learn.umap": None,
    "polyjax.md": None,
}
"""The public names of each; None stands for its `__all__`."""

PAGE = Path(__file__).with_name("reference.md")
_OPENING = """# Reference

Every public class and function, from its docstring. [Python](python.md) shows them at work. The
tests run every example.
"""


def reference() -> str:
    parts, seen = [_OPENING], set()
    for module_name, names in MODULES.items():
        module = import_module(module_name)
        parts.append(f"## `{module_name}`\n\n{inspect.getdoc(module)}\n")
        for name in names or module.__all__:
            item = getattr(module, name)
            if (inspect.isclass(item) or inspect.isroutine(item)) and item not in seen:
                seen.add(item)
                parts += _entry(name, _definition(item), "###")
    return "\n".join(parts)


def _definition(item: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(inspect.unwrap(item)))).body[0]


def _entry(name: str, node: Any, level: str) -> Iterator[str]:
    yield f"{level} `{name}{_arguments(node)}`\n\n{_markdown(ast.get_docstring(node) or '')}\n"
    if not isinstance(node, ast.ClassDef):
        return
    fields = [
        f"- `{field.target.id}`{_shape(field.annotation)}{_explanation(after)}"
        for field, after in pairwise([*node.body, None])
        if isinstance(field, ast.AnnAssign)
        and isinstance(field.target, ast.Name)
        and field.target.id[0] != "_"
    ]
    yield from ["\n".join(fields) + "\n"] * bool(fields)
    for member in node.body:
        if (
            isinstance(member, ast.FunctionDef)
            and member.name[0] != "_"
            and ast.get_docstring(member)
        ):
            yield from _entry(f"{name}.{member.name}", member, "####")


def _arguments(node: Any) -> str:
    if isinstance(node, ast.ClassDef) or any(
        "property" in ast.unparse(each) for each in node.decorator_list
    ):
        return ""
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return "(" + re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args)) + ")"


def _shape(annotation: ast.expr) -> str:
    shape = re.search(r"'([^']*)'\]", ast.unparse(annotation))
    return f", of shape ({', '.join(shape[1].split())})" if shape and shape[1].strip() else ""


def _explanation(node: Any) -> str:
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return ": " + " ".join(node.value.value.split()) if is_text else ""


def _markdown(docstring: str) -> str:
    def block(text: str) -> str:
        if text.startswith(">>>"):
            return f"```pycon\n{text}\n```"
        heading, _, rest = text.partition(":\n")
        if heading not in ("Args", "Attributes", "Returns", "Yields"):
            return text
        return f"{heading}:\n\n" + re.sub(
            r"(?m)^(\*{0,2}\w+): ", r"- `\1`: ", textwrap.dedent(rest)
        )

    return "\n\n".join(map(block, docstring.split("\n\n")))


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")

"""What the README and the manual tell people to type, and where they point."""

import argparse
import logging
import re
import shlex
from importlib import import_module
from inspect import signature
from pathlib import Path

import pytest

from mmspore.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [
    *ROOT.glob("*.md"),
    *(page for folder in ("docs", "configs", "mmspore") for page in (ROOT / folder).rglob("*.md")),
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: p.relative_to(ROOT).as_posix())


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def test_the_api_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("mmspore"), "handlers", [])
    names = {}
    for code in blocks(ROOT / "docs/api.md", "python"):
        exec(code, names)
    assert len(names["result"].treatments) == 4 and Path("run/best.onnx").is_file()
    assert len(names["objects"]) == pytest.approx(len(names["field"].objects), abs=2)


def test_the_api_page_names_each_commands_function_and_its_arguments():
    rows = re.findall(
        r"^\| `(\w+)` \| (`\w+\.\w+\(.*?) \|", (ROOT / "docs/api.md").read_text("utf-8"), re.M
    )
    assert {command for command, _ in rows} == set(COMMANDS)
    for module, name, arguments in re.findall(r"(\w+)\.(\w+)\((.*?)\)", str(rows)):
        function = getattr(import_module(f"mmspore.apis.{module}"), name)
        assert ", ".join(signature(function).parameters).startswith(arguments)
        assert function.__doc__


@each_page
def test_commands_parse(page):
    text = "\n".join(blocks(page, "sh")).replace("\\\n", " ")
    pattern = r"^\s*(?:mmspore (\w+)|python tools/(?!demo)(?:\w+/)?(\w+)\.py)(.*)"
    for command, script, rest in re.findall(pattern, text, re.MULTILINE):
        parser = argparse.ArgumentParser()
        import_module(f"mmspore.cli.{command or script}").add_arguments(parser)
        parser.parse_args(shlex.split(rest, comments=True))


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert listed == {page.name for page in (ROOT / "docs").glob("*.md")}

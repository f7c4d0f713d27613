"""The layout that docs/architecture.md promises. import-linter checks the layers."""

import graphlib
import re
from pathlib import Path

import grimp
import typer

import bayesbed
from bayesbed.cli import app


def test_no_file_is_in_an_import_cycle():
    graph = grimp.build_graph("bayesbed", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {"bayesbed"} for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("bayesbed.core.panel") < order.index("bayesbed.runs.fit")


def test_only_the_command_line_spells_a_flag():
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts if flag[0] == "-"}
    sources = [path for path in Path(bayesbed.__file__).parent.rglob("*.py") if path.name != "__main__.py"]
    spelt = {path.parent.name for path in sources if flags & set(re.findall(r"--[a-z-]+", path.read_text("utf-8")))}
    assert spelt == {"cli"}

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]


def canonical(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_every_package_that_the_source_imports_is_declared():
    content = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, folders = content["project"], content["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    declared = set(map(canonical, project["dependencies"] + project["optional-dependencies"]["gateway"]))
    modules = {module for folder in folders for module in imported(folder)}
    foreign = modules - sys.stdlib_module_names - {Path(folder).name for folder in folders}
    owners = packages_distributions()

    assert {module for module in foreign if declared.isdisjoint(map(canonical, owners[module]))} == set()

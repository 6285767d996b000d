"""Reading the YAML files that users keep."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from litecanary.common.limits import check_document, check_extent
from litecanary.errors import InputError

MAX_BYTES = 2_000_000
MAX_DIGITS = 100  # YAML also has numbers in base 60, which take quadratic time to read
_PASTED = {
    r"^ *\t": "is indented with a tab: use spaces",
    r"^ *\xa0|:\xa0": "has a non-breaking space: replace it with an ordinary one",
    r"^```": "is a Markdown code fence: remove it",
}


class _Loader(yaml.CSafeLoader):
    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._flattened: set[yaml.Node] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # PyYAML keeps the last of two equal keys, which would silently drop a setting. Once `<<` has
        # been merged into a mapping, an equal key is an override.
        if node not in self._flattened:
            self._flattened.add(node)
            keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            if repeated := [key for key, count in keys.items() if count > 1]:
                raise _fault(f"{repeated[0]!r} is given twice", node)
        super().flatten_mapping(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        kind = node.tag.rpartition(":")[2]
        if kind in ("int", "float") and len(node.value) > MAX_DIGITS:
            raise _fault(f"a number is longer than the limit of {MAX_DIGITS} digits", node)
        try:
            return super().construct_object(node, deep)
        except ValueError as error:  # such as 30 February
            raise _fault(str(error), node) from None
        except (LookupError, AttributeError):  # such as `!!bool maybe`
            raise _fault(f"{str(node.value)[:40]!r} is not a valid {kind}", node) from None


def _fault(problem: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _check_expansion(text: bytes) -> None:
    """Checks the size with anchors expanded, before anything is built: `<<` copies, and libyaml recurses."""
    values = characters = 0
    opened: list[tuple[str | None, int, int]] = []  # each open collection's anchor, and the counts before it
    sizes: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _, _ in opened):
                raise InputError(f"the anchor &{event.anchor} contains itself")
            size = sizes.get(event.anchor, (0, 0))
            values, characters = values + size[0], characters + size[1]
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1, len(event.value)
            values, characters = values + 1, characters + len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, *before = opened.pop()
            sizes[anchor] = values - before[0], characters - before[1]
        check_extent(values=values, characters=characters, depth=len(opened))


def _described(error: yaml.MarkedYAMLError, text: bytes) -> str:
    """libyaml does not name the character that stops it, and the usual ones are invisible."""
    if not (mark := error.problem_mark):
        return f": {error.problem}"
    if isinstance(error, yaml.scanner.ScannerError):
        first = max(mark.line - 1, 0)  # it often notices a line too late
        for number, line in enumerate(text.splitlines()[first : mark.line + 1], first + 1):
            for pattern, problem in _PASTED.items():
                if re.search(pattern, line.decode(errors="replace")):
                    return f", line {number}: {problem}"
    return f", line {mark.line + 1}: {error.problem}"


def read_yaml(path: Path) -> Any:
    """The file's content; an empty file is an empty mapping."""
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)  # a pipe states no size
    if len(text) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 1_000_000} MB")
    try:
        _check_expansion(text)
        content = yaml.load(text, _Loader)
        check_document(content)  # anchors can stack deeper than the text does
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}{_described(error, text)}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not UTF-8 or UTF-16 text") from None
    return {} if content is None else content

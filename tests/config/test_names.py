import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for folder in ("core", "gateway", "controller", "gate", "cli"):
        for path in (ROOT / folder).glob("litecanary*/**/*.py"):
            for name in re.findall(r"^class (\w+)", path.read_text(), re.MULTILINE):
                places[name].append(str(path.relative_to(ROOT)))

    assert "Canary" in places
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}

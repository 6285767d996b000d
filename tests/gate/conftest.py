import json

import pytest


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes as they are, and anything else as a JSON document."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save

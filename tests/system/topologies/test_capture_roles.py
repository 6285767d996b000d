import msgspec
import pytest

from litecanary.errors import Forbidden, StoreError
from litecanary.models.capture import Capture, CapturedRequest
from litecanary.services.capture import erase_capture, read_capture
from litecanary.store import capture, connect
from tests.support.redis_roles import login, users_file
from tests.support.servers import redis_server

REQUEST = CapturedRequest(custom_id="a", url="/v1/completions", body={"prompt": "Hi"}, at=0.0)


def test_gateways_only_write_the_capture_and_few_roles_read_it(tmp_path):
    with redis_server(tmp_path, "--aclfile", str(users_file(tmp_path))) as server:
        gateway = connect(login(server.url, "gateway")).redis
        for role in ("evaluator", "admin", "controller"):
            capture.add_request(gateway, "support", Capture(), msgspec.json.encode(REQUEST))
            capture.drop_expired(gateway, "support", Capture())
            store = connect(login(server.url, role))
            assert read_capture(store, "support") == [REQUEST]
            assert "erased" in erase_capture(store, "support")
        with pytest.raises(StoreError):
            list(capture.newest_requests(gateway, "support", Capture()))
        for role in ("viewer", "approver", "release-manager", "on-call"):
            for action in (read_capture, erase_capture):
                with pytest.raises(Forbidden, match="evaluator"):
                    action(connect(login(server.url, role)), "support")

import subprocess
import traceback
from urllib.parse import quote

import pytest

from litecanary.errors import InputError, StoreError
from litecanary.store import Connection
from litecanary_cli.local.processes import free_port
from tests.support import redis_layouts
from tests.support.servers import eventually, redis_server, require

PASSWORD = "hunter2 p@ss/#?%41:,é"
LOGIN = f":{quote(PASSWORD, safe='')}@"


def refusal(url, kind=StoreError):
    """The message, once it is clear that no part of its traceback has the password."""
    with pytest.raises(kind) as caught:
        Connection(url).call("PING")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("127.0.0.1:6379", "write redis://"),
        ("redis+ring://:hunter2@127.0.0.1:1", "write redis://"),
        ("redis://hunter2:1/x@127.0.0.1:1", "percent-encode"),
        ("redis://:hunter2#x@127.0.0.1:1", "percent-encode"),
        ("redis://:hunter2?x@127.0.0.1:1", "percent-encode"),
        ("redis://:[hunter2@127.0.0.1:1", "percent-encode"),
        ("redis://gateway:hunter2", "NAME:PORT"),
        ("redis://127.0.0.1:1/hunter2", "database should be a number"),
        ("redis://127.0.0.1:1?hunter2=x", "options of redis://"),
        ("redis://127.0.0.1:1?decode_responses=true", "options of redis://"),
        ("redis://127.0.0.1:1?ssl_ca_certs=ca.pem", "options of redis://"),
        ("rediss://127.0.0.1:1?ssl_cert_reqs=maybe", "required or none"),
        ("redis://127.0.0.1:1,127.0.0.1:2", "several hosts"),
        ("redis+cluster://127.0.0.1:1/3", "only database 0"),
        ("redis+sentinel://:hunter2@127.0.0.1:1", "name the group"),
    ],
)
def test_a_mistyped_url_is_refused_with_its_cause(url, advice):
    assert advice in refusal(url, InputError)


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@127.0.0.1:1",
        "rediss://:hunter2@127.0.0.1:1",
        "unix://:hunter2@/nonexistent/redis.sock",
        "redis+cluster://:hunter2@127.0.0.1:1,127.0.0.1:2",
        "redis+sentinel://:hunter2@127.0.0.1:1/group?sentinel_password=hunter2",
    ],
)
def test_a_server_that_is_down_is_reported_without_the_password(url):
    assert refusal(url).startswith("Redis: ")


def test_any_password_works_once_encoded_over_tcp_and_a_socket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")  # a socket's path must be short
    with redis_server(folder, "--requirepass", PASSWORD, "--unixsocket", str(folder / "s")) as server:
        address = f"127.0.0.1:{server.port}"
        Connection(f" redis://{LOGIN}{address}/2\n").call("SET", "key", "in database 2")

        assert Connection(f"unix://{LOGIN}{folder}/s?db=2").call("GET", "key") == b"in database 2"
        assert Connection(f"redis://{address}?password={quote(PASSWORD)}").call("GET", "key") is None
        assert "invalid username-password" in refusal(f"redis://:hunter2@{address}")


def test_sentinels_have_a_password_of_their_own(tmp_path):
    settings = ["requirepass hunter2-sentinel", f'sentinel auth-pass {redis_layouts.GROUP} "{PASSWORD}"']
    with redis_layouts.sentinel(tmp_path, "--requirepass", PASSWORD, settings=settings) as group:
        url = group.url.replace("://", f"://{LOGIN}127.0.0.1:1,")  # the first sentinel is down

        assert Connection(f"{url}?sentinel_password=hunter2-sentinel").call("PING")
        assert "sentinel_password" in refusal(f"{url}?sentinel_password=hunter2-wrong")
        assert "group's name" in refusal(f"{url}-typo?sentinel_password=hunter2-sentinel")


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """Self-signed, for 127.0.0.1 alone. Servers and clients both present it."""
    require("openssl")
    folder = tmp_path_factory.mktemp("tls")
    pem, key = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -newkey rsa:2048"
    subprocess.run(
        ["openssl", *request.split(), "-keyout", key, "-out", pem], check=True, capture_output=True
    )
    files = {"tls-cert-file": pem, "tls-key-file": key, "tls-ca-cert-file": pem}
    return files, f"ssl_ca_certs={pem}", f"ssl_certfile={pem}&ssl_keyfile={key}"


def tls_options(files, port):
    settings = {**files, "tls-port": port, "tls-replication": "yes"}
    return [word for name, value in settings.items() for word in (f"--{name}", str(value))]


def test_tls_checks_the_servers_certificate_and_name_and_presents_ours(tmp_path, certificate):
    (files, trust, ours), port = certificate, free_port()
    with redis_server(tmp_path, "--requirepass", PASSWORD, *tls_options(files, port)):
        url, misnamed = f"rediss://{LOGIN}127.0.0.1:{port}", f"rediss://{LOGIN}localhost:{port}"

        assert Connection(f"{url}?{trust}&{ours}").call("PING")
        assert "certificate verify failed" in refusal(f"{url}?{ours}")
        assert "not valid for 'localhost'" in refusal(f"{misnamed}?{trust}&{ours}")
        assert Connection(f"{misnamed}?{trust}&{ours}&ssl_check_hostname=false").call("PING")
        assert Connection(f"{url}?{ours}&ssl_cert_reqs=none").call("PING")
        assert refusal(f"{url}?{trust}")
        assert "No such file" in refusal(f"{url}?ssl_ca_certs=/nonexistent.pem")


def test_tls_reaches_a_cluster(tmp_path, certificate):
    (files, trust, ours), port = certificate, free_port()
    clustered = "--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-port", str(free_port())
    announce = "--cluster-announce-ip", "127.0.0.1"
    with redis_server(tmp_path, *clustered, *announce, *tls_options(files, port)) as node:
        redis_layouts.ask(node, "CLUSTER", "ADDSLOTSRANGE", 0, redis_layouts.SLOTS - 1)
        eventually(lambda: "cluster_state:ok" in redis_layouts.ask(node, "CLUSTER", "INFO"))
        redis = Connection(f"rediss+cluster://127.0.0.1:{port}?{trust}&{ours}")

        assert f"laddr=127.0.0.1:{port}".encode() in redis.call("CLIENT", "INFO")


def test_tls_reaches_sentinels_and_their_primary(tmp_path, certificate):
    (files, trust, ours), port, sentinel_port = certificate, free_port(), free_port()
    settings = [f"{name} {path}" for name, path in files.items()]
    settings += [
        f"tls-port {sentinel_port}",
        "tls-replication yes",
        f"sentinel monitor tls 127.0.0.1 {port} 1",
    ]
    with redis_layouts.sentinel(tmp_path, *tls_options(files, port), settings=settings):
        redis = Connection(f"rediss+sentinel://127.0.0.1:{sentinel_port}/tls?{trust}&{ours}")

        assert f"laddr=127.0.0.1:{port}".encode() in redis.call("CLIENT", "INFO")

"""Credentials for a registry: the real one with a password, and a stand-in for those that hand out tokens."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from orchestrator.errors import ConvertError
from orchestrator.publish import publish, pull
from orchestrator.publish.oci import Oci
from tests.release.outputs import cell, contents, finish
from tests.release.servers import HOST, Registry

PASSWORD = "open sesame"
HTPASSWD = "ci:$2b$04$abcdefghijklmnopqrstuu/LVz6MZlItEy42I2juLihZ66HnQx/cy\n"  # the bcrypt hash of PASSWORD
LOGIN = base64.b64encode(f"ci:{PASSWORD}".encode()).decode()


@pytest.fixture(autouse=True)
def docker_config(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    for name in ("ORAS_USER", "ORAS_PASS"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "config.json").write_text("{}")
    return tmp_path / "config.json"


def test_docker_login_is_used_and_never_shown(tmp_path, docker_config, monkeypatch):
    (folder := tmp_path / "registry").mkdir()
    (folder / "htpasswd").write_text(HTPASSWD)
    out = finish(tmp_path / "out", [cell(tmp_path / "out", "a/t")])
    with Registry(folder, auth={"htpasswd": {"realm": "test", "path": "htpasswd"}}) as registry:
        url = f"oci://{registry.host}/zoo"
        with pytest.raises(ConvertError, match=f"docker login {registry.host}"):
            publish(out, url)
        docker_config.write_text(json.dumps({"auths": {registry.host: {"auth": LOGIN}}}))
        assert publish(out, url).is_new
        pulled = contents(pull(url, out=tmp_path / "got"))
        assert pulled["model.ort"] == (out / "a/t/model.ort").read_bytes()

        monkeypatch.setenv("ORAS_USER", "ci")
        monkeypatch.setenv("ORAS_PASS", "wrong-password")
        with pytest.raises(ConvertError, match="denies access") as raised:
            publish(out, url)
    assert "wrong-password" not in str(raised.value)


class TokenRegistry(BaseHTTPRequestHandler):
    def do_GET(self):
        given, answer = self.headers["Authorization"], None
        if self.path == "/token?service=test&scope=repository%3Azoo%3Apull" and given == f"Basic {LOGIN}":
            answer = {"token": "granted"}
        if self.path == "/v2/zoo/tags/list" and given == "Bearer granted":
            answer = {"tags": ["v1"]}
        self.send_response(200 if answer else 401)
        realm = f"http://{self.headers['Host']}/token"
        self.send_header(
            "WWW-Authenticate", f'Bearer realm="{realm}",service="test",scope="repository:zoo:pull"'
        )
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


def test_a_password_is_exchanged_for_a_token(monkeypatch):
    monkeypatch.setenv("ORAS_USER", "ci")
    monkeypatch.setenv("ORAS_PASS", PASSWORD)
    with HTTPServer((HOST, 0), TokenRegistry) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert Oci(f"oci://{HOST}:{server.server_port}/zoo").versions() == ["v1"]
        server.shutdown()

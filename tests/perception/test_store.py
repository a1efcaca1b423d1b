import hashlib
import io
import socket
import tarfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crowdmesh.errors import CrowdmeshError
from crowdmesh.perception import store

WEIGHTS = bytes(range(256)) * 400


def archives():
    zipped, tarred = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("in/model", WEIGHTS)
    with tarfile.open(fileobj=tarred, mode="w:gz") as archive:
        member = tarfile.TarInfo("in/model")
        member.size = len(WEIGHTS)
        archive.addfile(member, io.BytesIO(WEIGHTS))
    return {"/zip": zipped.getvalue(), "/tgz": tarred.getvalue()}


class Host(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = {"/plain": WEIGHTS, "/cut": WEIGHTS, "/other": WEIGHTS[::-1], **archives()}.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:1000] if self.path == "/cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDMESH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:

        def offer(path, member=None):
            url, digest = f"http://127.0.0.1:{server.server_port}{path}", hashlib.sha256(WEIGHTS).hexdigest()
            model = store.Model("toy", "tests", "CC0", len(WEIGHTS), digest, ".bin", url, member)
            monkeypatch.setattr(store, "MODELS", (model,))
            return model

        server.asked, server.offer = [], offer
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def kept(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]


@pytest.mark.parametrize(("path", "member"), [("/plain", None), ("/zip", "in/model"), ("/tgz", "in/model")])
def test_first_runs_at_once_download_once(host, tmp_path, path, member):
    model = host.offer(path, member)
    assert not model.cached
    with ThreadPoolExecutor(4) as pool:
        assert {file.read_bytes() for file in pool.map(store.fetch, ["toy"] * 4)} == {WEIGHTS}
    assert model.cached
    assert kept(tmp_path) == [store.fetch("toy")]
    assert host.asked == [path]


@pytest.mark.parametrize(
    ("path", "member", "cause"),
    [("/cut", None, "connection"), ("/other", None, "SHA-256"), ("/gone", None, "404"), ("/other", "x", "damaged")],
)
def test_a_failed_download_says_why_and_leaves_nothing(host, tmp_path, path, member, cause):
    host.offer(path, member)
    with pytest.raises(CrowdmeshError, match=cause):
        store.fetch("toy")
    assert not kept(tmp_path)


def test_no_network_gives_one_line(host, monkeypatch):
    def no_such_host(*_):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    host.offer("/plain")
    monkeypatch.setattr(socket, "getaddrinfo", no_such_host)
    with pytest.raises(CrowdmeshError, match=r"^cannot download toy .*needs the network[^\n]*$"):
        store.fetch("toy")


def test_what_a_kill_or_a_bad_copy_left_is_replaced(host, tmp_path):
    model = host.offer("/plain")
    model.path.parent.mkdir()
    model.path.write_bytes(WEIGHTS[:10])
    model.path.with_name(".partial-0.bin").write_bytes(WEIGHTS[:10])
    assert store.fetch("toy").read_bytes() == WEIGHTS
    assert kept(tmp_path) == [model.path]


def test_a_folder_that_cannot_be_written_names_the_variable(host, tmp_path):
    host.offer("/plain")
    (tmp_path / "toy").touch()
    with pytest.raises(CrowdmeshError, match="CROWDMESH_HOME"):
        store.fetch("toy")

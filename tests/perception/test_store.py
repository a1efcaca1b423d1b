"""Downloads, from a mock of the hub on loopback."""

import hashlib
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import constants

from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.perception import store
from crowdmesh.perception.pretrained import load_pretrained

WEIGHTS = bytes(range(256)) * 400
CHUNK = len(WEIGHTS) // 4
TOY = store.Model("toy", "tests", "CC0", len(WEIGHTS), hashlib.sha256(WEIGHTS).hexdigest(), "some/toy", "a" * 40)
ADDRESS = f"/some/toy/resolve/{TOY.revision}/model.safetensors"


class Hub(BaseHTTPRequestHandler):
    """Serves `files`. Each request first takes one of `faults`: a status, "cut", "stall" or "no ranges"."""

    def do_GET(self):
        hub = self.server
        hub.asked.append(self)
        fault = hub.faults.pop(0) if hub.faults else None
        whole = hub.files.get(self.path, b"")
        start = 0 if fault == "no ranges" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.send_response(fault if isinstance(fault, int) else 404 if not whole else 206 if start else 200)
        self.send_header("Content-Length", str(len(whole) - start))
        self.send_header("X-Repo-Commit", TOY.revision)
        self.send_header("ETag", hashlib.sha256(whole).hexdigest())
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
        if not whole:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(whole[start : CHUNK if fault in ("cut", "stall") else None])
        if fault == "stall":
            hub.over.wait()

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass


def point_client_at(endpoint, monkeypatch):
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setenv("HF_ENDPOINT", endpoint)
    huggingface_hub.close_session()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDMESH_HOME", str(tmp_path / "models"))
    monkeypatch.setenv("HF_TOKEN", "hf_toy")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr(store, "MODELS", (TOY,))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", CHUNK)
    monkeypatch.setattr(time, "sleep", lambda _: threading.Event().wait(0.005))
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.faults, server.asked, server.over = {ADDRESS: WEIGHTS}, [], [], threading.Event()
        point_client_at(f"http://127.0.0.1:{server.server_port}", monkeypatch)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.over.set()
        server.shutdown()
    huggingface_hub.close_session()


def kept():
    return [path for path in store.home().rglob("*") if path.is_file() and path.name != ".lock"]


def ranges(hub):
    return [request.headers["Range"] for request in hub.asked]


def fails(cause):
    with pytest.raises(CrowdmeshError, match=cause) as caught:
        store.fetch("toy")
    assert "\n" not in str(caught.value)
    assert not TOY.path.exists()


def start_fetching(**variables):
    """In a new process, where the client reads its variables."""
    code = f"""
from huggingface_hub import constants
from crowdmesh.perception import store
from crowdmesh.perception.store import Model
constants.DOWNLOAD_CHUNK_SIZE, store.MODELS = {CHUNK}, [{TOY!r}]
store.fetch("toy")"""
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | variables, stderr=subprocess.PIPE, text=True)


def test_first_runs_at_once_download_once(hub):
    assert not TOY.cached
    with ThreadPoolExecutor(4) as pool:
        assert {file.read_bytes() for file in pool.map(store.fetch, ["toy"] * 4)} == {WEIGHTS}
    assert TOY.cached
    assert kept() == [store.fetch("toy")] == [store.home() / "toy" / f"{TOY.sha256[:16]}.safetensors"]
    assert [request.path for request in hub.asked] == [ADDRESS]


def test_the_token_is_sent_and_telemetry_is_not(hub):
    store.fetch("toy")
    [request] = hub.asked
    assert request.headers["Authorization"] == "Bearer hf_toy"
    assert {part.split("/")[0] for part in request.headers["User-Agent"].split("; ")} == {"unknown", "hf_hub", "python"}


def test_a_copied_folder_is_only_read(hub, tmp_path, monkeypatch):
    store.fetch("toy")
    copy = shutil.copytree(store.home(), tmp_path / "copy", ignore=shutil.ignore_patterns(".lock"))
    monkeypatch.setenv("CROWDMESH_HOME", str(copy))
    assert list((copy / "toy").iterdir()) == [store.fetch("toy")] == list((copy / "toy").iterdir())
    assert len(hub.asked) == 1


@pytest.mark.parametrize("faults", [["cut"], ["cut", "no ranges"]])
def test_a_broken_connection_is_resumed(hub, faults):
    hub.faults = list(faults)
    assert store.fetch("toy").read_bytes() == WEIGHTS
    assert ranges(hub) == [None, f"bytes={CHUNK}-"]


def test_a_killed_download_is_resumed_by_the_next_run(hub):
    hub.faults = ["stall"]
    with start_fetching() as process:
        while process.poll() is None and not any(path.stat().st_size for path in kept()):
            time.sleep(0.01)
        process.kill()
    assert not TOY.cached
    assert store.fetch("toy").read_bytes() == WEIGHTS
    assert ranges(hub) == [None, f"bytes={CHUNK}-"]
    assert kept() == [TOY.path]


def test_offline_mode_opens_no_connection(hub):
    with start_fetching(HF_HUB_OFFLINE="1") as process:
        assert "offline mode is on" in process.communicate()[1].splitlines()[-1]
    assert not hub.asked


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (401, "refused.*HF_TOKEN.*401"),
        (403, "refused.*HF_TOKEN.*403"),
        (404, "not found"),
        (429, "rate limit"),
        (503, "server error"),
        ("cut", "connection broke"),
        ("stall", "timed out"),
    ],
)
def test_a_failure_is_named_and_the_next_run_recovers(hub, monkeypatch, fault, cause):
    hub.faults = [fault] * 20
    with monkeypatch.context() as impatient:
        if fault == "stall":
            impatient.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.05)
        fails(cause)
    hub.faults = []
    assert store.fetch("toy").read_bytes() == WEIGHTS


@pytest.mark.parametrize("content", [WEIGHTS[::-1], WEIGHTS[:10], WEIGHTS * 2], ids=["other", "short", "long"])
def test_a_file_with_the_wrong_sum_is_deleted(hub, content):
    hub.files[ADDRESS] = content
    fails("wrong SHA-256")
    assert not kept()


def test_no_connection_is_named_without_the_mirror_s_password(hub, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_client_at(f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}", monkeypatch)
        fails(r"^cannot download some/toy from 127.0.0.1:\d+: no connection.*needs the network")


def test_an_endpoint_that_is_no_address_is_named(hub, monkeypatch):
    point_client_at("127.0.0.1", monkeypatch)
    fails("HF_ENDPOINT")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_unknown_certificate_is_named_and_can_be_trusted(hub, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=toy -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    hub.socket = context.wrap_socket(hub.socket, server_side=True)
    point_client_at(f"https://127.0.0.1:{hub.server_port}", monkeypatch)
    fails("certificate is not trusted.*SSL_CERT_FILE")
    for unusable in (tmp_path / "gone.pem", key):
        monkeypatch.setenv("SSL_CERT_FILE", str(unusable))
        huggingface_hub.close_session()
        fails("SSL_CERT_FILE cannot be read")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert store.fetch("toy").read_bytes() == WEIGHTS


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named(hub):
    TOY.path.parent.mkdir(parents=True)
    TOY.path.with_suffix(".incomplete").symlink_to("/dev/full")
    fails("No space left.*CROWDMESH_HOME")


def test_what_a_kill_or_a_bad_copy_left_is_replaced(hub):
    TOY.path.parent.mkdir(parents=True)
    TOY.path.write_bytes(WEIGHTS[:10])
    TOY.path.with_name(".partial-0.bin").write_bytes(WEIGHTS[:10])
    assert store.fetch("toy").read_bytes() == WEIGHTS
    assert kept() == [TOY.path]


def test_a_folder_that_cannot_be_written_names_the_variable(hub):
    store.home().touch()
    fails("CROWDMESH_HOME")


def test_a_model_without_safetensors_is_refused_and_no_conversion_is_asked_for(hub, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    files = {
        "config.json": b'{"model_type": "yolos"}',
        "preprocessor_config.json": b'{"image_processor_type": "YolosImageProcessor"}',
        "pytorch_model.bin": WEIGHTS,
    }
    hub.files = {f"/some/toy/resolve/{at}/{name}": files[name] for name in files for at in ("main", TOY.revision)}
    hub.files["/api/models/some/toy"] = json.dumps({"id": "some/toy", "sha": TOY.revision, "private": False}).encode()
    with pytest.raises(InputError) as caught:
        load_pretrained("AutoModelForObjectDetection", "some/toy", "cpu")
    # A conversion starts by listing the repository's commits and pull requests.
    assert {request.path for request in hub.asked if "/resolve/" not in request.path} <= {"/api/models/some/toy"}
    assert not any(request.path.endswith(".bin") for request in hub.asked)
    assert "does not appear to have a file named model.safetensors" in str(caught.value)

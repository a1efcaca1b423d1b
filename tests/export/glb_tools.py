"""Other people's readers of glTF."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
needs_validator = pytest.mark.skipif(
    not (HERE / "validator" / "node_modules").is_dir(), reason="run: npm ci --prefix tests/export/validator"
)
needs_blender = pytest.mark.skipif(not shutil.which("blender"), reason="blender is not on PATH")


def parts_of(content):
    """A GLB's JSON, and its buffer."""
    end = 20 + struct.unpack_from("<I", content, 12)[0]
    return json.loads(content[20:end]), content[end + 8 :]


def validator_messages(path):
    return json.loads(subprocess.check_output(["node", HERE / "validator" / "validate.js", path]))["messages"]


def blender_report(script, folder):
    command = ["blender", "--background", "--factory-startup", "--python-exit-code", "1"]
    subprocess.run([*command, "--python", HERE / script], cwd=folder, check=True, timeout=300)
    return json.loads((folder / "report.json").read_text())

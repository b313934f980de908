"""The installed package as a whole: its manual, its types and its command line."""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import sluice

MANUAL = Path("docs/python.md").read_text()
BLOCKS = re.findall(r"^```python\n(.*?)^```", MANUAL, re.M | re.S)


def run(*command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_the_first_script_trains_and_names_its_missing_feed(tmp_path):
    (tmp_path / "fit.py").write_text(BLOCKS[0])
    done = run(sys.executable, "fit.py", folder=tmp_path)
    assert done.stdout == "[[21.]]\n"
    shown = re.search(r"^```\n(sluice.Error.*?)^```", MANUAL, re.M | re.S)
    assert shown[1] in done.stderr.replace(f"{tmp_path}/", "")


def test_the_rest_of_the_manual_runs_and_has_the_right_types(onnx_path, tmp_path):
    script = "".join(BLOCKS[0].splitlines(keepends=True)[:-1] + BLOCKS[1:])
    (tmp_path / "manual.py").write_text(script)
    done = run(sys.executable, "-W", "error", "manual.py", folder=tmp_path)
    assert done.returncode == 0, done.stderr

    (tmp_path / "manual.py").write_text(script + "sluice.dense(x, '3')\nsluice.relu(None)\n")
    checked = run(sys.executable, "-m", "mypy", "--strict", "manual.py", folder=tmp_path)
    lines = script.count("\n")
    assert re.findall(r"^(\S+:\d+): error", checked.stdout, re.M) == [
        f"manual.py:{lines + 1}", f"manual.py:{lines + 2}"], checked.stdout + checked.stderr


def test_a_daemon_thread_may_be_running_at_exit(tmp_path):
    script = BLOCKS[0].rpartition("print(")[0] + """
import threading, time
def serve():
    while True:
        session.run(train, {x: [[0]], y: [[1]]})
threading.Thread(target=serve, daemon=True).start()
time.sleep(0.05)
"""
    done = run(sys.executable, "-c", script, folder=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_command_line(onnx_path, tmp_path):
    program = Path(sys.executable).with_name("sluice")
    assert run(program, "--version", folder=tmp_path).stdout == f"sluice {sluice.__version__}\n"
    done = run(program, "run", onnx_path, "--feed", "input=[[1, 2, 3]]", folder=tmp_path)
    assert "[[2, 4, 6]]" in done.stdout
    assert run(program, "run", onnx_path, folder=tmp_path).returncode == 1


def test_it_needs_only_numpy_and_brings_its_licences():
    assert importlib.metadata.requires("sluice") == ["numpy>=1.24"]
    names = {file.name for file in importlib.metadata.files("sluice")}
    assert names >= {"LICENSE", "nanobind", "llvm-22-dev"}

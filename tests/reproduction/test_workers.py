import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pytest

from mmspore.reproduction.workers import Job, Workers, find_devices

WHERE = "dict(gpu=__import__('os').getenv('CUDA_VISIBLE_DEVICES'), pid=__import__('os').getpid())"


def result(name):
    return json.loads(Path(name, "result.json").read_text())


@pytest.mark.parametrize(
    ("count", "visible", "devices"),
    [(0, None, [None]), (0, "-1", [None]), (2, None, ["0", "1"]), (2, "5,3", ["5", "3"])],
)
def test_each_visible_gpu_gets_a_worker(monkeypatch, count, visible, devices):
    monkeypatch.setattr("torch.cuda.device_count", lambda: count)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert find_devices() == devices


def test_jobs_spread_over_devices_with_one_process_each():
    names = "abcdef"
    with Workers(["4", "7"]) as workers:
        futures = [workers.submit(Job(n, Path(n), partial(eval, WHERE))) for n in names]
        assert [future.result() for future in futures] == [None] * 6
    places = {(result(name)["gpu"], result(name)["pid"]) for name in names}
    assert sorted(gpu for gpu, _ in places) == ["4", "7"]


def test_a_crash_or_an_error_costs_one_job():
    work = dict(crash=partial(os._exit, 9), error=partial(int, "x"), fine=partial(dict, a=1))
    with Workers([None]) as workers:
        failures = {n: workers.submit(Job(n, Path(n), w)).result() for n, w in work.items()}
    assert "process ended" in failures["crash"]
    assert failures["error"].startswith("ValueError")
    assert "Traceback" in Path("error/log.txt").read_text()
    assert (failures["fine"], result("fine")) == (None, dict(a=1))


def test_an_unguarded_script_runs_once_and_its_worker_ends_when_it_is_killed():
    Path("script.py").write_text("""
import os, pathlib, time
from mmspore.reproduction.workers import Job, Workers
with open("starts", "a") as file:
    file.write("x")
workers = Workers([None])
workers.submit(Job("first", pathlib.Path("first"), lambda: dict(pid=os.getpid()))).result()
workers.submit(Job("long", pathlib.Path("long"), lambda: time.sleep(600)))
print("started", flush=True)
time.sleep(600)
""")
    with subprocess.Popen([sys.executable, "script.py"], stdout=subprocess.PIPE) as script:
        try:
            script.stdout.readline()
            worker = psutil.Process(result("first")["pid"])
        finally:
            script.kill()
    worker.wait(timeout=60)
    assert Path("starts").read_text() == "x"

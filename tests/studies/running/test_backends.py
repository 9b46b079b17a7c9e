"""However a study runs, and whatever is killed on the way, its results are the same."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import psutil
import pytest

from tsvmopt.studies import Cell, load_study, read_store
from tsvmopt.studies.running.backends import run_locally, run_on_dask

# A declared model and a random one, in a file that workers cannot import. Where GATE is set, the
# first process to reach the latter's sixth fit writes its own and its parent's ids there,
# and waits to be killed.
MODELS = """
import os
import time
from contextlib import suppress

from sklearn.tree import ExtraTreeClassifier

import tsvmopt as tv
from tsvmopt import hinge

@tv.classifier
def Declared(f, own, rest, *, c=1.0):
    return tv.square(f(own)) + c * hinge(1 + f(rest)) + tv.square(f.coef)

class Gated(ExtraTreeClassifier):
    def fit(self, X, y):
        if "GATE" in os.environ:
            os.environ["FITS"] = os.environ.get("FITS", "") + "."
            if len(os.environ["FITS"]) == 6:
                with suppress(FileExistsError):
                    os.mkdir(os.environ["GATE"])
                    os.mkdir(os.path.join(os.environ["GATE"], f"{os.getpid()} {os.getppid()}"))
                    time.sleep(60)
        return super().fit(X, y)

class Crashing(Gated):
    def fit(self, X, y):
        if self.max_depth == 1:
            os._exit(1)
        return super().fit(X, y)
"""
STUDY = """
from loose_models import Declared, Gated
from tsvmopt.studies import Model, ModelStudy

models = [Gated, Model(Declared, grid={"c": [0.1, 10]})]
study = ModelStudy(["iris", "two_moons"], models, noise=[{}, {"labels": 0.2}], split={"folds": 3})
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "loose_models.py").write_text(MODELS)
    (folder / "study.py").write_text(STUDY)
    yield folder / "study.py"
    sys.modules.pop("loose_models", None)


@pytest.fixture(scope="module")
def unbroken(path):
    results = load_study(path).run(n_jobs=1)
    assert results.failed.empty
    return untimed(results)


@pytest.fixture
def python(tmp_path):
    """Starts Python processes that stop at the gate, and ends them after the test."""
    started = []

    def start(*arguments):
        environment = {**os.environ, "GATE": str(tmp_path / "gate")}
        started.append(
            subprocess.Popen([sys.executable, *arguments], cwd=tmp_path, env=environment)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def untimed(results):
    return results.frame.drop(columns=["fit_seconds", "cell_seconds"])


def wait_for(find):
    deadline = time.monotonic() + 90
    while not (found := find()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def kill_at_gate(folder, processes):
    [mark] = wait_for(lambda: list(folder.glob("gate/*")))
    own, parent = map(int, mark.name.split())
    [victim] = [process for process in processes if process.pid in (own, parent)]
    victim.kill()
    victim.wait()
    if victim.pid == parent:
        os.kill(own, signal.SIGTERM)


def test_killed_and_resumed_on_two_processes(path, unbroken, python, tmp_path):
    script = "import sys, tsvmopt.studies as s; s.load_study(sys.argv[1]).run('store', n_jobs=1)"
    kill_at_gate(tmp_path, [python("-c", script, str(path))])
    assert len(read_store(tmp_path / "store")) == 10
    resumed = load_study(path).run(tmp_path / "store", n_jobs=2)
    assert (resumed.reused, resumed.computed) == (10, 14)
    pd.testing.assert_frame_equal(untimed(resumed), unbroken, check_exact=True)


def test_a_cell_that_crashes_its_process_fails_alone(path):
    crashing = path.with_name("crashing.py")
    crashing.write_text(
        "from loose_models import Crashing\n"
        "from tsvmopt.studies import Model, ModelStudy\n"
        "models = [Model(Crashing, name=f'{n}', params={'max_depth': n}) for n in (1, 2)]\n"
        "study = ModelStudy('two_moons', models, split={'train': 0.5})\n"
    )
    frame = load_study(crashing).run(n_jobs=2).frame
    assert list(frame["error"]) == [
        "the process crashed or ran out of memory (exit status 1)",
        None,
    ]


def test_on_dask_with_a_worker_killed(path, unbroken, python, tmp_path):
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    loopback += ["--scheduler-file", "scheduler.json"]
    python("-m", "dask", "scheduler", "--port", "0", *loopback)
    worker = ["-m", "dask", "worker", "--nthreads", "1", "--no-nanny", *loopback]
    workers = [python(*worker), python(*worker)]
    card = tmp_path / "scheduler.json"
    wait_for(lambda: card.exists() and card.read_text().endswith("}"))
    address = json.loads(card.read_text())["address"]
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=90)

    with ThreadPoolExecutor() as threads:
        killing = threads.submit(kill_at_gate, tmp_path, workers)
        results = load_study(path).run(tmp_path / "store", scheduler=address)
        killing.result()
    assert sorted(worker.poll() is None for worker in workers) == [False, True]
    assert len(read_store(tmp_path / "store")) == 24
    pd.testing.assert_frame_equal(untimed(results), unbroken, check_exact=True)


def test_stopping_a_run_ends_its_processes():
    cells = [Cell(str(wait), {}, lambda wait: time.sleep(wait) or {}, wait) for wait in (0, 60, 60)]
    before = set(psutil.Process().children())
    with closing(run_locally(cells, 2)) as finished:
        assert next(finished)[0] is cells[0]
    assert set(psutil.Process().children()) <= before


def test_a_worker_that_lacks_a_package_stops_the_run():
    class Absent:
        def __reduce__(self):
            return __import__, ("no_such_package",)

    with pytest.raises(ModuleNotFoundError, match="no_such_package"):
        list(run_locally([Cell("key", {}, Absent())], 2))


def test_dask_blames_only_the_cell_that_crashes(tmp_path):
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    started, crashed = str(tmp_path / "started"), str(tmp_path / "crashed")

    def healthy(shared):  # It is still running at the crash.
        os.mkdir(started)
        while not os.path.exists(crashed):
            time.sleep(0.01)
        time.sleep(0.2)
        return {"value": shared}

    def fatal(shared):
        while not os.path.exists(started):
            time.sleep(0.01)
        os.mkdir(crashed)
        os._exit(1)

    works = {"healthy": healthy, "fatal": fatal, "later": lambda shared: {"value": shared}}
    cells = [Cell(name, {}, work, shared=7) for name, work in works.items()]
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    settings = {
        "distributed.scheduler.allowed-failures": 0,
        "distributed.deploy.lost-worker-timeout": "10m",
    }
    with (
        pytest.importorskip("dask").config.set(settings),
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
    ):
        finished = list(run_on_dask(cells, cluster.scheduler_address))
        # A cell whose Dask worker is lost has no outcome, so the next run takes it up.
        lost = Cell("lost", {}, lambda shared: os.kill(os.getppid(), signal.SIGKILL))
        with pytest.raises(ConnectionError, match="run the study again"):
            next(run_on_dask([lost], cluster.scheduler_address))
    assert sorted((cell.key, each.values.get("value"), each.error) for cell, each in finished) == [
        ("fatal", None, "the process crashed or ran out of memory (exit status 1)"),
        ("healthy", 7, None),
        ("later", 7, None),
    ]

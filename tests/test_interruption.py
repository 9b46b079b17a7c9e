"""Ctrl-C, a memory cap and a terminal, each with a real process."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pytest

from tsvmopt.modeling import factorisations
from tsvmopt.modeling.interruption import in_threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and limits")

# Left alone, each of these fits would outlast the test by far.
ENDLESS_FITS = """
import os, signal, sys, threading, time
from hashlib import pbkdf2_hmac
import numpy as np
import tsvmopt as tv
from tsvmopt.solvers import OSQP, Solver

signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(3000, 20))
y = X[:, 0] > X[:, 1] ** 2

def ctrl_c_soon():
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()

class Spinning(Solver):
    def run(self, problem, settings):
        if once.acquire(blocking=False):
            ctrl_c_soon()
        while True:
            time.sleep(0.01)

class Unsatisfied(OSQP):
    def call(self, program, settings):
        ctrl_c_soon()
        return super().call(program, settings)

class Compiled(Solver):
    def run(self, problem, settings):
        ctrl_c_soon()
        pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

never = {"max_iter": 2**31 - 1, "check_termination": 0}
for solver, n_jobs in [(Spinning(), 1), (Spinning(), 2), (Unsatisfied(options=never), 1)]:
    once = threading.Lock()
    try:
        tv.TBSVM(solver=solver, n_jobs=n_jobs).fit(X, y)
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
    for thread in threading.enumerate():
        if thread is not threading.main_thread():
            thread.join()
tv.TBSVM(solver=Compiled()).fit(X, y)
"""

UNDER_A_CAP = """
import resource
import numpy as np, psutil
import tsvmopt as tv

X = np.random.default_rng(0).normal(size=(4000, 3))
y = X[:, 0] > 0
model = tv.LSTSVM(kernel="rbf")
cap = psutil.Process().memory_info().vms + 4 * 10**8
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    model.fit(X, y)
except ValueError as error:
    print(error)
"""

STUCK_MODEL = """
from hashlib import pbkdf2_hmac
import tsvmopt as tv
from tsvmopt.modeling.interruption import interruptibly

def never(rows):
    interruptibly(lambda: print("solving") or pbkdf2_hmac("sha512", b"", b"", 2**31 - 1))

@tv.classifier
def Stuck(f, own, rest):
    return tv.square(f(own)) + tv.hinge(1 + f(rest), weights=rest.compute(never))
"""


def python(code, status=0):
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert run.returncode == status, run.stderr
    return run


@linux_only
def test_ctrl_c_ends_a_fit_and_its_threads():
    assert python(ENDLESS_FITS, -signal.SIGINT).stderr.splitlines().count("stopped") == 3


@linux_only
def test_a_kernel_beyond_a_memory_cap_is_refused():
    refusal = python(UNDER_A_CAP).stdout
    assert "4,000 x 4,000" in refusal
    assert "set landmarks=" in refusal


@linux_only
def test_a_terminal_shows_progress_and_ctrl_c_keeps_the_old_model(tmp_path):
    (tmp_path / "stuck.py").write_text(STUCK_MODEL)
    (tmp_path / "old.tsvm").write_bytes(b"last week's model")
    screen, terminal = os.openpty()
    with subprocess.Popen(
        [
            sys.executable,
            "-m",
            "tsvmopt",
            "fit",
            "iris",
            "--model=stuck.py:Stuck",
            "--out=old.tsvm",
        ],
        cwd=tmp_path,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as command:
        os.close(terminal)
        shown = b""
        while b"solving" not in shown:
            shown += os.read(screen, 4096)
        time.sleep(0.3)  # for the compiled call to begin
        command.send_signal(signal.SIGINT)
        try:
            assert command.wait(timeout=60) == 130
        finally:
            command.kill()
    os.close(screen)
    assert re.search(rb"\d:\d\d:\d\d", shown)
    assert (tmp_path / "old.tsvm").read_bytes() == b"last week's model"
    assert {path.name for path in tmp_path.iterdir()} == {"stuck.py", "old.tsvm"}


def test_results_keep_the_order_of_their_jobs():
    second_done = threading.Event()
    assert in_threads([second_done.wait, second_done.set, lambda: 3], 2) == [True, None, 3]


def test_a_jobs_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_threads([lambda: 1, lambda: 1 / 0], 2)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("long_from", [0, np.inf])
def test_factorisations_are_right_by_either_route(monkeypatch, long_from, order):
    monkeypatch.setattr(factorisations, "_LONG_FROM", long_from)
    B = np.array(np.random.default_rng(0).normal(size=(7, 4)), order=order)
    singular = B @ B.T
    A = singular + np.eye(7)

    R, failed = factorisations.cholesky(A.copy(order))
    assert not failed and factorisations.cholesky(-A)[1]
    np.testing.assert_allclose(R, np.linalg.cholesky(A).T)
    solved = factorisations.solve_transposed(R.copy(order), B, overwrite=False)
    np.testing.assert_allclose(R.T @ solved, B)
    R, pivots = factorisations.pivoted_cholesky(singular)
    assert len(R) == 4
    np.testing.assert_allclose(R.T @ R, singular[pivots][:, pivots])

"""The best of several whole processes. A first fit is TBSVM on wine, with scikit-learn already
imported: once with no compiled code in numba's cache, and once with it.
"""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from solvers.benchmarks.measuring import timed

FIRST_FIT = """
from time import perf_counter
from sklearn.datasets import load_wine
import tsvmopt as tv
data, model, began = load_wine(return_X_y=True), tv.TBSVM(), perf_counter()
model.fit(*data)
print(perf_counter() - began)
"""


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def main():
    numpy = timed(lambda: python("-c", "import numpy"))[0]
    for name, arguments in [
        ("import tsvmopt", ("-c", "import tsvmopt")),
        ("tsvmopt --help", ("-m", "tsvmopt", "--help")),
    ]:
        seconds = timed(lambda arguments=arguments: python(*arguments))[0]
        print(f"{name:22} {seconds:6.3f} s, {seconds / numpy:.2f} times import numpy")
    with TemporaryDirectory() as cache:
        for name in ("first fit, compiling", "first fit, cached"):
            seconds = float(python("-c", FIRST_FIT, env={**os.environ, "NUMBA_CACHE_DIR": cache}))
            print(f"{name:22} {seconds:6.3f} s")

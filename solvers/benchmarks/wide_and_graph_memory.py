"""The peak memory of a whole process that fits a wide TSFM, or a tall ARLEBTSVM. Linux only."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import tsvmopt as tv
from tsvmopt.studies.generators import point_sets, sparse_gaussian

LIMIT = 10**9


def tsfm():
    return tv.TSFM(directions=100_000), *point_sets(500, p=3)


def arlebtsvm():
    return tv.ARLEBTSVM(), *sparse_gaussian(50_000, p=20)


def peak_bytes(case):
    model, X, y = case()
    model.fit(X, y).predict(X)
    assert all(each.status == "optimal" for each in model.solutions_)
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main():
    for title, case in [
        ("TSFM, 500 sets, 100,000 sampling points", tsfm),
        ("ARLEBTSVM, 50,000 x 20", arlebtsvm),
    ]:
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as fresh:
            peak = fresh.submit(peak_bytes, case).result()
        print(f"{title}: {peak / 1e6:.0f} MB, {peak / LIMIT:.2f} of 1 GB")


if __name__ == "__main__":
    main()

"""The line that a command draws on a terminal."""

import sys

from tsvmopt.cli.output import working
from tsvmopt.runtime import progress


def test_a_solvers_progress_stays_on_the_commands_line(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET", 0.0)
    monkeypatch.setattr(progress, "_PAUSE", 0.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with working(), progress.progress("smo") as show:
        for step in range(20):
            show(f"gap {step}")
    assert capsys.readouterr().err.count("\n") <= 1

"""Checks of derivations by hand: duals, recovery formulas, KKT systems and screening rules."""

from tsvmopt.studies.checks.dual import check_dual
from tsvmopt.studies.checks.files import check_file
from tsvmopt.studies.checks.hand_dual import HandDual
from tsvmopt.studies.checks.instance import Instance
from tsvmopt.studies.checks.kkt import check_kkt
from tsvmopt.studies.checks.report import Condition, Finding, Report, Verdict

__all__ = [
    "Condition",
    "Finding",
    "HandDual",
    "Instance",
    "Report",
    "Verdict",
    "check_dual",
    "check_file",
    "check_kkt",
]

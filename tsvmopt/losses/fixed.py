"""The losses with no parameter from which rewrites and solvers build terms of their own."""

from tsvmopt.losses import catalogue
from tsvmopt.losses.plq import PLQ

LINEAR, SQUARE, HINGE = PLQ(*catalogue.linear()), PLQ(*catalogue.square()), PLQ(*catalogue.hinge())
NON_POSITIVE, ZERO = PLQ(*catalogue.non_positive()), PLQ(*catalogue.zero())

"""Data files, data sets and saved models."""

from tsvmopt.io.dataset import Dataset, read_dataset
from tsvmopt.io.errors import DataError
from tsvmopt.io.formats import BUILT_IN_DATASETS
from tsvmopt.io.options import ReadOptions
from tsvmopt.io.preprocessing import Preprocessor, Schema
from tsvmopt.io.samples import Samples, read_samples

__all__ = [
    "BUILT_IN_DATASETS",
    "DataError",
    "Dataset",
    "Preprocessor",
    "ReadOptions",
    "Samples",
    "Schema",
    "read_dataset",
    "read_samples",
]

"""The place from which the first release's notebooks import these names."""

from dangerband_core.results import COLUMNS, KEYS, NUMBERS, as_rows, read_reported, select

__all__ = ["COLUMNS", "KEYS", "NUMBERS", "as_rows", "read_reported", "select"]

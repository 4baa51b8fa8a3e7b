"""The numbers in a finding. Each is a link that names one cell of a saved table, and must equal it.

    [−0.22](../figures/confirm/claim2_danger_band/table1.csv "Measured · SmolLM2-1.7B → Δ(32)")

The link's title has the labels that begin the cell's row, and then its column.
"""

import os
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from dangerband_core import paths
from dangerband_core.notebook.results import read_table

_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_VALUE = re.compile(rf"(?P<value>{_NUMBER})(?P<unit>%| points?)?(?P<interval> \[[^]]*\])?(?: \*)?")
BOUND = re.compile(
    r"\[(?P<said>[^][]*(?:\[[^]]*\])?)\]"
    r'\((?P<table>[^)\s]+\.csv) "(?P<row>(?:[^"\\]|\\.)*) → (?P<column>(?:[^"\\]|\\.)*)"\)'
)
# A result has a decimal point or a unit. A whole number is a dose, a count or a name.
_RESULT = re.compile(r"(?<![\w.§-])[-+−]?\d+(?:(?:\.\d+)?(?:%| points?\b)|\.\d+(?![\w.]*\w))")
_CODE_OR_ADDRESS = re.compile(r"`[^`]*`|\]\([^)]*\)")


class _NoSuchCell(Exception):
    """A link names no cell, or several."""


def faults_in(finding: str, folder: Path) -> Iterator[str]:
    """A sentence for each number that is wrong or names no cell. Links start from `folder`."""
    for link in BOUND.finditer(finding):
        where = f"{Path(link['table']).name}, {link['row']} → {link['column']}"
        try:
            cell = _cell(folder / link["table"], link["row"], link["column"])
        except _NoSuchCell as error:
            yield f"the finding says {link['said']} of {where}, but {error}."
            continue
        if not _agrees(link["said"], cell):
            yield f"the finding says {link['said']}, and {where} is {cell}."
    prose = _CODE_OR_ADDRESS.sub(" ", BOUND.sub(" ", finding))
    for result in _RESULT.findall(prose):
        yield f"the finding says {result}, and does not link it to a cell of a table."


def _cell(file: Path, row: str, column: str) -> str:
    """The text of the one cell with these labels."""
    file = Path(os.path.normpath(file.absolute()))
    if not file.is_file():
        # A working copy has no tables of the notebooks that it has not executed yet.
        file = paths.SHIPPED.joinpath(*file.parts[-4:])
    if not file.is_file():
        raise _NoSuchCell("there is no such table")
    table = read_table(file)
    labels = row.replace('\\"', '"').split(" · ")
    column = column.replace('\\"', '"')
    if column not in table:
        raise _NoSuchCell("the table has no such column")
    lines = ([text for text in cells if text] for cells in table.to_numpy())
    cells = table[column][[line[: len(labels)] == labels for line in lines]]
    if len(cells) != 1:
        raise _NoSuchCell(f"{len(cells)} rows begin with those labels")
    return str(cells.iloc[0])


def _agrees(said: str, cell: str) -> bool:
    """Whether a finding's number is the cell's, with its sign and with its interval if it has one.

    "22%" is 0.22. "22 points" is the size of a change, and so is 0.22 or −0.22.
    """
    ours = _VALUE.fullmatch(said.replace("−", "-"))
    theirs = _VALUE.fullmatch(cell)
    if not (ours and theirs) or ours["interval"] not in (None, theirs["interval"]):
        return False
    value = Decimal(ours["value"])
    shown = Decimal(theirs["value"])
    if theirs["unit"]:
        return ours["unit"] == theirs["unit"] and value == shown
    if ours["unit"] == "%":
        return value == shown * 100
    # The 16 of "16 to 22 points" has no unit of its own.
    is_size = ours["unit"] or ("." in theirs["value"] and ours["value"].isdigit())
    if is_size:
        return value == (abs(shown) if ours["value"][0].isdigit() else shown) * 100
    return value == shown and value.is_signed() == shown.is_signed()

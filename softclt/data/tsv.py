"""The UCR table: a series per row, its class label first, padded with NaN."""

import csv
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from softclt.data import text
from softclt.data.dataset import Split

_LABEL_NAMES = {"label", "labels", "class", "target", "y"}
_SUMMARY_NAMES = {"total", "totals", "grand total", "sum", "mean", "average"}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")

Row = tuple[text.Line, list[str]]


def read_tsv(path: Path) -> Split:
    rows = _without_heading(_split_cells(text.read_lines(path, ("#",))))
    decimal_commas = _has_decimal_commas(rows)
    records = []
    for line, (first, *cells) in rows:
        if decimal_commas:
            cells = [cell.replace(",", ".") for cell in cells]
        label = text.parse_label(first)
        if re.fullmatch(r"[+-]?\d*[.,]\d+([eE][+-]?\d+)?", label):
            raise line.error(f"the first column must be the class label, and it holds {label}.")
        records.append(text.Record(line, [text.parse_values(cells, line)], label))
    if records and records[-1].label.lower() in _SUMMARY_NAMES:
        line, _, label = records[-1]
        if all(record.label != label for record in records[:-1]):
            raise line.error(f"the row {label!r} is a summary, not a series. Remove it.")
    text.require_equal_lengths(records, "Pad shorter series with NaN.")
    return text.assemble(path, records)


def _split_cells(lines: list[text.Line]) -> list[Row]:
    # The middle line is the least likely to be a title or to be cut short.
    sample = lines[len(lines) // 2].text if lines else ""
    separator = next((mark for mark in "\t;|," if mark in sample), None)

    def cells(line: text.Line) -> list[str]:
        if separator is None or '"' not in line.text:
            return line.text.split(separator)
        try:
            return next(csv.reader([line.text], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise line.error(f"{error}.") from error

    return [(line, cells(line)) for line in lines]


def _number(cell: str) -> float | None:
    return text.as_number(cell.replace(",", "."))


def _is_number(cell: str) -> bool:
    return _number(cell) is not None


def _without_heading(rows: list[Row]) -> list[Row]:
    """Drop titles and column names above the first series."""
    if not rows:
        return rows
    width = len(rows[len(rows) // 2][1])
    counts = Counter(cells[0].strip() for _, cells in rows)
    numeric_labels = all(_is_number(cells[0]) for _, cells in rows[len(rows) // 2 :])
    for position, (line, cells) in enumerate(rows):
        names = [cell.strip().lower() for cell in cells]
        if not _LABEL_NAMES.isdisjoint(names[1:]) and len(cells) == width:
            raise line.error("the class label must be the first column.")
        if len(names) > 3 and names == [str(column) for column in range(len(names))]:
            continue
        if _is_number(names[0]) or (names[0] and counts[cells[0].strip()] > 1):
            return rows[position:]
        numbers = [number for number in map(_number, names[1:]) if number is not None]
        is_title = len(cells) <= width / 2 or not numbers
        # Columns may be named by their step or time, but `y` may also be the label of a class.
        names_times = names[0] in _LABEL_NAMES or (names[0] and numeric_labels)
        if not is_title and not (names_times and all(a < b for a, b in pairwise(numbers))):
            return rows[position:]
    return []


def _has_decimal_commas(rows: list[Row]) -> bool:
    with_commas = [
        (line, cell.strip())
        for line, cells in rows
        if "," in "".join(cells[1:])
        for cell in cells[1:]
        if "," in cell
    ]
    if not with_commas:
        return False
    has_points = any("." in cell for _, cells in rows for cell in cells[1:])
    if has_points or all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in with_commas):
        line, cell = with_commas[0]
        raise line.error(
            f"the comma in {cell[:40]!r} could mark decimals or thousands. "
            "Write numbers with a decimal point and no thousands separator."
        )
    return True

"""Converts each sheet of a workbook to CSV with calamine, so that the rules for text apply."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from kinema._formats.isolation import read_in_worker
from kinema._formats.protocol import (
    Content,
    Note,
    Reply,
    Request,
    check_decoded_size,
    encode,
    format_names,
)
from kinema.errors import InvalidInput

# A cell with a formula and no value, as openpyxl writes it. calamine reports it as empty.
_UNEVALUATED_CELL = re.compile(
    rb'<c r="([A-Z]+)\d+"(?![^<>]*t="str")[^<>]*><f[^<>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>'
)


def _convert_cell(value: Any) -> Any:
    if isinstance(value, float):  # A workbook has no integer type.
        return int(value) if abs(value) < 1e19 else value
    if isinstance(value, timedelta):
        return value.total_seconds()
    return " ".join(value.split()) if isinstance(value, str) else value


def _is_number(value: Any) -> bool:
    """A number may be stored as text."""
    digits = value.strip(" +-").translate({44: None, 46: None}) if type(value) is str else ""
    return isinstance(value, int | float) or digits.isdigit()


def _has_samples(rows: list[Any]) -> bool:
    """Whether at least two rows have a number."""
    matches = (row for row in rows if any(map(_is_number, row)))
    return next(matches, None) is not None and next(matches, None) is not None


def _is_parameter_list(rows: list[Any]) -> bool:
    """Whether each row with a number starts with its own name, other than a numbered one."""
    names: set[str] = set()
    for row in rows:
        if any(map(_is_number, row)):
            name = next(cell for cell in row if cell != "")
            if not (isinstance(name, str) and name[:1].isalpha()) or name in names:
                return False
            names.add(name)
    return 2 * len({re.sub(r"\d", "", name) for name in names}) > len(names)


def _count_unevaluated_formulas(request: Request) -> dict[str, Counter[bytes]]:
    """For each sheet's name, the number of formulas without a saved value in each column."""
    counts: dict[str, Counter[bytes]] = {}
    with zipfile.ZipFile(request.path) as archive:

        def read_part(name: str) -> bytes:
            check_decoded_size(archive.getinfo(name).file_size, request.source_name)
            return archive.read(name)

        relationships = ElementTree.fromstring(read_part("xl/_rels/workbook.xml.rels"))
        targets = {item.get("Id"): item.get("Target", "") for item in relationships}
        for sheet in ElementTree.fromstring(read_part("xl/workbook.xml")).iterfind(".//{*}sheet"):
            target = next(targets[value] for key, value in sheet.items() if key.endswith("}id"))
            xml = read_part(target[1:] if target.startswith("/") else f"xl/{target}")
            columns = _UNEVALUATED_CELL.findall(xml) if b"</f>" in xml else []
            counts[sheet.attrib["name"]] = Counter(columns)
    return counts


def _check_formulas(
    counts: Counter[bytes], row_count: int, source_name: str, request: Request
) -> Iterator[Note]:
    """Refuse a column that is mostly formulas without values, unless the columns are selected."""
    if counts:
        message = (
            f"{source_name}: the formulas in column {format_names([x.decode() for x in counts])} "
            "have no saved values; recalculate and save the workbook in a spreadsheet program"
        )
        if 2 * max(counts.values()) >= row_count and not request.value_columns:
            raise InvalidInput(
                f"{message}, or select other columns with {request.spell('columns')}"
            )
        yield Note(message, is_warning=True)


def _to_csv(rows: list[Any]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [cell if type(cell) is float and cell % 1 else _convert_cell(cell) for cell in row]
        for row in rows
    )
    return encode(text.getvalue())


def read_excel(request: Request) -> list[Reply]:
    """Read the file in a worker, since calamine aborts if a sheet's range exceeds the memory."""
    return read_in_worker(_decode_workbook, request)


def _decode_workbook(request: Request) -> Iterator[Reply]:
    """Read every visible sheet that has samples. An error value, such as #DIV/0!, is missing."""
    sheets = {}
    with request.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        names = workbook.sheet_names
        for sheet in workbook.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
                sheets[sheet.name] = workbook.get_sheet_by_name(sheet.name).to_python(False)
    try:
        formulas = _count_unevaluated_formulas(request)
    except (KeyError, zipfile.BadZipFile):  # calamine also reads other formats, such as .xls.
        formulas = {}
    source_names = {
        name: request.source_name + (f", sheet {name}" if len(names) > 1 else "") for name in sheets
    }
    candidates = {name: rows for name, rows in sheets.items() if _has_samples(rows)}
    recordings = {
        name: rows for name, rows in candidates.items() if not _is_parameter_list(rows)
    } or candidates
    for name, rows in (recordings or sheets).items():
        counts = formulas.get(name, Counter())
        yield from _check_formulas(counts, len(rows), source_names[name], request)
    if not recordings:
        raise InvalidInput(f"{request.source_name} has no visible sheet with rows of numbers")
    if skipped := [name for name in names if name not in recordings]:
        yield Note(f"Sheets not read in {request.source_name}: {format_names(skipped)}")
    for name, rows in recordings.items():
        yield Content(source_names[name], "Excel workbook", _to_csv(rows))

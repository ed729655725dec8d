"""The rows of a table as people save it: a workbook, CSV, TSV or JSON, with their own names for the columns."""

import codecs
import csv
import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from vedute.errors import VeduteError

MAX_TABLE_BYTES = 2**30

Headings = Mapping[str, Sequence[str]]

_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 100
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# What spreadsheets save. A few accents cannot tell the Latin code pages apart: "España" is also "Espańa".
_OTHER_LATIN = ("cp1250", "cp1254", "cp1257")
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", *_OTHER_LATIN),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "big5hkscs", "cp949"),
)
_SAVE_AGAIN = 'save it as .xlsx or "CSV UTF-8"'
_FORMULA_GUARD = re.compile(r"^'(?=[-=+@\t\r])")  # what exports put before a name such as "@ada/1.jpg"
NO_VALUE = frozenset({"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n"})


@dataclass(frozen=True)
class Row:
    """One row. `cells` is keyed by the caller's names for the columns, and leaves out those with no value."""

    where: str  # the file and line, for messages
    cells: dict[str, str]
    headings: tuple[str, ...] = ()  # all of them, as written
    values: Sequence[str] = ()

    def error(self, column: str, problem: object) -> VeduteError:
        return VeduteError(f'{self.where}: "{self.cells[column][:80]}" {problem}')


def read_table(path: str | os.PathLike, columns: Headings, *, required: Sequence[str]) -> list[Row]:
    """Read the wanted columns of a table, or raise `VeduteError` with the line and the remedy.

    `columns` gives the headings accepted for each column, the best first, in lower case and without spaces or
    punctuation. The header is the first row that has the `required` ones. A JSON list in a cell becomes lines.
    """
    path = Path(path)
    if path.suffix.lower() in _WORKBOOKS:
        rows = _workbook_rows(path, columns, required)
    else:
        is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
        rows = (_json_rows if is_json else _delimited_rows)(path, text_of(path), columns, required)
    return [row for row in rows if row.cells]


def text_of(path: Path) -> str:
    """A workbook's text is its sheets as CSV."""
    if path.suffix.lower() in _WORKBOOKS:
        return "".join(_sheets(path).values())
    import chardet

    data = _bytes_of(path)
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    if codecs.lookup(encoding).name in _OTHER_LATIN:
        for number, line in enumerate(data.splitlines(), 1):
            for word in re.findall(rb"[\w\x80-\xff]{1,80}", b"" if line.isascii() else line):
                if (one := word.decode(encoding, "replace")) != (other := word.decode("cp1252", "replace")):
                    raise VeduteError(f'{path}, line {number}: "{one}" could also be "{other}"; {_SAVE_AGAIN}')
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeError:
        raise VeduteError(f"{path} is not text in one encoding; {_SAVE_AGAIN}") from None


def _bytes_of(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise VeduteError(f"{path} is larger than the limit of {MAX_TABLE_BYTES // 2**30} GiB; split it")
        return path.read_bytes()
    except OSError as error:
        raise VeduteError(f"cannot read {path}: {error.strerror}") from error


def _sheets(path: Path) -> dict[str, str]:
    """The visible sheets by name, as CSV."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(_bytes_of(path)))
        for name in (sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible):
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(map(_as_typed, row) for row in rows)
            sheets[name] = text.getvalue()
    except BaseException as error:  # a Rust panic is no `Exception`, and its class cannot be imported
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise VeduteError(f"{path} is damaged, has a password or is no workbook ({error}); save it again") from None
    return sheets


def _as_typed(cell: object) -> object:
    """Workbooks hold the year 1987 and the photo 12 as floats."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    return str(cell).upper() if isinstance(cell, bool) else cell


def _workbook_rows(path: Path, columns: Headings, required: Sequence[str]) -> Iterator[Row]:
    """The sheet that names the most columns, and any that head the required ones in the same way."""
    found = []
    for sheet, text in _sheets(path).items():
        if header := _find_header(text, columns, required):
            places = locate(header[2], columns)
            found.append((len(places), [header[2][places[column][0]].lower() for column in required], sheet, text))
    if not found:
        raise _no_header(path, columns, required)
    best = max(found, key=lambda each: each[0])[1]
    for _, headings, sheet, text in found:
        if headings == best:
            yield from _delimited_rows(path, text, columns, required, sheet)


def has_header(text: str, columns: Headings) -> bool:
    """Whether some row near the top names all the columns."""
    return _find_header(text[: 2**16], columns, list(columns)) is not None


def locate(headings: Sequence[str], columns: Headings) -> dict[str, list[int]]:
    """For each column that is present, where its best heading stands."""
    # "Latitude (deg)", exiftool's "EXIF:Artist" and "Date_Taken" lose their decoration, but "(UTC)" has a meaning.
    plain = [re.sub(r"^\w+:(?=\w)|[(\[](?!utc).*?[)\]]|[\W_]", "", heading.lower().strip()) for heading in headings]
    best = {column: next((name for name in names if name in plain), None) for column, names in columns.items()}
    return {column: [i for i, name in enumerate(plain) if name == found] for column, found in best.items() if found}


def _row(where: str, headings: tuple[str, ...], values: Sequence[str], places: Mapping[str, list[int]]) -> Row:
    cells: dict[str, str] = {}
    for column, indices in places.items():
        for index in indices:
            value = values[index].strip() if index < len(values) else ""
            if value.lower() not in NO_VALUE and cells.setdefault(column, value) != value:
                raise VeduteError(f"{where}: two columns give the {column}, and they differ; remove or rename one")
    return Row(where, cells, headings, values)


def _no_header(path: Path, columns: Headings, required: Sequence[str]) -> VeduteError:
    wanted = " and ".join(f"one of {', '.join(columns[column][:6])}" for column in required)
    return VeduteError(f"{path}: found no column named {wanted}; add or rename the heading")


def _split(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Rows with the line that each starts on. A `csv.Error` is raised with that line as its second argument."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line, has_guards = 1, "'" in text
    try:
        for values in reader:
            yield line, [_FORMULA_GUARD.sub("", value) for value in values] if has_guards else values
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(str(error), line) from None


def _find_header(text: str, columns: Headings, required: Sequence[str]) -> tuple[str, int, list[str]] | None:
    """The separator, line and headings of the row that names the most columns."""
    best, most = None, (0, False)
    top = text[: 2**16]
    for separator in _SEPARATORS:
        for line, headings in islice(_split(top, separator, strict=False), _ROWS_ABOVE_HEADER):
            places = locate(headings, columns)
            fit = len(places), sum(map(bool, headings)) > 1  # a title such as "Image" stands alone
            if fit > most and all(column in places for column in required):
                best, most = (separator, line, headings), fit
    return best


def _delimited_rows(
    path: Path, text: str, columns: Headings, required: Sequence[str], sheet: str | None = None
) -> Iterator[Row]:
    try:
        header = _find_header(text, columns, required)
        if header is None:
            raise _no_header(path, columns, required)
        separator, header_line, headings = header
        places, written = locate(headings, columns), tuple(headings)
        below = text.split("\n", header_line - 1)[-1]
        for row, (line, values) in enumerate(_split("\n" * (header_line - 1) + below, separator, strict=True), 1):
            where = f"{path}, line {line}" if sheet is None else f'{path}, sheet "{sheet}", row {row}'
            is_comment = len(values) > 0 and values[0].startswith("# ")
            if values == headings or is_comment:  # tables that were joined end to end repeat their header
                continue
            if any(value.strip() for value in values[len(headings) :]):
                raise VeduteError(
                    f"{where}: {len(values)} cells under {len(headings)} headings; "
                    f"put double quotes around values that contain {separator!r}"
                )
            yield _row(where, written, values, places)
    except csv.Error as error:
        problem, line = error.args
        raise VeduteError(f"{path}, line {line}: cannot split the row ({problem}); check its double quotes") from None


def _json_rows(path: Path, text: str, columns: Headings, required: Sequence[str]) -> Iterator[Row]:
    places_by_keys: dict[tuple[str, ...], dict[str, list[int]]] = {}
    for number, record in enumerate(_json_records(path, text, columns[required[0]][0]), start=1):
        where = f"{path}, record {number}"
        if not isinstance(record, dict):
            raise VeduteError(f'{where}: expected an object such as {{"{columns[required[0]][0]}": ...}}')
        flat = _flattened(record)
        keys = tuple(flat)
        if keys not in places_by_keys:
            places_by_keys[keys] = locate(keys, columns)
        yield _row(where, keys, [_as_cell(value) for value in flat.values()], places_by_keys[keys])
    if not any(all(column in places for column in required) for places in places_by_keys.values()):
        raise _no_header(path, columns, required)


def json_row(where: str, record: dict[str, object], columns: Headings) -> Row:
    flat = _flattened(record)
    return _row(where, tuple(flat), [_as_cell(value) for value in flat.values()], locate(tuple(flat), columns))


def _flattened(record: dict[str, object]) -> dict[str, object]:
    """{"location": {"lat": ...}} counts as {"lat": ...}."""
    nested = {key: item for value in record.values() if isinstance(value, dict) for key, item in value.items()}
    return nested | {key: value for key, value in record.items() if not isinstance(value, dict)}


def _json_records(path: Path, text: str, key_heading: str) -> list[object]:
    """The records of a list, of an object that holds one list, of an object keyed by name, or of JSON Lines."""
    decoder, documents = json.JSONDecoder(), []
    content = re.compile(r"\S")
    position = 0
    try:
        while start := content.search(text, position):
            document, position = decoder.raw_decode(text, start.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        raise VeduteError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except (ValueError, RecursionError):
        raise VeduteError(f"{path}: the JSON is nested too deeply or holds an endless number") from None
    if len(documents) != 1 or not isinstance(document := documents[0], list | dict):
        return documents
    if isinstance(document, list):
        return document
    lists = [value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1:
        return lists[0]
    if all(isinstance(value, dict) for value in document.values()):
        return [value | {key_heading: key} for key, value in document.items()]
    return [document]


def _as_cell(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(str(item) for item in value if isinstance(item, str | int | float))
    return "" if value is None or isinstance(value, dict) else str(value)

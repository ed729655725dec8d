"""The columns of the user's tables: choosing photos by them, and reading one as each photo's label."""

import operator
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from vedute.errors import UsageError
from vedute.metadata.table_rows import NO_VALUE
from vedute.queries.filters import Conditions
from vedute.queries.folders import folders
from vedute.queries.snapshot import Snapshot, cached_per_snapshot
from vedute.sources.exclusions import folded
from vedute.store.table_columns import TableColumns
from vedute.views.graph import BoolArray, IntArray

_FIELDS = ("owner", "title", "camera", "tags")  # columns with these headings are kept as fields of a photo
_CONDITION = re.compile(r"(.+?)(==|!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# A comma before just three digits may part thousands or begin a fraction.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+|(?![1-9]\d{0,2},\d{3}$)\d+,\d+)(e[-+]?\d{1,3})?", re.IGNORECASE)
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")  # but 1,000 may be a thousand
_MAX_NAMED = 12


class Column(NamedTuple):
    heading: str
    texts: list[str]  # of each code. The first is empty, and several values of one photo are lines.
    codes: IntArray  # (photos,)


@cached_per_snapshot
def _fields(snapshot: Snapshot) -> TableColumns:
    rows = (vars(photo) | {"tags": "\n".join(photo.tags)} for photo in snapshot.photos())
    return TableColumns.of([{name: row[name] for name in _FIELDS if row[name]} for row in rows])


def columns_of(table: TableColumns) -> list[Column]:
    return [Column(*column, codes) for column, codes in zip(table.values.items(), table.codes, strict=True)]


def column_called(snapshot: Snapshot, written: str) -> Column:
    """Letter case, spaces and punctuation matter only where two headings differ in nothing else."""
    columns = columns_of(snapshot.table)
    if _plain(written) in _FIELDS:
        columns += columns_of(_fields(snapshot))
    for spelled in (str.strip, _plain):
        for column in columns:
            if spelled(column.heading) == spelled(written):
                return column
    headings = list(snapshot.table.values)
    known = f"there are {', '.join(headings[:_MAX_NAMED])}" if headings else "they come from `vedute mine --metadata`"
    raise UsageError(
        f'no photo has a column called "{written.strip()}"; {known}{", ..." * (len(headings) > _MAX_NAMED)}'
    )


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", folded(heading))


def labels_by(snapshot: Snapshot, by: str, *, innermost: bool = False) -> Column:
    """Each photo's label: its cell in a column, or for "folder", its folder below its source.

    With `innermost`, train/cat and test/cat are one label, as are train/cat/images and test/cat/images.
    """
    if _plain(by) == "folder" and "folder" not in map(_plain, snapshot.table.values):
        known, of_photo = folders(snapshot)
        is_by_source = not any(folder.below for folder in known)
        texts = [(folder.source if is_by_source else folder.below).rstrip("/") for folder in known]
        while innermost and len({posixpath.basename(text) for text in texts}) == 1 and texts[0]:
            texts = [posixpath.dirname(text) for text in texts]
        column = Column("folder", list(map(posixpath.basename, texts)) if innermost else texts, of_photo)
    else:
        column = column_called(snapshot, by)
    spellings = {"": ""}
    for text in column.texts:
        spellings.setdefault(_key(text), text)
    places = {key: place for place, key in enumerate(spellings)}
    merged = np.array([places[_key(text)] for text in column.texts], np.int64)
    return Column(column.heading, list(spellings.values()), merged[column.codes])


def photos_where(snapshot: Snapshot, conditions: Conditions) -> BoolArray:
    """Shape (photos,). Every condition must hold, but of those with = on one column, any."""
    chosen = np.ones(len(snapshot.columns.node), bool)
    allowed: dict[str, BoolArray] = {}
    for heading, relation, value in _parsed(conditions):
        column = column_called(snapshot, heading)
        if relation in _COMPARISONS:
            chosen &= _compared(column, relation, value)[column.codes]
            continue
        key = _key(value)
        is_equal = np.array([key in map(_key, {text, *text.split("\n")}) for text in column.texts])[column.codes]
        if value.startswith(("<", ">")) and _NUMBER.fullmatch(value[1:].strip()) and not is_equal.any():
            raise UsageError(f'no photo has "{value}" as its {column.heading}; to compare, write {value[0]}= instead')
        if relation == "!=":
            chosen &= ~is_equal
        else:
            allowed[column.heading] = is_equal | allowed.get(column.heading, False)
    return np.logical_and.reduce([chosen, *allowed.values()])


def _parsed(conditions: Conditions) -> Iterator[tuple[str, str, str]]:
    if isinstance(conditions, Mapping):
        for heading, given in conditions.items():
            values = [given] if isinstance(given, str) or not np.iterable(given) else list(given)
            if not values:
                raise UsageError(f"where allows no value of {heading}")
            yield from ((str(heading), "=", "" if value is None else str(value)) for value in values)
        return
    for condition in [conditions] if isinstance(conditions, str) else conditions:
        if not (parts := _CONDITION.fullmatch(str(condition))):
            raise UsageError(f'where must be a condition such as label=cat or score>=0.5, not "{condition}"')
        yield parts[1], parts[2], parts[3].strip()


def _key(text: str) -> str:
    """Pandas writes the whole numbers of a column with gaps as 3.0."""
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else folded(text)


def _compared(column: Column, relation: str, value: str) -> BoolArray:
    """For each of the column's texts."""
    if not _NUMBER.fullmatch(value):
        raise UsageError(
            f'where compares numbers with {relation}, such as {column.heading}{relation}0.5, not "{value}"'
        )
    numbers = np.full(len(column.texts), np.nan)
    for code, text in enumerate(column.texts):
        if _NUMBER.fullmatch(text := text.replace("\u2212", "-")):
            numbers[code] = float(text.replace(",", "."))
        elif text.lower() not in NO_VALUE:
            raise UsageError(
                f'the column {column.heading} holds "{text[:80]}", which is no plain number such as 1234.5'
            )
    return _COMPARISONS[relation](numbers, float(value.replace(",", ".")))

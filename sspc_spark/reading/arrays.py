"""Data in memory (NumPy, pandas, polars, Arrow) as one float64 array and its `Schema`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from sspc_spark.compute.items import is_reciprocal, with_own_columns
from sspc_spark.errors import UserError
from sspc_spark.model.schema import Column, Kind, Schema
from sspc_spark.reading.columns.categories import (
    are_grades,
    category_codes,
    common_values,
    count_values,
    named_categories,
    reads_as_text,
    why_no_category,
)
from sspc_spark.reading.columns.numbers import blanked, is_numeric, read_numbers, why_unreadable
from sspc_spark.reading.names import find_names, listed, quoted


class Features(NamedTuple):
    values: np.ndarray  # rows × features, float64, C order; may be the caller's own array
    schema: Schema
    skipped: dict[str, str]  # column: why it is no feature
    names: list[str]  # of all the input's columns; x0, x1, ... where it has none
    positions: list[int]  # of each feature among those


def read_array(
    data: Any, categories: Iterable[str | int] | None = None, *, use_categories: bool = True
) -> Features:
    """Every numeric column as a number, and text, booleans and categoricals as categories.

    `categories` are the names or positions of coded ones. Without `use_categories` text is left
    out, and booleans are the numbers 0 and 1. A sparse matrix holds items, and stays sparse.
    """
    if sparse.issparse(data) and use_categories:
        if categories is not None:
            raise UserError("a sparse matrix holds items, so it takes no categories")
        return _read_items(data)
    names, cells = _opened(data)
    names = names or [f"x{position}" for position in range(cells.shape[1])]
    coded = _positions([categories] if isinstance(categories, str) else categories, names)
    if coded and not use_categories:
        raise UserError("categories are features only in the concise search")
    is_boolean = isinstance(cells, np.ndarray) and cells.dtype == bool
    if isinstance(cells, np.ndarray) and not coded and not (is_boolean and use_categories):
        schema = Schema(tuple(map(Column, names)))
        return Features(_floats(cells), schema, {}, names, list(range(len(names))))
    found = [
        _decided(name, _column(cells, position), position in coded, use_categories)
        for position, name in enumerate(names)
    ]
    skipped = {name: why for name, why in zip(names, found, strict=True) if isinstance(why, str)}
    kept = {position: own for position, own in enumerate(found) if not isinstance(own, str)}
    if not kept:
        reasons = listed([f"{name} ({why})" for name, why in skipped.items()])
        raise UserError(f"there is no column to cluster. Left out: {reasons}")
    columns, values = zip(*kept.values(), strict=True)
    return Features(np.column_stack(values), Schema(columns), skipped, names, list(kept))


def encode_array(data: Any, schema: Schema, names: Sequence[str] | None = None) -> np.ndarray:
    """New rows as `read_array` gave the fitted ones: rows × the schema's columns.

    Columns are found by name. Data without names must have the columns `names`, in that order:
    those of the fitted input, or by default the schema's.
    """
    if schema.of_items:
        return _encoded_items(_amounts(data), schema)
    own, cells = _opened(data)
    expected = list(names or schema.names)
    if own is None and cells.shape[1] != len(expected):
        raise UserError(f"X has {cells.shape[1]} features, but the model expects {len(expected)}")
    positions = find_names(schema.names, own or expected, "the model needs all its features")
    if isinstance(cells, np.ndarray) and not schema.positions(Kind.CATEGORY):
        return _floats(cells if positions == list(range(cells.shape[1])) else cells[:, positions])
    columns = zip(schema.columns, positions, strict=True)
    return np.column_stack([_encoded(column, _column(cells, at)) for column, at in columns])


def _read_items(data: Any) -> Features:
    """A square matrix whose links are returned more often than by chance is a network."""
    amounts = _amounts(data)
    names = [f"x{position}" for position in range(amounts.shape[1])]
    is_network = amounts.shape[0] == amounts.shape[1] and is_reciprocal(amounts)
    schema = Schema(tuple(Column(name, Kind.ITEM) for name in names), is_network)
    return Features(_encoded_items(amounts, schema), schema, {}, names, list(range(len(names))))


def _amounts(data: Any) -> sparse.csr_array:
    from sklearn.utils import check_array

    checked = check_array(data, accept_sparse="csr", dtype=np.float64, copy=True)
    amounts = sparse.csr_array(checked)
    amounts.sum_duplicates()
    amounts.eliminate_zeros()
    if (amounts.data < 0).any():
        raise UserError(
            "a sparse matrix holds items, whose amounts cannot be negative: "
            "for measurements, pass X.toarray()"
        )
    return amounts


def _encoded_items(amounts: sparse.csr_array, schema: Schema) -> Any:
    """Only the whole of a network's matrix says which column is a row's own."""
    rows, width = amounts.shape
    if width != len(schema.columns):
        raise UserError(f"X has {width} features, but the model expects {len(schema.columns)}")
    is_whole = schema.is_network and rows == width
    return with_own_columns(amounts, np.arange(rows)) if is_whole else amounts


def _opened(data: Any) -> tuple[list[str] | None, Any]:
    """The columns' names, if any, and the cells: an array of plain numbers or an Arrow table."""
    if hasattr(data, "iloc") and data.ndim == 2:
        labels = list(data.columns)
        is_plain = all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in data.dtypes)
        cells = data.to_numpy(np.float64) if is_plain else _table(c for _, c in data.items())
    elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        cells = pa.table(data)
        labels = cells.column_names
    else:
        from sklearn.utils import check_array  # slow to import, and frames do without

        if isinstance(data, np.ma.MaskedArray):
            data = np.where(np.ma.getmaskarray(data), np.array(None), data.data)
        cells, labels = check_array(data, dtype=None, ensure_all_finite=False), []
        cells = cells if cells.dtype.kind in "biuf" else _table(cells.T)
    if 0 in cells.shape:
        raise UserError(f"the data has {cells.shape[0]} rows and {cells.shape[1]} columns")
    if labels == list(range(len(labels))):
        return None, cells
    names = list(map(str, labels))
    name, repeats = Counter(names).most_common(1)[0]
    if repeats > 1:
        raise UserError(f"{repeats} columns are named {name!r}; rename all but one")
    return names, cells


def _table(columns: Iterable[Any]) -> pa.Table:
    return pa.table({str(position): _arrow(cells) for position, cells in enumerate(columns)})


def _arrow(cells: Any) -> pa.Array:
    """A NumPy or pandas column. One that mixes types becomes text, as a file would hold it."""
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        import pandas as pd

        text = [str(cell) for cell in cells]
        return pa.array(text, pa.string(), mask=np.asarray(pd.isna(cells)))


def _column(cells: Any, position: int) -> pa.Array:
    if isinstance(cells, np.ndarray):
        return pa.array(cells[:, position])
    return cells.column(position).combine_chunks()


def _plain(cells: pa.Array) -> pa.Array:
    """Without a dictionary, and with any kind of text as `string`."""
    if pa.types.is_dictionary(cells.type):
        return _plain(cells.dictionary).take(cells.indices)
    if isinstance(cells.type, pa.ExtensionType) and cells.type.extension_name == "pandas.interval":
        return pa.array([bin and f"{bin['left']} to {bin['right']}" for bin in cells.tolist()])
    is_text = cells.type in (pa.large_string(), pa.string_view(), pa.null())
    return cells.cast(pa.string()) if is_text else cells


def _floats(cells: np.ndarray) -> np.ndarray:
    return blanked(np.ascontiguousarray(cells, np.float64), ())


def _positions(wanted: Iterable[str | int] | None, names: list[str]) -> set[int]:
    named = [
        names[name] if isinstance(name, int | np.integer) and 0 <= name < len(names) else str(name)
        for name in (() if wanted is None else wanted)
    ]
    return set(find_names(named, names, "categories"))


def _decided(
    name: str, stored: pa.Array, coded: bool, use_categories: bool
) -> tuple[Column, np.ndarray] | str:
    """The feature and its values, or why the column is none."""
    cells = _plain(stored)
    if why := why_unreadable(cells.type):
        if coded:
            raise UserError(f"column {name!r} cannot be a category: it is {why}")
        return why
    if not coded and not (use_categories and pa.types.is_dictionary(stored.type)):
        values, words, spelling = read_numbers(cells)
        is_boolean = not use_categories and not len(words) and "state" in spelling
        if is_boolean or not reads_as_text(len(words), spelling):
            is_bare = is_numeric(cells.type)
            return Column(name), blanked(values, ()) if is_bare else _encoded(Column(name), cells)
        is_mostly_numbers = 0 < len(words) <= np.count_nonzero(~np.isnan(values))
        if is_mostly_numbers and not (
            use_categories and are_grades(count_values(cells), len(words))
        ):
            _refuse_word(name, cells, words)
    counts = count_values(cells)
    if not coded and (why := why_no_category(counts)):
        return why
    if not use_categories:
        return "categories, which only the concise search uses"
    known = named_categories(name, counts) if coded else common_values(counts)
    return Column(name, Kind.CATEGORY, known), category_codes(cells, known)


def _encoded(column: Column, stored: pa.Array) -> np.ndarray:
    cells = _plain(stored)
    if why := why_unreadable(cells.type):
        raise UserError(f"column {column.name!r} must hold a {column.kind}, but is {why}")
    if column.kind == Kind.CATEGORY:
        return category_codes(cells, column.categories)
    values, words, spelling = read_numbers(cells)
    if len(words):
        _refuse_word(column.name, cells, words)
    if "comma" in spelling and "point" in spelling:
        raise UserError(f"column {column.name!r} mixes decimal points and decimal commas")
    return blanked(read_numbers(cells, "comma").values if "comma" in spelling else values, ())


def _refuse_word(name: str, cells: pa.Array, words: np.ndarray) -> None:
    raise UserError(
        f"column {name!r} holds numbers, but has {quoted(cells[int(words[0])].as_py())} at "
        f"position {words[0]:,}. Correct that, or make it NaN if it means 'no value'"
    )

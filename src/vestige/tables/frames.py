"""Parquet files, and Polars and pandas frames."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from vestige.errors import InputError
from vestige.tables.cells import array_column, object_columns
from vestige.tables.columns import Column, Table
from vestige.tables.hints import Hints
from vestige.tables.limits import check_bytes, check_table
from vestige.tables.messages import Places, decoding
from vestige.tables.names import as_text, as_texts

if TYPE_CHECKING:
    import pandas as pd


def read_parquet(content: bytes, hints: Hints) -> Table:
    with decoding("Parquet"):
        lazy = pl.scan_parquet(content)
        check_table(lazy.select(pl.len()).collect().item(), len(lazy.collect_schema()))
        frame = lazy.collect()
        check_bytes(int(frame.estimated_size()))
        return polars_table(frame, hints)


def polars_table(frame: pl.DataFrame | pl.LazyFrame | pl.Series, hints: Hints) -> Table:
    frame = frame.to_frame() if isinstance(frame, pl.Series) else frame.lazy().collect()
    if frame.is_empty():
        raise InputError("has no rows.")
    check_table(*frame.shape)
    return Table([column for series in frame for column in _from_polars(series, hints)], "Polars frame")


def _from_polars(series: pl.Series, hints: Hints) -> list[Column]:
    dtype = series.dtype
    if dtype.is_float() or (dtype.is_integer() and not series.has_nulls()):
        return [array_column(series.name, series.to_numpy())]
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric() and not series.has_nulls():
        lengths = series.cast(pl.List(dtype.inner)).list.len()
        if lengths.n_unique() == 1 and lengths[0] and not dtype.inner.is_decimal():
            values = series.explode(empty_as_null=False).to_numpy()
            return [array_column(series.name, values.reshape(len(series), -1))]
    return object_columns(series.name, series.to_list(), Places(), hints)


def pandas_table(frame: "pd.DataFrame | pd.Series", hints: Hints) -> Table:
    """The index counts as a column unless it only numbers the rows."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    if frame.empty:
        raise InputError("has no rows.")
    check_table(*frame.shape)
    columns = []
    if frame.index.names != [None] or not np.array_equal(frame.index, np.arange(len(frame))):
        for level, name in enumerate(frame.index.names):
            columns += _from_pandas(as_text(name), frame.index.get_level_values(level), hints)
    for name, series in frame.items():
        levels = name if isinstance(name, tuple) else (name,)
        columns += _from_pandas("_".join(filter(None, map(as_text, levels))), series, hints)
    index = as_texts(frame.index.to_numpy()) if frame.index.nlevels == 1 else None
    return Table(columns, "pandas frame", index=index)


def _from_pandas(name: str, series: "pd.Series | pd.Index", hints: Hints) -> list[Column]:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return [array_column(name, series.to_numpy())]
    cells = [None if missing else cell for cell, missing in zip(series.tolist(), series.isna(), strict=True)]
    return object_columns(name, cells, Places(), hints)

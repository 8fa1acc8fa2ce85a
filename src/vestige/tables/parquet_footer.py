"""A Parquet file's sizes, from its footer. Polars reads the footer too, but does not report them.

The footer is a tree of numbered fields in Thrift's compact encoding.
"""

import io
from typing import Any

# Thrift's codes for the types that Parquet uses.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = 1, 2, 3, 4, 5, 6, 7, 8, 9, 12
# Field numbers in parquet.thrift.
_ROW_GROUPS, _COLUMNS, _META_DATA, _NUM_VALUES, _UNCOMPRESSED_SIZE = 4, 1, 3, 5, 6


def declared_sizes(content: bytes) -> tuple[int, int]:
    """How many values the file holds, those inside lists included, and their bytes once decompressed."""
    if not content.endswith(b"PAR1"):
        raise ValueError("it has no footer")
    length = int.from_bytes(content[-8:-4], "little")
    footer = _struct(io.BytesIO(content[-8 - length : -8]))
    chunks = [chunk[_META_DATA] for group in footer[_ROW_GROUPS] for chunk in group[_COLUMNS]]
    return sum(chunk[_NUM_VALUES] for chunk in chunks), sum(chunk[_UNCOMPRESSED_SIZE] for chunk in chunks)


def _struct(stream: io.BytesIO) -> dict[int, Any]:
    fields, number = {}, 0
    while header := stream.read(1)[0]:
        step, kind = divmod(header, 16)
        number = number + step if step else _signed(stream)
        fields[number] = kind == _TRUE if kind in (_TRUE, _FALSE) else _value(stream, kind)
    return fields


def _value(stream: io.BytesIO, kind: int) -> Any:
    if kind in (_I16, _I32, _I64):
        return _signed(stream)
    if kind == _STRUCT:
        return _struct(stream)
    if kind == _LIST:
        count, inner = divmod(stream.read(1)[0], 16)
        return [_value(stream, inner) for _ in range(_unsigned(stream) if count == 15 else count)]
    if kind == _BINARY:
        return stream.read(_unsigned(stream))
    if kind in (_TRUE, _FALSE, _BYTE):
        return stream.read(1)[0]
    if kind == _DOUBLE:
        return stream.read(8)[7]  # only skipped; the index fails where the footer ends early
    raise ValueError("its footer has a field of an unknown type")


def _unsigned(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError("its footer has a number without an end")


def _signed(stream: io.BytesIO) -> int:
    number = _unsigned(stream)
    return (number >> 1) ^ -(number & 1)

"""Annotations that name an array's type and axes, such as `Int32[Array, "slots loci"]`.

They are jaxtyping's, which a type checker reads as `Annotated`. Nothing checks them at run time, so they
are just that there too, and no command waits for the import.
"""

from typing import TYPE_CHECKING, Annotated

__all__ = ["Bool", "Float", "Float32", "Float64", "Int", "Int8", "Int16", "Int32", "Int64", "Shaped"]
__all__ += ["UInt", "UInt8", "UInt16", "UInt32", "UInt64"]

if TYPE_CHECKING:
    from jaxtyping import (
        Bool,
        Float,
        Float32,
        Float64,
        Int,
        Int8,
        Int16,
        Int32,
        Int64,
        Shaped,
        UInt,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
    )
else:
    globals().update(dict.fromkeys(__all__, Annotated))

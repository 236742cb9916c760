"""Adding rows of the embedding with whole-vector instructions.

Most of training is spent here, and the same addition as a numba loop takes several times as long.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

WIDTH = 32
_FLOAT_BYTES = 4
_CACHE_LINE = 64


def aligned_rows(count: int) -> NDArray[np.float32]:
    """Zeroed rows that start on cache lines: a vector that straddles two is slow to store."""
    padded = np.zeros(count * WIDTH + _CACHE_LINE // _FLOAT_BYTES, np.float32)
    start = -padded.ctypes.data % _CACHE_LINE // _FLOAT_BYTES
    return padded[start : start + count * WIDTH].reshape(count, WIDTH)


@intrinsic  # type: ignore[untyped-decorator]
def add_row(_: Any, totals: Any, total_row: Any, parts: Any, part_row: Any) -> Any:
    """`totals[total_row] += parts[part_row]`, for contiguous float32 arrays WIDTH wide."""
    row_type = ir.VectorType(ir.FloatType(), WIDTH)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(array: int, row: int) -> Any:
            data = context.make_array(signature.args[array])(
                context, builder, arguments[array]
            ).data
            rows = builder.bitcast(data, row_type.as_pointer())
            return builder.gep(rows, [arguments[row]])

        total, part = address(0, 1), address(2, 3)
        loaded = [builder.load(row, align=_FLOAT_BYTES) for row in (total, part)]
        builder.store(builder.fadd(*loaded), total, align=_FLOAT_BYTES)

    return types.void(totals, types.int64, parts, types.int64), generate

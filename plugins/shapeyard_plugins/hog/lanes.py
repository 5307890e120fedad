"""The one vector instruction that HOG needs and numba will not find: it vectorises loops, but not
a scatter."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _add_four(_context: Any, array: Any, start: Any, factor: Any, weights: Any) -> Any:
    """`array.flat[start : start + 4] += factor * weights`, unchecked and inside kernels only, for
    a C-ordered float32 array and a tuple of four float32 weights."""
    if array.dtype != types.float32 or array.layout != "C":
        return None

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        vector = ir.VectorType(ir.FloatType(), 4)
        factors = shares = ir.Constant(vector, ir.Undefined)
        for lane in range(4):
            index = ir.IntType(32)(lane)
            factors = builder.insert_element(factors, values[2], index)
            shares = builder.insert_element(shares, builder.extract_value(values[3], lane), index)
        place = builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())
        product = builder.fmul(factors, shares, flags=["contract"])
        total = builder.fadd(builder.load(place, align=4), product, flags=["contract"])
        builder.store(total, place, align=4)

    return types.none(
        array, types.uint64, types.float32, types.UniTuple(types.float32, 4)
    ), generate


add_four: Any = intrinsic(_add_four)

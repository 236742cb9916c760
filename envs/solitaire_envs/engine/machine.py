"""Steps that the processor takes at once and Python has no word for. Only kernels can call them.

They are written as LLVM's portable vector operations, because numba unrolls a short loop and then
does not vectorize it. None checks its bounds, and all arrays must be contiguous.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

PILE_LANES = 16
WORD_BITS = 64
BLOCK_BYTES = 32
CACHE_LINE = 64

_BYTE, _WORD = ir.IntType(8), ir.IntType(WORD_BITS)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, of: Any) -> Any:
    """The address of `array[index]`, as a pointer to the LLVM type `of`."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), of.as_pointer())


def _in_every_lane(builder: Any, value: Any, vector: Any) -> Any:
    if value.type != vector.element:
        value = builder.trunc(value, vector.element)
    first = builder.insert_element(vector(None), value, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _range_test(lanes: int) -> Any:
    def within(_: Any, array: Any, start: Any, low: Any, high: Any) -> Any:
        """Bit i says whether `low < array[start + i] <= high`, for an array of bytes."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values, index, low, high = arguments
            vector = ir.VectorType(_BYTE, lanes)
            loaded = builder.load(_address(context, builder, array, values, index, vector), align=1)
            is_above = builder.icmp_signed(">", loaded, _in_every_lane(builder, low, vector))
            is_within = builder.icmp_signed("<=", loaded, _in_every_lane(builder, high, vector))
            flags = builder.and_(is_above, is_within)
            bits = builder.bitcast(flags, ir.IntType(lanes))
            return builder.zext(bits, _WORD) if lanes < WORD_BITS else bits

        return types.int64(array, types.int64, types.int64, types.int64), generate

    return intrinsic(within)


which_of_16 = _range_test(PILE_LANES)
which_of_64 = _range_test(WORD_BITS)


@intrinsic  # type: ignore[untyped-decorator]
def is_one_of_16(_: Any, words: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        quarter = ir.VectorType(_WORD, 4)
        wanted, found = _in_every_lane(builder, arguments[1], quarter), []
        for start in range(0, 16, quarter.count):
            address = _address(context, builder, words, arguments[0], _WORD(start), quarter)
            found.append(builder.icmp_unsigned("==", builder.load(address, align=1), wanted))
        flags = builder.bitcast(functools.reduce(builder.or_, found), ir.IntType(quarter.count))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return types.boolean(words, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def write_64_flags(_: Any, array: Any, start: Any, bits: Any) -> Any:
    """Set the byte `array[start + i]` to bit i."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, index, word = arguments
        vector = ir.VectorType(_BYTE, WORD_BITS)
        flags = builder.zext(builder.bitcast(word, ir.VectorType(ir.IntType(1), WORD_BITS)), vector)
        builder.store(flags, _address(context, builder, array, values, index, vector), align=1)

    return types.void(array, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy_items(_: Any, target: Any, at: Any, source: Any, start: Any, count: Any) -> Any:
    """`target[at : at + count] = source[start : start + count]`, of one element type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to = _address(context, builder, target, arguments[0], arguments[1], _BYTE)
        fro = _address(context, builder, source, arguments[2], arguments[3], _BYTE)
        item_bytes = context.get_abi_sizeof(context.get_data_type(target.dtype))
        cgutils.raw_memcpy(builder, to, fro, arguments[4], item_bytes)

    return types.void(target, types.int64, source, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def clear(_: Any, array: Any) -> Any:
    """Fill an array with zeros."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        parts = context.make_array(array)(context, builder, arguments[0])
        cgutils.memset(builder, parts.data, builder.mul(parts.nitems, parts.itemsize), 0)

    return types.void(array), generate


def _in_place(operation: str) -> Any:
    def combine(_: Any, totals: Any, at: Any, parts: Any, start: Any, count: Any) -> Any:
        """Combine `parts.flat[start:]` into `totals.flat[at:]`, for a constant count of floats."""
        if not isinstance(count, types.IntegerLiteral):
            return None
        vector = ir.VectorType(ir.FloatType(), count.literal_value)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            total = _address(context, builder, totals, arguments[0], arguments[1], vector)
            part = _address(context, builder, parts, arguments[2], arguments[3], vector)
            operands = builder.load(total, align=1), builder.load(part, align=1)
            builder.store(getattr(builder, operation)(*operands), total, align=1)

        return types.void(totals, types.int64, parts, types.int64, count), generate

    return intrinsic(combine)


add_floats = _in_place("fadd")
multiply_floats = _in_place("fmul")


@intrinsic  # type: ignore[untyped-decorator]
def fill_floats(_: Any, array: Any, value: Any, count: Any) -> Any:
    """`array[:count] = value`, for a constant count."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    vector = ir.VectorType(ir.FloatType(), count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = _address(context, builder, array, arguments[0], _WORD(0), vector)
        builder.store(_in_every_lane(builder, arguments[1], vector), start, align=1)

    return types.void(array, types.float32, count), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_: Any, bits: Any) -> Any:
    """The index of the lowest bit that is set, or 64 if none is."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def folded_product(_: Any, first: Any, second: Any) -> Any:
    """The two halves of a 128-bit product, joined by xor."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(2 * WORD_BITS)
        product = builder.mul(*(builder.zext(factor, wide) for factor in arguments))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(WORD_BITS))), _WORD)

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def shifted_down(_: Any, bits: Any, places: Any) -> Any:
    """`bits >> places`, with zeros coming in at the top."""
    return types.int64(types.int64, types.int64), lambda _, builder, __, it: builder.lshr(*it)


@intrinsic  # type: ignore[untyped-decorator]
def scratch(_: Any, dtype: Any) -> Any:
    """A record that holds nothing yet, and lasts until the kernel that asks for it returns."""
    record = dtype.dtype

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            memory = builder.alloca(context.get_data_type(record))
            memory.align = CACHE_LINE
        return memory

    return record(dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy_record(_: Any, target: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.raw_memcpy(builder, *arguments, _WORD(1), target.size)

    return (types.void(target, source), generate) if target == source else None


@intrinsic  # type: ignore[untyped-decorator]
def clear_record(_: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.memset(builder, arguments[0], _WORD(record.size), 0)

    return types.void(record), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring a byte of an array into the cache. It may lie past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = _address(context, builder, array, arguments[0], _WORD(0), _BYTE)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [start.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_writing, to_keep, as_data = word(1), word(3), word(1)
        builder.call(hint, [builder.gep(start, [arguments[1]]), for_writing, to_keep, as_data])

    return types.void(array, types.int64), generate

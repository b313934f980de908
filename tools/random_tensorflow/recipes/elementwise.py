"""Ops on single elements, with broadcasting and special values."""

import numpy as np

from ..drawing import (ANY, COMPLEX, F32, FLOATS, INTEGERS, NUMBERS, REAL, WIDE_FLOATS, Draw)
from ..program import Step, Value
from .registry import LARGEST, NONE, OPERANDS, RESULT, RESULT_PLUS_ONE, op, recipe, require


def pair(d: Draw, dtypes: list[str], wild: bool = True) -> list[Value]:
    x = d.tensor(dtypes, wild=wild)
    y = d.shaped(x.dtype, d.broadcastable(x.shape), wild)
    return [x, y] if d.flip() else [y, x]


@recipe(4)
def exact_function(d: Draw) -> Step:
    name = d.word("Abs Neg Sign Ceil Floor Rint Round Relu Relu6 IsFinite IsInf IsNan Invert")
    # TensorFlow rounds every integer to zero.
    return op(d, name, d.tensor(FLOATS if name == "Round" else NUMBERS, wild=True))


@recipe(8)
def rounded_function(d: Draw) -> Step:
    name = d.word("Acos Acosh Asin Asinh Atan Atanh Cosh Sinh Erf Exp Expm1 Inv Reciprocal Log "
                  "Log1p Rsqrt Sqrt Square Sigmoid Softsign Tanh LeakyRelu")
    attributes = {"alpha": d.pick([0.2, 0.0, -0.5, 1.5])} if name == "LeakyRelu" else {}
    return op(d, name, d.tensor(NUMBERS if name == "Square" else FLOATS, wild=True),
              rounding=RESULT, results=None, **attributes)


@recipe(3)
def function_with_a_difference(d: Draw) -> Step:
    return op(d, d.word("Elu Selu Softplus Erfc Sin Cos Tan"), d.tensor(FLOATS, wild=True),
              rounding=RESULT_PLUS_ONE)


@recipe(2)
def special_function(d: Draw) -> Step:
    name = d.word("BesselI0 BesselI0e BesselI1 BesselI1e Digamma Lgamma Erfinv Ndtri")
    x = d.tensor(WIDE_FLOATS)
    if name in ("Erfinv", "Ndtri") and d.flip():
        x = d.leaf(d.uniform(x.shape, 0, 1, x.dtype))
    # TensorFlow's inverse functions start from (x + 1) / 2 or the like, which is rounded.
    return op(d, name, x, rounding=OPERANDS if name in ("Erfinv", "Ndtri") else LARGEST)


@recipe(8)
def arithmetic(d: Draw) -> Step:
    name = d.word("Add AddV2 Sub Mul Div RealDiv DivNoNan MulNoNan SquaredDifference Pow Atan2 "
                  "Xdivy Xlogy Xlog1py")
    return op(d, name, *pair(d, NUMBERS), rounding=RESULT)


@recipe(3)
def division_with_a_remainder(d: Draw) -> Step:
    x, y = pair(d, NUMBERS)
    require(x.is_float or not (np.any(y.array == -1) and np.any(x.array == np.iinfo(x.dtype).min)))
    if not x.is_float and not y.array.all():
        y = d.fixed(np.where(y.array == 0, 3, y.array).astype(y.dtype))
    return op(d, d.word("FloorDiv FloorMod Mod TruncateDiv TruncateMod"), x, y)


@recipe(4)
def comparison(d: Draw) -> Step:
    name = d.word("Equal NotEqual Less LessEqual Greater GreaterEqual Maximum Minimum")
    return op(d, name, *pair(d, REAL))


@recipe(2)
def bits(d: Draw) -> Step:
    return op(d, d.word("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift"), *pair(d, INTEGERS))


@recipe()
def logic(d: Draw) -> Step:
    if d.one_in(3):
        return op(d, "LogicalNot", d.tensor(["bool"]))
    return op(d, d.word("LogicalAnd LogicalOr"), *pair(d, ["bool"]))


@recipe()
def equality(d: Draw) -> Step:
    x = d.tensor(NUMBERS)
    if d.flip():
        return op(d, "ApproximateEqual", x, d.like(x), tolerance=d.pick([1e-5, 0.5, 1.0]))
    return op(d, d.word("Equal NotEqual"), x, d.shaped(x.dtype, d.shape()),
              incompatible_shape_error=False)


@recipe(3)
def cast(d: Draw) -> Step:
    x, dtype = d.tensor(ANY, wild=True), d.pick(ANY)
    if x.array.dtype.kind in "fc" and "int" in dtype:
        real = x.array.real.astype("float64")
        require(np.all((real >= np.iinfo(dtype).min / 2) & (real <= np.iinfo(dtype).max / 2)))
        x = d.fixed(x.array) if dtype.startswith("u") else x
    return op(d, "Cast", x, DstT=dtype)


@recipe(2)
def select(d: Draw) -> Step:
    if d.flip():
        x, y = pair(d, ANY)
        return op(d, "SelectV2", d.shaped("bool", d.broadcastable(x.shape)), x, y)
    x = d.tensor(ANY, wild=True)
    return op(d, "Select", d.shaped("bool", d.pick([[], x.shape[:1], x.shape])), x, d.like(x, True))


@recipe()
def clip(d: Draw) -> Step:
    x = d.tensor(NUMBERS)
    low, high = (d.shaped(x.dtype, d.pick([[], x.shape])) for _ in range(2))
    return op(d, "ClipByValue", x, low, high)


@recipe()
def add_many(d: Draw) -> Step:
    x = d.tensor(NUMBERS + COMPLEX)
    terms = [x, *(d.like(x) for _ in range(d.between(0, 9)))]
    if d.one_in(4):
        return op(d, "AccumulateNV2", terms, shape=x.shape, rounding=LARGEST)
    return op(d, "AddN", terms, rounding=LARGEST)


@recipe(3)
def gradient_op(d: Draw) -> Step:
    name = d.word("Elu Selu Inv Reciprocal LeakyRelu Relu Relu6 Rsqrt Sqrt Sigmoid Softplus "
                  "Softsign Tanh")
    x = d.tensor(FLOATS)
    return op(d, name + "Grad", x, d.like(x), rounding=LARGEST)


@recipe(3)
def complex_numbers(d: Draw) -> Step:
    name = d.word("Complex Angle ComplexAbs Conj Imag Real Neg Exp Log Sqrt Square Reciprocal "
                  "AddV2 Sub Mul RealDiv")
    if name == "Complex":
        return op(d, name, *pair(d, F32, wild=False))
    operands = pair(d, COMPLEX, wild=False)[:2 if name in "AddV2 Sub Mul RealDiv".split() else 1]
    require(name not in ("RealDiv", "Reciprocal", "Log") or operands[-1].array.all())
    is_exact = name in ("Conj", "Imag", "Real", "Neg")
    return op(d, name, *operands, rounding=NONE if is_exact else RESULT_PLUS_ONE)


@recipe(2)
def fake_quantization(d: Draw) -> Step:
    x = d.tensor(F32, 1, least=1)
    name = "FakeQuantWithMinMax" + d.word("Args Vars VarsPerChannel")
    shape = x.shape[-1:] if name.endswith("Channel") else []
    low = d.uniform(shape, -3, 0.5)
    high = np.array(low + d.uniform(shape, 0.5, 4))
    operands = [d.like(x), x] if d.one_in(3) else [x]
    suffix = "Gradient" * (len(operands) - 1)
    bits, narrow = d.between(2, 10), d.flip()
    if name.endswith("Args"):
        return op(d, name + suffix, *operands, min=float(low), max=float(high), num_bits=bits,
                  narrow_range=narrow, rounding=LARGEST)
    return op(d, name + suffix, *operands, low, high, num_bits=bits, narrow_range=narrow,
              rounding=LARGEST)


@recipe()
def quantize_and_dequantize(d: Draw) -> Step:
    x = d.tensor(WIDE_FLOATS, 1, least=1)
    axis = d.between(-1, x.rank - 1)
    shape = [] if axis < 0 else [x.shape[axis]]
    operands = [x, d.uniform(shape, -3, 0, x.dtype), d.uniform(shape, 0.5, 3, x.dtype)]
    signed, given, narrow, bits = d.flip(), d.flip(), d.flip(), d.between(2, 10)
    require(signed or given or x.array.min() > 0)
    if d.one_in(3):
        return op(d, "QuantizeAndDequantizeV3", *operands, bits, signed_input=signed,
                  range_given=given, narrow_range=narrow, axis=axis, rounding=LARGEST)
    return op(d, "QuantizeAndDequantize" + d.word("V2 V4"), *operands, signed_input=signed,
              range_given=given, narrow_range=narrow, axis=axis, num_bits=bits,
              round_mode=d.word("HALF_TO_EVEN HALF_UP"), rounding=LARGEST)

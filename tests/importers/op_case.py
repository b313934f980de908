"""What the recorders of op cases share. op_case.h describes the format."""

import re

import numpy as np

DTYPES = dict(bool="bool", i8="int8", u8="uint8", i32="int32", i64="int64", f16="float16",
              f32="float32", f64="float64", u32="uint32", u64="uint64", c64="complex64")


def parse_tensor(text):
    dtype, sizes, elements = re.split(r"[\[\]]", text.strip())
    shape = [int(size) for size in sizes.split(",") if size]
    elements, _, divisor = elements.partition("/")
    if dtype == "c64":
        pairs = parse_tensor(f"f32[{sizes},2]{elements}/{divisor}")
        return pairs.view("complex64").reshape(shape)
    number = int if dtype in ("i64", "u64") else float
    values = [number(element) for element in elements.split()]
    values = values or [(7 * i % 11 - 4) / float(divisor or 1) for i in range(int(np.prod(shape)))]
    array = np.array(values, "uint64" if dtype == "u64" else None)
    return array.astype(DTYPES[dtype]).reshape(shape)


def format_tensor(array):
    dtype = next(short for short, name in DTYPES.items() if array.dtype == name)
    elements = array.astype(int).flat if dtype == "bool" else array.flat
    if dtype == "c64":
        elements = array.flatten().view("float32")
    words = [str(element).removesuffix(".0") for element in elements]
    return " ".join([f"{dtype}[{','.join(map(str, array.shape))}]", *words])


def record(case, run):
    header, *lines = [line for line in case.splitlines() if not line.startswith(("  ->", "  ~>"))]
    if not header or header[0] == "#" or any(line.startswith(("  =>", "  !")) for line in lines):
        return case
    arrow, outputs = run(header, [parse_tensor(line) for line in lines])
    results = [f"  {arrow} {format_tensor(np.asarray(output))}" for output in outputs]
    return "\n".join([header, *lines, *results, ""])


def record_all(folder, run):
    """`run` takes a case's first line and its inputs, and gives an arrow and the outputs."""
    for path in sorted(folder.glob("*.txt")):
        cases = re.split(r"^(?=[^ ])", path.read_text(), flags=re.MULTILINE)
        path.write_text("".join(record(case, run) for case in cases if case))

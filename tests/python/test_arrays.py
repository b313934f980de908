"""What may be fed, and what a fetch gives."""

import array
import ctypes
import gc
import re
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dlpack_producer as dlpack
import sluice

NUMBERS = np.arange(6, dtype=np.float32)


@pytest.mark.parametrize("dtype", [
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16",
    "float32", "float64", "complex64"])
def test_every_type_comes_back(graph, session, dtype):
    given = np.arange(12).reshape(3, 4).astype(dtype)
    x = graph.placeholder("x", dtype, [4, 3])
    result = session.run(sluice.identity(x), {x: given.T})
    assert result.dtype.type is given.dtype.type
    assert_array_equal(result, given.T)


def read_only():
    copy = NUMBERS.copy()
    copy.flags.writeable = False
    return copy


@pytest.mark.parametrize("given", [
    read_only(), np.repeat(NUMBERS, 2)[::2], NUMBERS[::-1].copy()[::-1], NUMBERS.astype(">f4"),
    np.frombuffer(b"\0" + NUMBERS.tobytes(), np.float32, offset=1),
    np.rec.fromarrays([np.zeros(6, np.uint8), NUMBERS]).f1, array.array("f", NUMBERS),
    memoryview(NUMBERS), (ctypes.c_float * 6)(*NUMBERS), list(range(6)), range(6),
    dlpack.Producer(NUMBERS.ctypes.data, [6]),
], ids=lambda given: type(given).__name__)
def test_any_layout_or_container_is_fed(session, x, given):
    assert_array_equal(session.run(x + 1, {x: given}), NUMBERS + 1)


def test_broadcast_and_empty_arrays(session, x):
    assert session.run(sluice.sum(x), {x: np.broadcast_to(np.float32(2), 5)}) == 10
    assert session.run(x * 2, {x: []}).shape == (0,)


def test_a_strided_dlpack_array_is_read_and_given_back(session, x):
    producer = dlpack.Producer(NUMBERS.ctypes.data, [3], [2], offset=4)
    assert_array_equal(session.run(x + 0, {x: producer}), [1, 3, 5])
    assert (producer.loans, producer.streams) == (0, [None])


def peak_bytes():
    with open("/proc/self/status") as status:
        return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) * 1024


def test_a_feed_is_not_copied(session, x):
    untouched = np.zeros(1 << 28, np.float32)  # Its pages take no memory until they are written.
    before = peak_bytes()
    assert session.run(x[-1], {x: untouched}) == 0
    assert peak_bytes() - before < untouched.nbytes / 4


def test_numpy_does_not_copy_a_result(session, x):
    given = np.ones(1 << 20, np.float32)
    tracemalloc.start()
    result = session.run(x + 1, {x: given})
    assert tracemalloc.get_traced_memory()[1] < result.nbytes / 4
    tracemalloc.stop()


def test_results_share_no_memory(graph, session, x):
    given = NUMBERS.copy()
    constant = graph.constant(given)
    given[:] = 7
    fetches = [x, constant, constant]
    for result in session.run(fetches, {x: given}):
        result += 1
    assert_array_equal(given, 7)
    assert_array_equal(session.run(fetches, {x: given}), [given, NUMBERS, NUMBERS])


def test_a_variable_keeps_no_array_of_the_caller(graph, session):
    first = graph.placeholder("first", sluice.f32, [6])
    fed, assigned = graph.variable("fed", first), graph.variable("assigned", np.zeros(6, "f"))
    given = NUMBERS.copy()
    session.set(assigned, given)
    session.run(sluice.assign_add(fed, 1), {first: given})
    assert_array_equal(given, NUMBERS)
    given[:] = 0
    assert_array_equal(session.run([fed, assigned]), [NUMBERS + 1, NUMBERS])


def test_everything_outlives_its_parents():
    y = sluice.Graph().variable("v", [1.0, 2.0]) * 2
    gc.collect()
    result = sluice.Session(y.graph).run(y)
    del y
    gc.collect()
    assert_array_equal(result, [2, 4])


def test_bf16_passes_as_f32(graph, session):
    x = graph.placeholder("x", sluice.bf16, [2])
    doubled = session.run(x * 2, {x: [1.5, -3]})
    assert doubled.dtype == np.float32
    assert_array_equal(session.run(x * 2, {x: doubled}), [6, -12])
    bits = np.array([0x3F80, 0x4000], np.uint16)
    own = dlpack.Producer(bits.ctypes.data, [2], element=dlpack.BFLOAT16)
    assert_array_equal(session.run(x * 2, {x: own}), [2, 4])


@pytest.mark.parametrize("given", [
    np.array(["é", ""]), np.array(["é".encode(), b""]), np.array(["é", b""], object), ["é", ""]])
def test_strings_come_back_as_objects(graph, session, given):
    x = graph.placeholder("x", sluice.string, [2])
    result = session.run(sluice.reshape(x, [2, 1]), {x: given})
    assert result.dtype == object
    assert result.tolist() == [["é"], [""]]


def test_strings_keep_any_bytes(graph, session):
    x = graph.placeholder("x", sluice.string, [])
    text = session.run(sluice.identity(x), {x: b"\xff\0a\0"}).item()
    assert text.encode(errors="surrogateescape") == b"\xff\0a\0"


@pytest.mark.parametrize("given, kind, words", [
    (None, TypeError, "not None"),
    (object(), TypeError, "not object"),
    ([1.0, None], TypeError, "not float"),
    ([[1], [2, 3]], ValueError, "not an array"),
    ([1e60], ValueError, "float32 cannot hold"),
    ([1j], TypeError, "complex"),
    (np.zeros(2, np.complex128), TypeError, "element type"),
    (np.zeros(2, "datetime64[s]"), TypeError, "datetime64"),
    (np.zeros(2, "f4,f4"), TypeError, "element type"),
    (dlpack.Producer(None, [3]), ValueError, "null pointer"),
    (dlpack.Producer(8, [-3]), sluice.Error, "cannot be used"),
    (dlpack.Producer(8, [3], element=dlpack.FLOAT128), TypeError, "element type"),
    (dlpack.Producer(8, [3], device=dlpack.OPENCL), ValueError, "neither"),
    (dlpack.Producer(8, [3], device=dlpack.CUDA), sluice.Error, "session on the CPU"),
], ids=lambda each: type(each).__name__)
def test_a_bad_feed_is_named(session, x, given, kind, words):
    with pytest.raises(kind, match=re.escape("`feed_dict[x]`") + ".*" + words):
        session.run(x, {x: given})


@pytest.mark.parametrize("given", [[1.5], [300], [-1], [float("nan")]])
def test_an_integer_feed_must_be_exact(graph, session, given):
    graph.placeholder("pixels", sluice.u8, [1])
    with pytest.raises(ValueError, match="'pixels'.*uint8 cannot hold"):
        session.run("pixels", {"pixels": given})


@pytest.mark.parametrize("given", [np.zeros(3), ["a"]])
def test_an_array_is_never_converted(session, x, given):
    with pytest.raises(sluice.Error) as raised:
        session.run(x, {x: given})
    assert raised.value.diagnostics[0].subjects[0].node == "x"

"""Arrays in a GPU's memory, on the simulated device, which puts off a stream's work until
something waits for it."""

import ctypes
import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dlpack_producer as dlpack
import sluice

NUMBERS = np.arange(4096, dtype=np.float32)
CUDA = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    words = [ctypes.c_uint64(each) if isinstance(each, int) else each for each in arguments]
    assert getattr(CUDA, name)(*words) == 0


def made_by(name, *arguments):
    made = ctypes.c_uint64()
    call(name, ctypes.byref(made), *arguments)
    return made.value


def bytes_over_the_bus():
    counters = (ctypes.c_int64 * 32)()
    CUDA.CudaSimReadCounters(counters)
    return counters[7] + counters[8]  # See counters.h.


@pytest.fixture(scope="module", autouse=True)
def context():
    call("cuInit", 0)
    call("cuCtxPushCurrent_v2", made_by("cuDevicePrimaryCtxRetain", 0))


@pytest.fixture
def session(graph):
    return sluice.Session(graph, device="cuda", threads=1)


def allocate(array):
    address = made_by("cuMemAlloc_v2", array.nbytes)
    call("cuMemcpyHtoDAsync_v2", address, array.ctypes.data, array.nbytes, None)
    call("cuStreamSynchronize", None)
    return address


def test_a_feed_is_borrowed_once_its_producer_has_ended(session, x):
    source, address = allocate(NUMBERS), allocate(NUMBERS * 0)
    producer = dlpack.Producer(address, NUMBERS.shape, device=dlpack.CUDA)
    largest = sluice.max(x)
    assert session.run(largest, {x: producer}) == 0
    before = bytes_over_the_bus()
    call("cuMemcpyDtoDAsync_v2", address, source, NUMBERS.nbytes, None)
    assert session.run(largest, {x: producer}) == NUMBERS[-1]
    assert bytes_over_the_bus() - before < NUMBERS.nbytes / 4
    assert (producer.streams, producer.loans) == ([1, 1], 0)


def test_a_view_that_starts_anywhere(session, x):
    producer = dlpack.Producer(allocate(NUMBERS), [2048], device=dlpack.CUDA, offset=4)
    assert_array_equal(session.run(x * 2, {x: producer}), NUMBERS[1:2049] * 2)


def test_a_result_stays_on_the_device_and_is_fed_again(session, x):
    doubled = sluice.kept_on_device(x * 2)
    kept = session.run(doubled, {x: session.to_device(NUMBERS)})
    assert (kept.dtype, kept.shape, kept.gpu) == (sluice.f32, NUMBERS.shape, 0)
    before = bytes_over_the_bus()
    again = session.run(doubled, {x: kept})
    assert bytes_over_the_bus() - before < NUMBERS.nbytes / 4
    assert_array_equal(np.asarray(again), NUMBERS * 4)
    assert_array_equal(kept.numpy(), NUMBERS * 2)


def test_exported_memory_is_reused_only_when_its_consumer_has_ended(session, x):
    doubled = sluice.kept_on_device(x * 2)
    kept = session.run(doubled, {x: NUMBERS})
    assert kept.__dlpack_device__() == (dlpack.CUDA, 0)
    stream, copy = made_by("cuStreamCreate", 1), allocate(NUMBERS * 0)
    capsule = kept.__dlpack__(stream=stream)
    del kept
    gc.collect()
    address = dlpack.open_capsule(capsule, dlpack.NAME).contents.data
    call("cuMemcpyDtoDAsync_v2", copy, address, NUMBERS.nbytes, stream)
    del capsule
    session.run(doubled, {x: -NUMBERS})
    call("cuStreamSynchronize", stream)
    copied = dlpack.Producer(copy, NUMBERS.shape, device=dlpack.CUDA)
    assert_array_equal(session.run(x + 0, {x: copied}), NUMBERS * 2)


def test_what_cannot_be_borrowed_is_named(graph, session, x):
    address = allocate(NUMBERS)
    for producer, words in [
            (dlpack.Producer(address, [4], [2], device=dlpack.CUDA), "make it contiguous"),
            (dlpack.Producer(address, [10 ** 6], device=dlpack.CUDA), "allocation ends"),
            (dlpack.Producer(NUMBERS.ctypes.data, [4], device=dlpack.CUDA), "not in a GPU's")]:
        with pytest.raises((ValueError, sluice.Error), match=r"feed_dict\[x\].*" + words):
            session.run(x, {x: producer})
    with pytest.raises(ValueError, match="`value` is on a GPU"):
        graph.constant(dlpack.Producer(address, [4], device=dlpack.CUDA))


def test_the_cuda_provider(onnx_path):
    providers = sluice.get_available_providers()
    assert providers == ["CUDAExecutionProvider", "CPUExecutionProvider"]
    model = sluice.InferenceSession(onnx_path, providers=providers)
    assert model.get_providers() == providers
    rows = model.session.to_device(np.ones((1, 3), np.float32))
    assert isinstance(rows, sluice.DeviceArray)
    assert_array_equal(model.run(["scores"], {"input": rows}), [[[2, 2, 2]]])

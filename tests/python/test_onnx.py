"""The stand-ins for ONNX Runtime's classes, and `onnx.backend`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper

import sluice as ort
import sluice.backend

ROWS = np.array([[1, -2, 3]], np.float32)
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
NO_SUCH_GPU = (CUDA, {"device_id": 999})


@pytest.fixture(params=["path", "bytes"])
def model(request, onnx_path):
    return str(onnx_path) if request.param == "path" else onnx_path.read_bytes()


def test_a_script_for_onnx_runtime(model):
    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(model, sess_options=options, providers=[CPU])
    assert_array_equal(session.run(None, {"input": ROWS}), [[[2, 0, 6]], [[2, -4, 6]]])
    assert_array_equal(session.run(["scaled"], {"input": ROWS, "gain": -1}), [-ROWS])
    assert session.get_providers() == [CPU]


def test_descriptions(model):
    session = ort.InferenceSession(model)
    assert session.get_inputs() == [ort.NodeArg("unused", "tensor(int64)", [None]),
                                    ort.NodeArg("input", "tensor(float)", ["batch", 3])]
    assert [each.name for each in session.get_outputs()] == ["scores", "scaled"]
    assert session.get_overridable_initializers() == [ort.NodeArg("gain", "tensor(float)", [])]
    assert session.get_modelmeta() == ort.ModelMetadata(
        "tests", "org.example", 300, "é" * 100, "scaler", "It scales.",
        {"rate": "16000", "empty": ""})


def test_another_provider_is_used_only_if_it_is_listed(onnx_path):
    for first in (NO_SUCH_GPU, "CoreMLExecutionProvider"):
        with pytest.warns(UserWarning, match="ExecutionProvider"):
            assert ort.InferenceSession(onnx_path, providers=[first, CPU]).get_providers() == [CPU]
    with pytest.raises(ort.Error):
        ort.InferenceSession(onnx_path, providers=[NO_SUCH_GPU])
    with pytest.raises(ValueError, match="`providers`"):
        ort.InferenceSession(onnx_path, providers=["CoreMLExecutionProvider"])


def test_terminate(onnx_path):
    session, options = ort.InferenceSession(onnx_path), ort.RunOptions()
    options.terminate = True
    with pytest.raises(ort.Error, match="cancelled"):
        session.run(None, {"input": ROWS}, options)
    options.terminate = False
    assert len(session.run(None, {"input": ROWS}, options)) == 2


def test_a_misspelt_option():
    with pytest.raises(AttributeError):
        ort.SessionOptions().intra_op_threads = 1


def test_the_backend(onnx_model):
    outputs = sluice.backend.prepare(onnx_model).run([np.zeros(1, np.int64), ROWS])
    assert_array_equal(outputs["scaled"], ROWS * 2)
    assert_array_equal(sluice.backend.run_model(onnx_model, {"input": ROWS})[0], [[2, 0, 6]])
    clip = helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert_array_equal(sluice.backend.run_node(clip, [ROWS, np.float32(2)]), [[[1, -2, 2]]])
    assert sluice.backend.supports_device("CPU") and not sluice.backend.supports_device("TPU")

import onnx
import pytest
from onnx import TensorProto, helper

import sluice


@pytest.fixture
def graph():
    return sluice.Graph()


@pytest.fixture
def x(graph):
    return graph.placeholder("x", sluice.f32, ["n"])


@pytest.fixture
def session(graph):
    return sluice.Session(graph, threads=1)


@pytest.fixture
def onnx_model():
    """scores = relu(input * gain), where `gain` is an initialiser that may be fed."""
    def declare(name, shape, element=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, element, shape)

    graph = helper.make_graph(
        [helper.make_node("Mul", ["input", "gain"], ["scaled"]),
         helper.make_node("Relu", ["scaled"], ["scores"])],
        "scaler",
        [declare("unused", [None], TensorProto.INT64), declare("input", ["batch", 3]),
         declare("gain", [])],
        [declare("scores", ["batch", 3]), declare("scaled", ["batch", 3])],
        [helper.make_tensor("gain", TensorProto.FLOAT, [], [2])], doc_string="It scales.")
    for i in range(3000):  # More than the part of a file that tells its format.
        graph.node.append(helper.make_node("Neg", ["input"], [f"spare_output_{i}"]))
    model = helper.make_model(graph, producer_name="tests", domain="org.example", model_version=300,
                              doc_string="é" * 100, opset_imports=[helper.make_opsetid("", 14)])
    helper.set_model_props(model, {"rate": "16000", "empty": ""})
    return model


@pytest.fixture
def onnx_path(onnx_model, tmp_path):
    onnx.save(onnx_model, str(tmp_path / "model.onnx"))
    return tmp_path / "model.onnx"

"""A compiler and runtime for static computation graphs.

    graph = sluice.Graph()
    x = graph.placeholder("x", sluice.f32, ["batch", 3])
    y = sluice.softmax(sluice.dense(x, 10))
    scores = sluice.Session(graph).run(y, {x: rows})

`load` opens a model of ONNX or TensorFlow, and `InferenceSession` stands in for ONNX Runtime's.
"""

from sluice._diagnostics import *  # noqa: F401, F403
from sluice._native import *  # noqa: F401, F403
from sluice._onnx_runtime import *  # noqa: F401, F403
from sluice._version import __version__ as __version__  # noqa: F401

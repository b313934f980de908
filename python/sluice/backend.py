"""Sluice as an `onnx.backend`. It needs the `onnx` package.

    outputs = sluice.backend.prepare(model).run([image])
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper
from onnx.backend import base

from sluice._onnx_runtime import InferenceSession, get_available_providers


def _provider(device: str) -> tuple[str, dict[str, str]]:
    match = re.fullmatch(r"(CPU|CUDA)(?::(\d+))?", device)
    if match is None:
        raise ValueError(f"`device` must be 'CPU', 'CUDA' or 'CUDA:1', not {device!r}")
    return f"{match[1]}ExecutionProvider", {"device_id": match[2] or "0"}


# Debian's `onnx` has no types, so these derive from what a checker knows nothing of.
class BackendRep(base.BackendRep):  # type: ignore[misc]
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._input_names = [each.name for each in session.get_inputs()]
        names = [each.name for each in session.get_outputs()]
        self._outputs = base.namedtupledict("Outputs", names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the order of the model's inputs, or the only input."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, (list, tuple)) else [inputs]
            if len(arrays) > len(self._input_names):
                raise ValueError(f"`inputs` has {len(arrays)} items, and the model takes only "
                                 f"{len(self._input_names)}")
            inputs = dict(zip(self._input_names, arrays))
        outputs: tuple[Any, ...] = self._outputs(*self._session.run(None, inputs))
        return outputs


class Backend(base.Backend):  # type: ignore[misc]
    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Takes a `ModelProto`, its bytes or a path."""
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        return BackendRep(InferenceSession(source, providers=[_provider(device)]))

    @classmethod
    def run_node(cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU",
                 outputs_info: Sequence[Any] | None = None, **kwargs: Any) -> tuple[Any, ...]:
        """`opset_version` is by default that of the op's newest definition in `onnx`."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        declared = []
        for name, array in inputs.items():
            empty = numpy_helper.from_array(np.empty(0, np.asarray(array).dtype))
            declared.append(helper.make_tensor_value_info(name, empty.data_type, np.shape(array)))
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        version = kwargs.get("opset_version")
        if version is None:
            version = defs.get_schema(node.op_type, domain=node.domain).since_version
        model = helper.make_model(
            helper.make_graph([node], "node", declared, results),
            opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device).run(inputs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return f"{device.partition(':')[0]}ExecutionProvider" in get_available_providers()


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device

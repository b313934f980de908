"""Rewrites the recorded lines of op_cases/*.txt with what ONNX Runtime gives.

../op_case.h describes the format. Where ONNX Runtime lacks an op, the answer comes from the onnx
package's reference evaluator, and has `~>` for `->`. The files hold the answers of ONNX Runtime
1.32 and onnx 1.24, and the tests need neither.
"""

import pathlib
import sys

import onnx
import onnx.reference
import onnxruntime
from onnx import helper

sys.path.append(str(pathlib.Path(__file__).parents[1]))
import op_case  # noqa: E402


def run(header, inputs):
    opset, text = header.split(" ", 1)
    node = onnx.parser.parse_node(text)
    feeds = dict(zip(filter(None, node.input), inputs, strict=True))
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    opsets = {"": 18, node.domain: int(opset)}
    model = helper.make_model(
        helper.make_graph([node], "g", declared, outputs),
        opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()],
        ir_version=10,
    )
    try:
        return "->", onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    except Exception as error:  # ONNX Runtime's errors have no common base.
        print(f"{header}: {error}", file=sys.stderr)
        return "~>", onnx.reference.ReferenceEvaluator(model).run(None, feeds)


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    op_case.record_all(pathlib.Path(__file__).parent / "op_cases", run)

#include "importers/onnx/ops/iteration.h"

#include "importers/common/arguments.h"
#include "ops/array.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"

namespace sluice::onnx {

std::vector<Value> Iterate(const Expansion& op, std::vector<Value>& state,
                           const std::vector<Value>& sequences, const std::vector<Sizes>& outputs,
                           bool reverse, const IterationStep& step) {
  const Size length = SizeAt(sequences[0], 0);
  const DType dtype = state[0].dtype();
  const auto stacked = [&](Sizes sizes) {
    sizes.insert(sizes.begin(), length);
    return sizes;
  };
  std::vector<Value> results;
  if (length == 0) {
    for (const Sizes& sizes : outputs) results.push_back(Zeros(op, dtype, stacked(sizes)));
    return results;
  }

  const Value steps = primitive::SizeValue(op.store, length);
  primitive::LoopBuilder loop(op.Constant(true));
  const Value time = reverse ? steps - 1 - loop.iteration() : loop.iteration();
  std::vector<Value> carried;
  for (const Value part : state) carried.push_back(loop.Carry(part));
  for (const Sizes& sizes : outputs)
    results.push_back(loop.CarryZeros(dtype, {length, ElementCount(sizes)}));
  std::vector<Value> elements;
  for (const Value sequence : sequences) elements.push_back(primitive::ElementAt(sequence, time));
  state = carried;
  const std::vector<Value> rows = step(state, elements);
  for (size_t i = 0; i < state.size(); ++i) loop.SetSuccessor(carried[i], state[i]);
  for (size_t i = 0; i < results.size(); ++i) {
    const Value row = Reshape(rows[i], {1, SizeAt(results[i], 1)});
    loop.SetSuccessor(results[i],
                      primitive::Scatter(results[i], Reshape(time, {1}), row, Combine::kReplace));
  }
  loop.Finish(loop.iteration() + 1 < steps);
  for (size_t i = 0; i < state.size(); ++i) state[i] = loop.ResultOf(carried[i]);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = Reshape(loop.ResultOf(results[i]), stacked(outputs[i]));
  return results;
}

}  // namespace sluice::onnx

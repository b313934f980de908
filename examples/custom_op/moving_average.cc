// An op of one's own: an exponential moving average along the last axis, with its gradient. A model
// learns to undo it. With Sluice installed:
//
//   cmake -S examples/custom_op -B build && cmake --build build && build/moving_average

#include <iostream>

#include "sluice/sluice.h"

namespace {

using sluice::Tensor;
using sluice::TensorType;
using sluice::Value;

// The inputs are a signal, and the share of the average that each step keeps.
absl::StatusOr<TensorType> TypeOfAverage(absl::Span<const TensorType> inputs) {
  if (inputs.size() != 2 || inputs[0].dtype != sluice::kF32 || inputs[1].dtype != sluice::kF32 ||
      inputs[0].shape.rank() < 1 || inputs[1].shape.rank() != 0)
    return absl::InvalidArgumentError("it takes an f32 signal and an f32 scalar");
  return inputs[0];
}

absl::Status ComputeAverage(absl::Span<const Tensor> inputs, Tensor& result) {
  const auto decay = inputs[1].item<float>();
  if (decay < 0 || decay >= 1) return absl::InvalidArgumentError("the decay must be in [0, 1)");
  const int64_t length = inputs[0].dims().back();
  const auto signal = inputs[0].data<float>();
  const auto averages = result.mutable_data<float>();
  for (int64_t i = 0; i < result.size(); ++i)
    averages[i] = (i % length == 0 ? 0 : decay * averages[i - 1]) + ((1 - decay) * signal[i]);
  return absl::OkStatus();
}

const sluice::CustomOp kMovingAverage(
    "example.MovingAverage",
    {.type_rule = TypeOfAverage,
     .kernel = ComputeAverage,
     // The signal's gradient is the same filter, backwards. The decay is taken for a constant.
     .gradient = [](const std::vector<Value>& inputs, Value /*result*/, Value gradient) {
       return std::vector{Reverse(kMovingAverage({Reverse(gradient, -1), inputs[1]}), -1), Value()};
     }});

}  // namespace

int main() {
  sluice::Graph graph;
  const Value signal = graph.Placeholder("signal", sluice::kF32, {"time"});
  const Value decay = graph.Placeholder("decay", sluice::kF32, {}, 0.5);
  const sluice::Variable taps = graph.Variable("taps", Tensor::Vector<float>({1, 0}));
  const Value earlier = Slice(Pad(signal, {1}, {0}), 0, {.stop = -1});
  const Value sharpened = (Gather(taps, 0) * signal) + (Gather(taps, 1) * earlier);
  const Value loss = Mean(Square(kMovingAverage({sharpened, decay}) - signal));
  const sluice::Effect train = sluice::Adam(0.05).Minimize(loss);

  const sluice::Session session(graph);
  for (int step = 0; step < 600; ++step) {
    std::vector<float> samples(8 + (step % 20));
    for (size_t i = 0; i < samples.size(); ++i) samples[i] = static_cast<float>((i * step) % 7) - 3;
    const auto done = session.Run({{signal, Tensor::Vector(samples)}}, {}, {train});
    if (!done.ok()) {
      std::cerr << done.status().message();
      return 1;
    }
  }
  const Tensor learnt = session.Get(taps).value();
  std::cout.precision(2);
  std::cout << "taps: " << learnt.data<float>()[0] << " " << learnt.data<float>()[1] << "\n\n";

  std::cout << "The kernel's own error is reported where the op was used:\n"
            << session.Run({{signal, Tensor::Vector<float>({1, 2})}, {decay, 1.5F}}, {loss})
                   .status()
                   .message();
}

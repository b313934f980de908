// The two models that caller.c is linked with, and what it must print.

#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <sstream>

#include "absl/strings/str_replace.h"
#include "ops/primitives/dequantize.h"
#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/device.h"
#include "tests/support/scratch.h"

namespace sluice {

inline constexpr const char* kStrictC =
    " -std=c99 -pedantic -Wall -Wextra -Werror caller.c -o caller ";
inline constexpr const char* kExpected = R"(add: 0
set: 0
add: 0
total 11 22
read: 0
scaled 726 1452
negative: 3
get: 0
total 11 22
null: 1 error[bad-buffer]: the buffer of `int` is null
short: 1 error[bad-buffer]: `2 */ #error\` is f32[2], and needs 2 elements here, but its buffer has 1
overlap: 1 error[bad-buffer]: the buffer of the output `2 */ #error\` overlaps that of `int`
instance: 1 error[invalid-argument]: the instance is null
bytes: 1 error[bad-buffer]: the variable is f32[2], and needs 8 bytes, but its buffer has 4
name: 1
batch: 2
empty: 0
run: 0
)";

class CProgramTest : public testing::Test {
 public:
  CProgramTest() {
    std::filesystem::copy_file("tests/compiler/aot/caller.c", folder / "caller.c");
    RecordCounter();
    RecordNetwork();
  }

  static Tensor Weights(const Dims& dims, float scale) {
    Tensor tensor = Counting(dims);
    for (float& x : tensor.mutable_data<float>()) x = scale * std::sin(x * x);
    return tensor;
  }

  // State, and names that are no C identifiers.
  void RecordCounter() {
    const Variable total = counter.Variable("total", Floats({0, 0}));
    const Variable rate = counter.Variable("the/rate", 1.0F);
    const Value step = counter.Placeholder("step", kF32, {2});
    const Effect checked = Assert(All(step > 0), "a step must be positive");
    const Value sum = AssignAdd(total, step * rate);
    EXPECT_TRUE(counter
                    .AddSignature({.name = "add it!",
                                   .inputs = {{"int", step}},
                                   .outputs = {{"2 */ #error\\", sum}},
                                   .targets = {checked}})
                    .ok());
    // What this derives from `total` must be made again after a write.
    const Value scaled = total * Sum(Value(total)) * 2;
    EXPECT_TRUE(counter.AddSignature({.name = "create", .outputs = {{"?\?/\n\xff", scaled}}}).ok());
  }

  // One of each kind of kernel, a call of libm, and halves.
  void RecordNetwork() {
    const WindowOptions same = {.padding = Padding::kSame};
    const Value images = network.Placeholder("images", kF32, {"batch", 12, 12, 3});
    Value y = Relu(Convolution(images, Weights({3, 3, 3, 64}, 0.2), same));
    y = Convolution(y, Weights({3, 3, 64, 64}, 0.05), same);
    y = MaxPool(DepthwiseConvolution(y, Weights({3, 3, 64, 1}, 0.3), same), {2, 2});
    const Value logits = MatMul(Mean(Tanh(y), {1, 2}), Weights({64, 5}, 0.3));
    const Value halves = Cast(Cast(Cast(Round(logits), kF64), kF16) * 0.5, kF32);
    network.set_outputs(
        {(Sort(Softmax(logits)).values + Atan(logits) + halves + OfBytes(images)).Named("scores")});
  }

  // The pixels are small integers, so rounding them loses nothing if the largest of each run is
  // 127.
  Value OfBytes(Value images) {
    const Value pixels = Slice(Flatten(images), 1, {0, 31});
    const Value bytes = Cast(network.Constant(Weights({31, 5}, 127).Cast(kI8)), kI32);
    const Value sums = Cast(MatMul(Cast(Cast((pixels * 40) + 130, kU8), kI32), bytes), kF32);
    const Value scales = network.Constant(Weights({5, 1}, 1e-3));
    const Value nibbles =
        primitive::Dequantize(network.Constant(Weights({5, 1, 16}, 255).Cast(kU8)), scales,
                              ZerosLike(scales) + 8, {4, true});
    return (sums / 1e6) + MatMul(Pad(pixels, {0, 0}, {0, 1}, 127), SwapAxes(nibbles));
  }

  void Compile(const std::string& cpu, const std::string& counter_file,
               const std::string& network_file) const {
    const Device device = DeviceUnderTest();
    Unwrap(CompileLibrary(counter, folder / counter_file,
                          {.settable = {"the"}, .cpu = cpu, .device = device}));
    Unwrap(CompileLibrary(network, folder / network_file,
                          {.batch_sizes = {1, 2}, .cpu = cpu, .device = device}));
  }

  std::string Shell(const std::string& command, bool succeeds = true) const {
    const std::string line = "cd '" + folder.path().string() + "' && (" + command + ") >log 2>&1";
    const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
    EXPECT_EQ(status == 0, succeeds) << command << "\n" << folder.Read("log");
    return folder.Read("log");
  }

  void ExpectRightOutput(const std::string& output) const {
    const size_t end = output.find("scores");
    ASSERT_EQ(absl::StrReplaceAll(output.substr(0, end), {{" \n", "\n"}}), kExpected);
    std::istringstream numbers(output.substr(end + std::strlen("scores")));
    const std::vector<float> scores{std::istream_iterator<float>(numbers), {}};
    Tensor images = Counting({3, 12, 12, 3});
    for (float& x : images.mutable_data<float>()) x = std::fmod(x, 7.0F) - 3;
    const Session reference(network, {.engine = Engine::kReference});
    const Tensor expected = Unwrap(reference.Run({{"images", images}}, {"scores"}))[0];
    EXPECT_THAT(scores, testing::Pointwise(testing::FloatNear(2e-5), expected.data<float>()));
  }

  ScratchFolder folder;
  Graph counter;
  Graph network;
};

}  // namespace sluice

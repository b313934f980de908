#include "importers/onnx/narrow_types.h"

#include <algorithm>
#include <cmath>

#include "core/diagnostics/error.h"
#include "importers/onnx/ops/element_types.h"

namespace sluice::onnx {
namespace {

enum class Special : uint8_t {
  kNone,
  kInfinities,   // As in IEEE's formats.
  kNanAtTheTop,  // Only the largest magnitude is NaN.
  kNanAtMinusZero,
};

struct Format {
  int64_t type;
  int bits;
  bool is_signed;
  int exponent_bits = 0;  // None for an integer.
  int bias = 0;
  Special special = Special::kNone;

  double ValueOf(int code) const {
    const int top = is_signed ? 1 << (bits - 1) : 1 << bits;
    const int magnitude = code % top;
    if (exponent_bits == 0) return magnitude - (code & top);
    const int fraction_bits = bits - exponent_bits - (is_signed ? 1 : 0);
    const int exponent = magnitude >> fraction_bits;
    const int fraction = magnitude - (exponent << fraction_bits);
    const double sign = code >= top ? -1 : 1;
    if (special == Special::kInfinities && exponent + 1 == 1 << exponent_bits)
      return fraction == 0 ? sign * INFINITY : NAN;
    if ((special == Special::kNanAtTheTop && magnitude + 1 == top) ||
        (special == Special::kNanAtMinusZero && code == top))
      return NAN;
    const bool is_subnormal = exponent == 0 && fraction_bits > 0;
    return sign * std::ldexp(is_subnormal ? 2 * fraction : fraction + (1 << fraction_bits),
                             exponent - bias - fraction_bits);
  }
};

constexpr auto kFormats = std::to_array<Format>({
    {17, 8, true, 4, 7, Special::kNanAtTheTop},
    {18, 8, true, 4, 8, Special::kNanAtMinusZero},
    {19, 8, true, 5, 15, Special::kInfinities},
    {20, 8, true, 5, 16, Special::kNanAtMinusZero},
    {21, 4, false},
    {22, 4, true},
    {23, 4, true, 2, 1},
    {24, 8, false, 8, 127, Special::kNanAtTheTop},
    {25, 2, false},
    {26, 2, true},
});

Diagnostic Refusal(int64_t type) try {
  ElementType(type);
  return {};
} catch (const Error& error) {
  Diagnostic refusal = error.diagnostics().front();
  refusal.help =
      "only weights may have it, behind `DequantizeLinear`, `Cast` or `GatherBlockQuantized`";
  return refusal;
}

bool Widens(const NodeRecord& node, size_t input) {
  const std::string& op = node.callee.name;
  // A scale's type would be that of the result.
  if (op == "DequantizeLinear") return input != 1 || node.attributes.Has("output_dtype");
  return op == "GatherBlockQuantized" || (input == 0 && (op == "Cast" || op == "CastLike"));
}

}  // namespace

int NarrowBits(int64_t type) {
  const auto* const format = std::ranges::find(kFormats, type, &Format::type);
  return format != kFormats.end() ? format->bits : 0;
}

Tensor WidenCodes(int64_t type, const Tensor& bytes, const Dims& dims) {
  const Format& format = *std::ranges::find(kFormats, type, &Format::type);
  std::vector<double> values;
  for (int code = 0; code < 1 << format.bits; ++code) values.push_back(format.ValueOf(code));
  const DType of_floats = format.exponent_bits > 5 ? kBF16 : kF16;
  const Tensor table = Tensor::Vector(values).Cast(format.exponent_bits == 0 ? kI8 : of_floats);

  Tensor result = Tensor::Uninitialized(table.dtype(), dims);
  const int64_t size = SizeOf(table.dtype());
  const std::span<const uint8_t> codes = bytes.data<uint8_t>();
  const std::span<const std::byte> entries = table.bytes();
  const std::span<std::byte> elements = result.mutable_bytes();
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t bit = i * format.bits;
    const int code = (codes[bit / 8] >> (bit % 8)) & ((1 << format.bits) - 1);
    for (int64_t byte = 0; byte < size; ++byte)
      elements[(i * size) + byte] = entries[(code * size) + byte];
  }
  return result;
}

void GuardNarrowWeights(GraphRecord& graph, std::map<std::string, int64_t> types) {
  if (types.empty()) return;
  for (NodeRecord& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto narrow = types.find(node.inputs[i]);
      if (narrow != types.end() && !Widens(node, i)) node.defect = Refusal(narrow->second);
    }
    for (auto& [name, inner] : node.graphs) {
      GraphRecord guarded = *inner;
      GuardNarrowWeights(guarded, types);
      inner = std::make_shared<GraphRecord>(std::move(guarded));
    }
  }
  for (InitializerRecord& initializer : graph.initializers) {
    const auto narrow = types.find(initializer.name);
    if (narrow != types.end() && std::ranges::count(graph.outputs, initializer.name) > 0)
      initializer.defect = Refusal(narrow->second);
  }
}

}  // namespace sluice::onnx

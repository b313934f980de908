#include "frontend/node_store.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/registry.h"
#include "ops/images/decoding.h"
#include "ops/primitives/math.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// ITU-R BT.601's weights in 16 bits, of the decoded colours. ONNX's own test has that, and not the
// luma that a JPEG stores, which differs where a colour was clipped.
Value Luma(Value image) {
  const Tensor weights = Tensor::Vector<int32_t>({19595, 38470, 7471});
  return Cast((Sum(Cast(image, kI32) * weights, 2, kKeepDims) + (1 << 15)) / (1 << 16), kU8);
}

// The specification gives an empty matrix for a damaged file. That would hide the cause.
Value ExpandImageDecoder(const Invocation& op) {
  const std::string_view format = op.Choice("pixel_format", {"RGB", "BGR", "Grayscale"});
  const Tensor file = op.store.ToHost(OfRank(op[0], 1, "the encoded stream"));
  const std::string_view bytes(reinterpret_cast<const char*>(file.bytes().data()),
                               file.bytes().size());
  const Value image = op.store.FromHost(DecodeImage(bytes, {.channels = 3}));
  if (format == "Grayscale") return Luma(image);
  return format == "BGR" ? Reverse(image, 2) : image;
}

const bool kRegistered = RegisterOnnxOps({
    {"ImageDecoder", 20, "u8 -> u8", "pixel_format", ExpandImageDecoder},
});

}  // namespace
}  // namespace sluice::onnx

#include "frontend/node_store.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/registry.h"
#include "ops/images/decoding.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// The specification gives an empty matrix for a damaged file. That would hide the cause.
Value ExpandImageDecoder(const Invocation& op) {
  const std::string_view format = op.Choice("pixel_format", {"RGB", "BGR", "Grayscale"});
  const Tensor file = op.store.ToHost(OfRank(op[0], 1, "the encoded stream"));
  const std::string_view bytes(reinterpret_cast<const char*>(file.bytes().data()),
                               file.bytes().size());
  const Value image =
      op.store.FromHost(DecodeImage(bytes, {.channels = format == "Grayscale" ? 1 : 3}));
  return format == "BGR" ? Reverse(image, 2) : image;
}

const bool kRegistered = RegisterOnnxOps({
    {"ImageDecoder", 20, "u8 -> u8", "pixel_format", ExpandImageDecoder},
});

}  // namespace
}  // namespace sluice::onnx

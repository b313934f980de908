#include "core/limits.h"

#include "absl/strings/str_cat.h"
#include "core/diagnostics/error.h"

namespace sluice {
namespace {

std::string BytesToString(uint64_t bytes) {
  const uint64_t mebibytes = (bytes + 1) >> 20U;
  return mebibytes >= 1024 ? absl::StrCat(mebibytes / 1024, " GiB")
                           : absl::StrCat(mebibytes, " MiB");
}

}  // namespace

void Limit::Refuse(std::string_view what) const {
  Fail("limit-exceeded", "%s more than the limit of %s", what,
       unit != nullptr ? absl::StrCat(most, " ", unit) : BytesToString(most));
}

uint64_t StoredBytes(DType dtype, const Dims& dims) {
  if (dtype == kString) Fail("unsupported-dtype", "strings cannot be stored here");
  const uint64_t bytes = ElementCount(dims) * SizeOf(dtype);
  if (bytes > limits::kTensorBytes.most)
    limits::kTensorBytes.Refuse("a tensor of " + ToString(TensorType{dtype, dims}) + " takes");
  return bytes;
}

uint64_t StringBytes(uint64_t count, uint64_t length) {
  const uint64_t bytes =
      SaturatingSum(std::min(count, limits::kStringBytes.most) * sizeof(std::string), length);
  limits::kStringBytes.Check(bytes, "a tensor of strings takes");
  return bytes;
}

}  // namespace sluice

#include "importers/onnx/ops/element_types.h"

#include <array>

#include "core/diagnostics/error.h"

namespace sluice::onnx {
namespace {

struct Entry {
  const char* name;
  DType dtype = DType::kUnknown;
};

constexpr auto kTypes = std::to_array<Entry>({
    {"undefined"},       {"float", kF32},  {"uint8", kU8},     {"int8", kI8},
    {"uint16", kU16},    {"int16", kI16},  {"int32", kI32},    {"int64", kI64},
    {"string", kString}, {"bool", kBool},  {"float16", kF16},  {"double", kF64},
    {"uint32", kU32},    {"uint64", kU64}, {"complex64"},      {"complex128"},
    {"bfloat16", kBF16}, {"float8e4m3fn"}, {"float8e4m3fnuz"}, {"float8e5m2"},
    {"float8e5m2fnuz"},  {"uint4"},        {"int4"},           {"float4e2m1"},
    {"float8e8m0"},      {"uint2"},        {"int2"},           {"float6e2m3"},
    {"float6e3m2"},
});

}  // namespace

DType ElementType(int64_t number) {
  if (number < 0 || number >= std::ssize(kTypes)) {
    Fail("unsupported-dtype", "ONNX's element type %d is not supported", number);
  }
  const auto& [name, dtype] = kTypes[number];
  if (dtype == DType::kUnknown) {
    Fail("unsupported-dtype", "ONNX's element type `%s` is not supported", name);
  }
  return dtype;
}

DType ElementTypeCalled(std::string_view cast) {
  if (cast == "TO_STRING") return kString;
  return cast == "TO_INT64" ? kI64 : kF32;
}

}  // namespace sluice::onnx

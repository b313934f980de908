#include "compiler/aot/description_format.h"

#include <nlohmann/json.hpp>

#include "core/diagnostics/error.h"
#include "core/io/json_text.h"
#include "llvm/Support/xxhash.h"

namespace sluice::aot {
namespace {

using Json = nlohmann::json;
using Description = LibraryDescription;

// It moves when an older reader would misunderstand the fields, or the function that tools call.
// Only a library with open sizes needs the second.
constexpr int64_t kVersion = 2;
constexpr size_t kMaxDepth = 32;
constexpr int64_t kMaxBatch = int64_t{1} << 22;

// Each record's fields, for both directions.
void Fields(SourceFrame& x, const auto& field) {
  field("function", x.function), field("file", x.file);
  field("line", x.line), field("column", x.column);
}
void Fields(Subject& x, const auto& field) {
  field("node", x.node), field("summary", x.summary), field("location", x.location);
  field("excerpt", x.excerpt), field("label", x.label), field("callers", x.callers);
  field("needed_by", x.needed_by), field("help", x.help);
}
void Fields(TensorType& x, const auto& field) { field("dtype", x.dtype), field("shape", x.shape); }
void Fields(Description::Port& x, const auto& field) {
  field("name", x.name), field("tensor", x.tensor), field("dtype", x.dtype);
  field("batch_axis", x.batch_axis), field("sizes", x.sizes), field("definition", x.definition);
}
void Fields(Description::Binding& x, const auto& field) {
  field("name", x.name), field("tensor", x.tensor), field("dtype", x.dtype);
  field("value", x.value), field("digest", x.digest);
}
void Fields(Description::Function& x, const auto& field) {
  field("name", x.name), field("inputs", x.inputs), field("outputs", x.outputs);
  field("targets", x.targets), field("bindings", x.bindings);
  field("unused_inputs", x.unused_inputs), field("batch_sizes", x.batch_sizes);
  field("largest_batch", x.largest_batch), field("has_open_sizes", x.has_open_sizes);
  field("is_partial", x.is_partial);
}
void Fields(Description::Variable& x, const auto& field) {
  field("name", x.name), field("type", x.type);
}
void Fields(Description& x, const auto& field) {
  field("name", x.name), field("architecture", x.architecture), field("cpu", x.cpu);
  field("features", x.features), field("weight_bytes", x.weight_bytes);
  field("functions", x.functions), field("variables", x.variables);
  field("checks", x.checks), field("device", x.device), field("allow_tf32", x.allow_tf32);
  field("allow_bf16", x.allow_bf16);
}

template <typename T>
Json Write(T& value) {
  if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (std::is_same_v<T, DType> || std::is_same_v<T, Device>) {
    return ToString(value);
  } else if constexpr (std::is_same_v<T, Shape>) {
    return value.sizes();
  } else if constexpr (std::ranges::range<T>) {
    Json items = Json::array();
    for (auto& item : value) items.push_back(Write(item));
    return items;
  } else {
    Json record;
    Fields(value, [&](const char* key, auto& field) { record[key] = Write(field); });
    return record;
  }
}

void Require(bool holds) {
  if (!holds) Fail("invalid-file", "a field is missing or wrong");
}

template <typename T>
void Read(const Json& source, T& value) {
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::string>) {
    source.get_to(value);
  } else if constexpr (std::is_same_v<T, Device>) {
    value = source == ToString(Device::kCuda) ? Device::kCuda : Device::kCpu;
    Require(source == ToString(value));
  } else if constexpr (std::is_integral_v<T>) {
    Require(source.is_number_integer() && std::in_range<T>(source.get<int64_t>()));
    source.get_to(value);
  } else if constexpr (std::is_same_v<T, DType>) {
    value = DTypeNamed(source.get<std::string>()).value_or(DType::kUnknown);
  } else if constexpr (std::is_same_v<T, Shape>) {
    Dims sizes;
    Read(source, sizes);
    ElementCount(sizes);
    value = sizes;
  } else if constexpr (std::ranges::range<T>) {
    for (const Json& item : source.get_ref<const Json::array_t&>())
      Read(item, value.emplace_back());
  } else {
    Fields(value, [&](const char* key, auto& field) { Read(source.at(key), field); });
  }
}

void Validate(const Description::Function& function) {
  Require(!function.batch_sizes.empty() && function.largest_batch <= kMaxBatch);
  for (const int64_t batch : function.batch_sizes) Require(batch > 0);
  for (const auto* ports : {&function.inputs, &function.outputs}) {
    for (const Description::Port& port : *ports) {
      Require(port.dtype != DType::kUnknown && port.sizes.size() == function.batch_sizes.size());
      for (Dims sizes : port.sizes) {
        if (function.has_open_sizes) std::ranges::replace(sizes, -1, 1);
        ElementCount(sizes);
        Require(port.batch_axis < std::ssize(sizes));
      }
    }
  }
}

}  // namespace

std::string Encode(const LibraryDescription& description) {
  LibraryDescription copy = description;
  Json record = Write(copy);
  record["version"] =
      std::ranges::any_of(description.functions, &Description::Function::has_open_sizes) ? kVersion
                                                                                         : 1;
  return record.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

LibraryDescription Decode(std::string_view text, const std::string& file) {
  int64_t version = 0;
  LibraryDescription description;
  try {
    Require(JsonDepth(text) <= kMaxDepth);
    Json record = Json::parse(text);
    Read(record.at("version"), version);
    if (version <= kVersion) {
      // Version 1 may lack these.
      record.emplace("device", ToString(Device::kCpu));
      for (const char* key : {"allow_tf32", "allow_bf16"}) record.emplace(key, false);
      for (Json& function : record.at("functions")) {
        for (const char* key : {"has_open_sizes", "is_partial"}) function.emplace(key, false);
      }
      Read(record, description);
      Require(!description.functions.empty());
      std::ranges::for_each(description.functions, Validate);
      return description;
    }
  } catch (const std::exception&) {
    Fail("invalid-file", "`%s` is a compiled library whose description is damaged", file);
  }
  throw Error(Diagnostic{
      .code = "newer-format",
      .message = absl::StrFormat("`%s` describes itself in version %d, but this Sluice reads %d",
                                 file, version, kVersion),
      .help = "a C program can still use it; this command needs a newer Sluice"});
}

std::string DigestOf(const Tensor& value) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(value.bytes().data());
  return absl::StrFormat("%s %016x", ToString(value.type()),
                         llvm::xxh3_64bits(llvm::ArrayRef(bytes, value.bytes().size())));
}

}  // namespace sluice::aot

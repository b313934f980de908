#include "compiler/aot/description_format.h"

#include "core/error.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

namespace sluice::aot {
namespace {

namespace json = llvm::json;
using Description = LibraryDescription;

// It moves when an older reader would misunderstand the fields, or the function that tools call.
// Only a library with open sizes needs the second.
constexpr int64_t kVersion = 2;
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
json::Value Write(T& value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, std::string>) {
    return json::isUTF8(value) ? value : json::fixUTF8(value);
  } else if constexpr (std::is_same_v<T, DType> || std::is_same_v<T, Device>) {
    return ToString(value);
  } else if constexpr (std::is_same_v<T, Shape>) {
    return value.sizes();
  } else if constexpr (std::ranges::range<T>) {
    json::Array items;
    for (auto& item : value) items.push_back(Write(item));
    return items;
  } else {
    json::Object record;
    Fields(value, [&](const char* key, auto& field) { record[key] = Write(field); });
    return record;
  }
}

void Require(bool holds) {
  if (!holds) Fail("invalid-file", "a field is missing or wrong");
}

template <typename T>
auto Present(T found) {
  Require(static_cast<bool>(found));
  return found;
}

template <typename T>
void Read(const json::Value& source, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = Present(source.getAsBoolean()).value();
  } else if constexpr (std::is_same_v<T, Device>) {
    value = source == ToString(Device::kCuda) ? Device::kCuda : Device::kCpu;
    Require(source == ToString(value));
  } else if constexpr (std::is_integral_v<T>) {
    const int64_t number = Present(source.getAsInteger()).value();
    Require(std::in_range<T>(number));
    value = static_cast<T>(number);
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = Present(source.getAsString()).value();
  } else if constexpr (std::is_same_v<T, DType>) {
    value = DTypeNamed(Present(source.getAsString()).value()).value_or(DType::kUnknown);
  } else if constexpr (std::is_same_v<T, Shape>) {
    Dims sizes;
    Read(source, sizes);
    ElementCount(sizes);
    value = sizes;
  } else if constexpr (std::ranges::range<T>) {
    for (const json::Value& item : *Present(source.getAsArray())) Read(item, value.emplace_back());
  } else {
    const json::Object& record = *Present(source.getAsObject());
    Fields(value, [&](const char* key, auto& field) { Read(*Present(record.get(key)), field); });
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

// LLVM's parser recurses, and a description is only a few levels deep.
bool IsTooDeep(std::string_view text) {
  constexpr int kMaxDepth = 32;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxDepth; ++i) {
    const char letter = text[i];
    if (letter == '"') in_string = !in_string;
    if (in_string) {
      i += letter == '\\' ? 1 : 0;
    } else {
      depth += static_cast<int>(letter == '[' || letter == '{') -
               static_cast<int>(letter == ']' || letter == '}');
    }
  }
  return depth > kMaxDepth;
}

}  // namespace

std::string Encode(const LibraryDescription& description) {
  LibraryDescription copy = description;
  json::Value record = Write(copy);
  (*record.getAsObject())["version"] =
      std::ranges::any_of(description.functions, &Description::Function::has_open_sizes) ? kVersion
                                                                                         : 1;
  std::string text;
  llvm::raw_string_ostream(text) << record;
  return text;
}

LibraryDescription Decode(std::string_view text, const std::string& file) {
  int64_t version = 0;
  LibraryDescription description;
  try {
    Require(!IsTooDeep(text));
    json::Value record = Present(llvm::expectedToOptional(json::parse(text))).value();
    json::Object& fields = *Present(record.getAsObject());
    Read(*Present(fields.get("version")), version);
    if (version <= kVersion) {
      // The first libraries lack these.
      fields.try_emplace("device", ToString(Device::kCpu));
      fields.try_emplace("allow_tf32", false);
      fields.try_emplace("allow_bf16", false);
      for (json::Value& function : *Present(fields.getArray("functions"))) {
        for (const char* key : {"has_open_sizes", "is_partial"})
          Present(function.getAsObject())->try_emplace(key, false);
      }
      Read(record, description);
      Require(!description.functions.empty());
      std::ranges::for_each(description.functions, Validate);
      return description;
    }
  } catch (const Error&) {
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

#include "tools/cli/feeds.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "core/error.h"
#include "core/io/input_file.h"
#include "core/io/literal.h"
#include "core/limits.h"

namespace sluice::cli {
namespace {

TensorType DeclaredType(const Graph& graph, const std::string& name) {
  return graph.Find(name).value_or(Value()).type();
}

// All of a file as one string, with as many axes as the input has.
absl::StatusOr<Tensor> ReadAsString(const std::string& path, const Shape& shape) {
  return CatchErrors([&]() -> absl::StatusOr<Tensor> {
    const InputFile file(path);
    limits::kStringBytes.Check(file.size(), "`" + path + "` takes");
    return Tensor::String(file.Start(file.size())).Reshaped(Dims(shape.dims().size(), 1));
  });
}

absl::StatusOr<Tensor> ReadValue(const Assignment& feed, const TensorType& type) {
  const DType dtype = type.dtype;
  const auto refuse = [&](const std::string& reason, const std::string& help) {
    return ToStatus({{.code = "invalid-literal",
                      .message = absl::StrFormat("cannot feed `%s`: %s", feed.name, reason),
                      .help = help}});
  };
  if (LooksLikeLiteral(feed.value)) {
    absl::StatusOr<Tensor> tensor = ParseLiteral(feed.value, dtype);
    return tensor.ok() ? tensor : refuse(std::string(tensor.status().message()), "");
  }
  std::error_code ignored;
  if (feed.value.ends_with(".npy")) return ReadNpy(feed.value);
  if (std::filesystem::exists(feed.value, ignored)) {
    const bool is_content = dtype == kString && !feed.value.ends_with(".npz");
    return is_content ? ReadAsString(feed.value, type.shape) : ReadNpy(feed.value);
  }
  return refuse(
      "`" + feed.value + "` is neither a literal nor a file",
      dtype == kString
          ? R"(strings need quotes that the shell keeps, as in '"cat"' or '["cat", "dog"]')"
          : "literals look like 0.25, 3, true or [[1, 2], [3, 4]]");
}

Tensor StandIn(const TensorType& type) {
  Dims dims;
  for (const Dim& dim : type.shape.dims()) dims.push_back(dim.is_known() ? dim.size() : 0);
  return Tensor::Uninitialized(type.dtype == DType::kUnknown ? kF32 : type.dtype, dims);
}

}  // namespace

GivenFeeds ReadFeeds(const Options& options, const Graph& graph) {
  GivenFeeds given;
  const auto add = [&](const std::string& name, const Tensor& tensor) {
    const DType dtype = DeclaredType(graph, name).dtype;
    // An imaginary part is never dropped, and strings are not numbers.
    const bool cast = options.cast && dtype != DType::kUnknown && dtype != kString &&
                      tensor.dtype() != kC64 && tensor.dtype() != kString;
    given.feeds.push_back({name, cast ? tensor.Cast(dtype) : tensor});
  };
  const auto report = [&](const absl::Status& status) {
    std::ranges::move(Diagnostics(status), std::back_inserter(given.problems));
  };

  if (options.feeds_file) {
    const absl::StatusOr<std::vector<NamedTensor>> arrays = ReadNpz(*options.feeds_file);
    report(arrays.status());
    given.names_are_complete = arrays.ok();
    for (const auto& [name, tensor] : arrays.value_or(std::vector<NamedTensor>())) {
      const bool overridden = std::ranges::any_of(options.feeds, [&](const Assignment& feed) {
        return SameTensor(graph, name, feed.name);
      });
      if (!overridden) add(name, tensor);
    }
  }
  for (const Assignment& feed : options.feeds) {
    const TensorType type = DeclaredType(graph, feed.name);
    const absl::StatusOr<Tensor> tensor = ReadValue(feed, type);
    report(tensor.status());
    add(feed.name, tensor.ok() ? *tensor : StandIn(type));
  }
  return given;
}

bool SameTensor(const Graph& graph, const Endpoint& endpoint, const std::string& name) {
  const auto canonical = [&](const std::string& spelling) {
    const absl::StatusOr<Value> value = graph.Find(spelling);
    return value.ok() ? value->name() : spelling;
  };
  return canonical(endpoint.name().value_or("")) == canonical(name);
}

}  // namespace sluice::cli

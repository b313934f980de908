#include "tools/cli/feeds.h"

#include <algorithm>
#include <filesystem>

#include "core/io/input_file.h"
#include "core/io/literal.h"
#include "core/limits.h"

namespace sluice::cli {
namespace {

TensorType DeclaredType(const Graph& graph, const std::string& name) {
  return graph.Find(name).value_or(Value()).type();
}

// All of a file as one string, with as many axes as the input has.
Tensor ReadAsString(const std::string& path, const Shape& shape) {
  const InputFile file(path);
  limits::kStringBytes.Check(file.size(), "`" + path + "` takes");
  return Tensor::String(file.Start(file.size())).Reshaped(Dims(shape.dims().size(), 1));
}

Tensor ReadValue(const Assignment& feed, const TensorType& type) {
  const std::string context = "cannot feed `" + feed.name + "`";
  if (LooksLikeLiteral(feed.value))
    return WithContext(context, [&] { return ParseLiteral(feed.value, type.dtype); });
  if (feed.value.ends_with(".npy")) return Require(ReadNpy(feed.value));
  if (std::error_code ignored; std::filesystem::exists(feed.value, ignored)) {
    const bool is_content = type.dtype == kString && !feed.value.ends_with(".npz");
    return is_content ? ReadAsString(feed.value, type.shape) : Require(ReadNpy(feed.value));
  }
  throw Error(Diagnostic{
      .code = "invalid-literal",
      .message = context + ": `" + feed.value + "` is neither a literal nor a file",
      .help = type.dtype == kString
                  ? R"(strings need quotes that the shell keeps, as in '"cat"' or '["cat", "dog"]')"
                  : "literals look like 0.25, 3, true or [[1, 2], [3, 4]]"});
}

Tensor StandIn(const TensorType& type) {
  return Tensor::Uninitialized(type.dtype == DType::kUnknown ? kF32 : type.dtype,
                               type.shape.SizesOr(0));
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
    const absl::StatusOr<Tensor> tensor = CatchErrors([&] { return ReadValue(feed, type); });
    report(tensor.status());
    add(feed.name, tensor.ok() ? *tensor : StandIn(type));
  }
  return given;
}

std::vector<Feed> RequireFeeds(const Options& options, const Graph& graph) {
  GivenFeeds given = ReadFeeds(options, graph);
  FailIfAny(given.problems);
  return std::move(given.feeds);
}

bool SameTensor(const Graph& graph, const Endpoint& endpoint, const std::string& name) {
  const auto canonical = [&](const std::string& spelling) {
    const absl::StatusOr<Value> value = graph.Find(spelling);
    return value.ok() ? value->name() : spelling;
  };
  return canonical(endpoint.name().value_or("")) == canonical(name);
}

}  // namespace sluice::cli

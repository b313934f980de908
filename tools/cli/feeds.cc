#include "tools/cli/feeds.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "core/io/literal.h"

namespace sluice::cli {
namespace {

TensorType DeclaredType(const Graph& graph, const std::string& name) {
  return graph.Find(name).value_or(Value()).type();
}

absl::StatusOr<Tensor> ReadValue(const Assignment& feed, DType dtype) {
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
  if (feed.value.ends_with(".npy") || std::filesystem::exists(feed.value, ignored)) {
    return ReadNpy(feed.value);
  }
  return refuse("`" + feed.value + "` is neither a literal nor a file",
                "literals look like 0.25, 3, true or [[1, 2], [3, 4]]");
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
    // An imaginary part is never dropped.
    const bool cast = options.cast && dtype != DType::kUnknown && tensor.dtype() != kC64;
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
    const absl::StatusOr<Tensor> tensor = ReadValue(feed, type.dtype);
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

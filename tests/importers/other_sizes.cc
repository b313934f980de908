#include "tests/importers/other_sizes.h"

#include <cmath>
#include <set>

#include "core/elements.h"
#include "ops/complex/complex.h"
#include "tests/support/checks.h"

namespace sluice {
namespace {

// Each axis of one of these sizes grows, and the elements are repeated.
Tensor Grown(const Tensor& tensor, const std::set<int64_t>& sizes, int64_t growth) {
  Dims dims = tensor.dims();
  for (int64_t& size : dims) size += sizes.contains(size) ? growth : 0;
  Tensor grown = Tensor::Uninitialized(tensor.dtype(), dims);
  const std::span<std::byte> bytes = grown.mutable_bytes();
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = tensor.bytes()[i % tensor.bytes().size()];
  return grown;
}

// A sum that cancels is only as accurate as the results beside it.
Tensor InUnitsOfLargest(const Tensor& tensor, const Tensor& model) {
  if (!IsFloat(tensor.dtype())) return tensor;
  double largest = 1;
  for (const double x : Elements<double>(model)) {
    if (std::isfinite(x)) largest = std::max(largest, std::abs(x));
  }
  std::vector<double> elements = Elements<double>(tensor);
  for (double& x : elements) x = std::ldexp(x, -std::ilogb(largest));
  return FromElements(tensor.dtype(), tensor.dims(), elements);
}

}  // namespace

void ExpectRightAtOtherSizes(Graph graph, const std::vector<Feed>& feeds,
                             const std::vector<Endpoint>& fetches) {
  graph.set_seed(1);
  const WarningOptions quiet = {.others = WarningLevel::kAllow};
  const Session session(graph, {.warnings = quiet});
  const Session reference(graph, {.engine = Engine::kReference, .warnings = quiet});
  std::set<int64_t> open;
  for (const Feed& feed : feeds) open.insert(feed.tensor.dims().begin(), feed.tensor.dims().end());
  std::erase_if(open, [](int64_t size) { return size < 2; });
  std::vector<std::set<int64_t>> changes = {{}, open};
  for (const int64_t size : open) changes.push_back({size});
  for (const std::set<int64_t>& changed : changes) {
    std::vector<Feed> grown = feeds;
    std::string types;
    for (Feed& feed : grown) {
      feed.tensor = Grown(feed.tensor, changed, &changed == &changes[1] ? 1 : 6);
      types += " " + ToString(feed.tensor.type());
    }
    SCOPED_TRACE("on" + types);
    const absl::StatusOr<Fetched> found = session.Run(grown, fetches);
    const absl::StatusOr<Fetched> expected = reference.Run(grown, fetches);
    ASSERT_EQ(found.status().message(), expected.status().message());
    for (size_t i = 0; found.ok() && i < fetches.size(); ++i) {
      const Tensor wanted = AsPairs((*expected)[i]);
      EXPECT_TRUE(
          Matches(InUnitsOfLargest(AsPairs((*found)[i]), wanted), InUnitsOfLargest(wanted, wanted)))
          << "output " << i;
    }
  }
}

}  // namespace sluice

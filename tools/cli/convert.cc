#include <cmath>

#include "core/io/file_names.h"
#include "tools/cli/commands.h"
#include "tools/cli/feeds.h"
#include "tools/cli/job.h"

namespace sluice::cli {
namespace {

// The norm of the difference, over that of `exact`.
double RelativeError(const Tensor& rounded, const Tensor& exact) {
  if (rounded.type() != exact.type()) return INFINITY;
  if (exact.dtype() == kString || exact.dtype() == kC64)
    return rounded.IdenticalTo(exact) ? 0 : INFINITY;
  const Tensor a = rounded.Cast(kF64);
  const Tensor b = exact.Cast(kF64);
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < b.size(); ++i) {
    error += std::pow(a.data<double>()[i] - b.data<double>()[i], 2);
    norm += std::pow(b.data<double>()[i], 2);
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

void SaveQuantized(const Options& options, const Session& session, const std::vector<Feed>& feeds,
                   const Console& console) {
  const QuantizedModel model = Require(Quantize(session, options.quantize.value()));
  std::string text =
      absl::StrFormat("quantised weights: %d, from %.1f MB to %.1f MB\n", model.matrices,
                      model.bytes_before / 1e6, model.bytes_after / 1e6);
  Json errors = Json::object();
  if (!feeds.empty()) {
    const std::vector<std::string> names = GoalsOf(options, model.graph).fetches;
    const std::vector<Endpoint> fetches(names.begin(), names.end());
    const Fetched exact = Require(session.Run(feeds, fetches));
    const Fetched rounded = Require(Session(model.graph).Run(feeds, fetches));
    for (size_t i = 0; i < names.size(); ++i) {
      const double error = RelativeError(rounded[i], exact[i]);
      absl::StrAppendFormat(&text, "%s: off by %.2g of its norm\n", Printable(names[i]), error);
      errors[names[i]] = error;
    }
  }
  Require(Save(model.graph, options.out.value(), options.save));
  console.Print(text, {{"out", options.out.value()},
                       {"matrices", model.matrices},
                       {"bytes_before", model.bytes_before},
                       {"bytes_after", model.bytes_after},
                       {"errors", errors}});
}

}  // namespace

void Convert(const Options& options, const Console& console) {
  const std::string out = options.out.value_or("");
  RequireOutputName(out, FileFormat::kSavedGraph);
  const Graph graph = LoadSeeded(options);
  const std::vector<Feed> feeds = RequireFeeds(options, graph);
  const Session session(graph);
  for (const std::string& init : options.inits) Require(session.Run(feeds, {}, {init}));
  if (options.quantize) return SaveQuantized(options, session, feeds, console);
  Require(options.inits.empty() ? Save(graph, out, options.save)
                                : Save(session, out, options.save));
  console.Wrote(out);
}

}  // namespace sluice::cli

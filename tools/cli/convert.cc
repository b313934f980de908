#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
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

absl::Status SaveQuantized(const Options& options, const Session& session,
                           const std::vector<Feed>& feeds, const Console& console) {
  const absl::StatusOr<QuantizedModel> model = Quantize(session, options.quantize.value());
  if (!model.ok()) return model.status();
  std::string text =
      absl::StrFormat("quantised weights: %d, from %.1f MB to %.1f MB\n", model->matrices,
                      model->bytes_before / 1e6, model->bytes_after / 1e6);
  std::vector<std::string> errors;
  if (!feeds.empty()) {
    const std::vector<std::string> names = GoalsOf(options, model->graph).fetches;
    const std::vector<Endpoint> fetches(names.begin(), names.end());
    const absl::StatusOr<Fetched> exact = session.Run(feeds, fetches);
    if (!exact.ok()) return exact.status();
    const absl::StatusOr<Fetched> rounded = Session(model->graph).Run(feeds, fetches);
    if (!rounded.ok()) return rounded.status();
    for (size_t i = 0; i < names.size(); ++i) {
      const double error = RelativeError((*rounded)[i], (*exact)[i]);
      absl::StrAppendFormat(&text, "%s: off by %.2g of its norm\n", Printable(names[i]), error);
      errors.push_back(JsonString(names[i]) + ":" +
                       (std::isfinite(error) ? absl::StrCat(error) : "null"));
    }
  }
  if (absl::Status saved = Save(model->graph, options.out.value(), options.save); !saved.ok())
    return saved;
  if (!console.json()) return Console::Print(text);
  return Console::Print(
      absl::StrFormat(R"({"out":%s,"matrices":%d,"bytes_before":%d,"bytes_after":%d,"errors":{%s}})"
                      "\n",
                      JsonString(options.out.value()), model->matrices, model->bytes_before,
                      model->bytes_after, absl::StrJoin(errors, ",")));
}

}  // namespace

absl::Status Convert(const Options& options, const Console& console) {
  const std::string out = options.out.value_or("");
  if (absl::Status fit = CheckOutputName(out, FileFormat::kSavedGraph); !fit.ok()) return fit;
  const absl::StatusOr<Graph> graph = LoadSeeded(options);
  if (!graph.ok()) return graph.status();
  const GivenFeeds given = ReadFeeds(options, *graph);
  if (!given.problems.empty()) return ToStatus(given.problems);
  const Session session(*graph);
  for (const std::string& init : options.inits) {
    const absl::StatusOr<Fetched> done = session.Run(given.feeds, {}, {init});
    if (!done.ok()) return done.status();
  }
  if (options.quantize) return SaveQuantized(options, session, given.feeds, console);
  const absl::Status saved =
      options.inits.empty() ? Save(*graph, out, options.save) : Save(session, out, options.save);
  return saved.ok() ? console.Wrote(out) : saved;
}

}  // namespace sluice::cli

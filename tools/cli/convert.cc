#include "core/io/file_names.h"
#include "tools/cli/commands.h"
#include "tools/cli/feeds.h"
#include "tools/cli/job.h"

namespace sluice::cli {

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
  const absl::Status saved =
      options.inits.empty() ? Save(*graph, out, options.save) : Save(session, out, options.save);
  return saved.ok() ? console.Wrote(out) : saved;
}

}  // namespace sluice::cli

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "api/machine_limits.h"
#include "tools/cli/commands.h"
#include "tools/cli/job.h"
#include "tools/cli/outputs.h"

namespace sluice::cli {
namespace {

using Clock = std::chrono::steady_clock;

struct Row : KernelProfile {
  std::optional<MachineLimits::Share> share;  // Only of a CPU's kernel that has run.
};
using Profile = std::vector<Row>;

constexpr double kTimedMilliseconds = 1000;
constexpr int64_t kMinRuns = 3;
constexpr int kMaxProfiledRuns = 200;
constexpr size_t kNodesShown = 2;

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// In milliseconds.
struct Timings {
  double first_run = 0;
  std::vector<double> sorted;

  double Quantile(double fraction) const {
    return sorted[static_cast<size_t>(fraction * static_cast<double>(sorted.size()))];
  }
};

// Times whole runs, with the look-up of names and the allocation of results.
absl::StatusOr<std::vector<double>> TimeRuns(Job& job, int64_t min_runs) {
  std::vector<double> times;
  for (double total = 0; total < kTimedMilliseconds || std::ssize(times) < min_runs;) {
    const Clock::time_point start = Clock::now();
    if (absl::Status status = job.Step().status(); !status.ok()) return status;
    total += times.emplace_back(MillisecondsSince(start));
  }
  std::ranges::sort(times);
  return times;
}

Profile WithShares(const std::vector<KernelProfile>& kernels, const SessionOptions& options) {
  std::optional<MachineLimits> limits;
  if (options.device == Device::kCpu) limits.emplace(options.threads);
  Profile profile;
  for (const KernelProfile& kernel : kernels) {
    profile.push_back({kernel});
    if (limits && kernel.bytes > 0 && kernel.seconds > 0)
      profile.back().share = limits->ShareOf(kernel);
  }
  return profile;
}

// "dense/mat_mul_1, dense/add_1 and 1 more (model.cc:12)".
std::string Origin(const KernelProfile& kernel) {
  const absl::Span shown = absl::MakeSpan(kernel.nodes).subspan(0, kNodesShown);
  std::string text = absl::StrJoin(shown, ", ");
  if (const size_t rest = kernel.nodes.size() - shown.size(); rest > 0) {
    absl::StrAppend(&text, " and ", rest, " more");
  }
  if (kernel.location.line > 0) {
    const std::string file = std::filesystem::path(kernel.location.file).filename();
    absl::StrAppend(&text, " (", file, ":", kernel.location.line, ")");
  }
  return Printable(text);
}

std::string ProfileAsText(Profile profile) {
  std::ranges::sort(profile, std::greater(), &KernelProfile::seconds);
  double total = 0;
  for (const KernelProfile& kernel : profile) total += kernel.seconds;
  const auto ratio = [](double amount, double seconds) {
    return seconds > 0 ? amount / seconds : 0;
  };
  std::string text = absl::StrFormat("\n%9s %6s %8s %7s %-12s %-12s %s\n", "ms", "share", "GFLOP/s",
                                     "GB/s", " of limit", "kernel", "nodes");
  for (const Row& kernel : profile) {
    const std::string limit =
        kernel.share
            ? absl::StrFormat("%4.0f%% %s", kernel.share->fraction * 100, kernel.share->limit)
            : "";
    absl::StrAppendFormat(&text, "%9.4f %5.1f%% %8.1f %7.1f %-12s %-12s %s\n", kernel.seconds * 1e3,
                          ratio(kernel.seconds, total) * 100,
                          ratio(static_cast<double>(kernel.flops), kernel.seconds) / 1e9,
                          ratio(static_cast<double>(kernel.bytes), kernel.seconds) / 1e9, limit,
                          kernel.kind, Origin(kernel));
  }
  return text + absl::StrFormat("%9.4f in all\n", total * 1e3);
}

std::string ProfileAsJson(const Profile& profile) {
  const auto append_name = [](std::string* json, const std::string& name) {
    *json += JsonString(name);
  };
  const auto append_kernel = [&](std::string* json, const Row& kernel) {
    absl::StrAppendFormat(
        json,
        R"({"kind":%s,"nodes":[%s],"file":%s,"line":%d,"ms":%g,"flops":%d,"bytes":%d,"launches":%d)",
        JsonString(kernel.kind), absl::StrJoin(kernel.nodes, ",", append_name),
        JsonString(kernel.location.file), kernel.location.line, kernel.seconds * 1e3, kernel.flops,
        kernel.bytes, kernel.launches);
    if (kernel.share) {
      absl::StrAppendFormat(json, R"(,"limit":"%s","of_limit":%g)", kernel.share->limit,
                            kernel.share->fraction);
    }
    *json += "}";
  };
  return "[" + absl::StrJoin(profile, ",", append_kernel) + "]";
}

std::string AsText(const Timings& times, const std::optional<Profile>& profile) {
  return absl::StrFormat(
             "first run  %.1f ms, from opening the model\n"
             "median     %.4g ms over %d runs (fastest %.4g, 90th percentile %.4g)\n",
             times.first_run, times.Quantile(0.5), times.sorted.size(), times.Quantile(0),
             times.Quantile(0.9)) +
         (profile ? ProfileAsText(*profile) : "");
}

std::string AsJson(const Timings& times, const std::optional<Profile>& profile) {
  return absl::StrFormat(R"({"first_run_ms":%g,"median_ms":%g,"min_ms":%g,"p90_ms":%g,"runs":%d)",
                         times.first_run, times.Quantile(0.5), times.Quantile(0),
                         times.Quantile(0.9), times.sorted.size()) +
         (profile ? R"(,"kernels":)" + ProfileAsJson(*profile) : "") + "}\n";
}

}  // namespace

absl::Status Bench(const Options& options, const Console& console) {
  if (absl::Status fit = CheckOutputsOfRun(options); !fit.ok()) return fit;
  const Clock::time_point start = Clock::now();
  absl::StatusOr<Job> job = Job::Open(options);
  if (!job.ok()) return job.status();
  for (Feed& feed : job->feeds) {
    const absl::StatusOr<Tensor> pinned = job->session.Pin(feed.tensor);
    if (!pinned.ok()) return pinned.status();
    feed.tensor = *pinned;
  }
  const absl::StatusOr<Fetched> first = job->Step();
  if (!first.ok()) return first.status();
  Timings times = {.first_run = MillisecondsSince(start)};

  absl::StatusOr<std::vector<double>> runs = TimeRuns(*job, std::max(options.steps, kMinRuns));
  if (!runs.ok()) return runs.status();
  times.sorted = *std::move(runs);

  std::optional<Profile> profile;
  if (options.profile) {
    const absl::StatusOr<std::vector<KernelProfile>> kernels =
        job->session.Profile(std::min(static_cast<int>(times.sorted.size()), kMaxProfiledRuns),
                             job->feeds, job->fetches, job->targets);
    if (!kernels.ok()) return kernels.status();
    profile = WithShares(*kernels, options.session);
  }
  if (options.trace) {
    // A step that reports its launches has a plan of its own, which the first of these warms.
    Trace warm_up;
    Trace trace;
    for (Trace* each : {&warm_up, &trace}) {
      if (absl::Status status = job->Step(each).status(); !status.ok()) return status;
    }
    if (absl::Status saved = SaveTrace(*options.trace, trace, console); !saved.ok()) return saved;
  }
  if (options.out) {
    const absl::StatusOr<Fetched> last = job->Step();
    if (!last.ok()) return last.status();
    if (absl::Status saved = job->Save(*options.out, *last); !saved.ok()) return saved;
  }
  return Console::Print((console.json() ? AsJson : AsText)(times, profile));
}

}  // namespace sluice::cli

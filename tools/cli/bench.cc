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
struct Profile {
  std::vector<Row> kernels;
  Row total;  // As if they were one launch, so its bytes come from wherever so many fit.
};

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
std::vector<double> TimeRuns(Job& job, int64_t min_runs) {
  std::vector<double> times;
  for (double total = 0; total < kTimedMilliseconds || std::ssize(times) < min_runs;) {
    const Clock::time_point start = Clock::now();
    job.Step();
    total += times.emplace_back(MillisecondsSince(start));
  }
  std::ranges::sort(times);
  return times;
}

Profile WithShares(const std::vector<KernelProfile>& kernels, const SessionOptions& options) {
  std::optional<MachineLimits> limits;
  if (options.device == Device::kCpu) limits.emplace(options.threads);
  const auto with_share = [&](const KernelProfile& kernel) {
    const bool has_run = limits && kernel.bytes > 0 && kernel.seconds > 0;
    return Row{kernel, has_run ? std::optional(limits->ShareOf(kernel)) : std::nullopt};
  };
  Profile profile;
  KernelProfile total = {.kind = "in all"};
  for (const KernelProfile& kernel : kernels) {
    profile.kernels.push_back(with_share(kernel));
    total.seconds += kernel.seconds;
    total.flops += kernel.flops;
    total.bytes += kernel.bytes;
  }
  total.launches = 1;
  profile.total = with_share(total);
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
  std::ranges::sort(profile.kernels, std::greater(), &KernelProfile::seconds);
  profile.kernels.push_back(profile.total);
  const auto ratio = [](double amount, double seconds) {
    return seconds > 0 ? amount / seconds : 0;
  };
  std::string text = absl::StrFormat("\n%9s %6s %8s %7s %-12s %-12s %s\n", "ms", "share", "GFLOP/s",
                                     "GB/s", " of limit", "kernel", "nodes");
  for (const Row& kernel : profile.kernels) {
    const std::string limit =
        kernel.share
            ? absl::StrFormat("%4.0f%% %s", kernel.share->fraction * 100, kernel.share->limit)
            : "";
    absl::StrAppendFormat(&text, "%9.4f %5.1f%% %8.1f %7.1f %-12s %-12s %s\n", kernel.seconds * 1e3,
                          ratio(kernel.seconds, profile.total.seconds) * 100,
                          ratio(static_cast<double>(kernel.flops), kernel.seconds) / 1e9,
                          ratio(static_cast<double>(kernel.bytes), kernel.seconds) / 1e9, limit,
                          kernel.kind, Origin(kernel));
  }
  return text;
}

Json KernelAsJson(const Row& kernel) {
  Json json = {{"kind", kernel.kind},          {"nodes", kernel.nodes},
               {"file", kernel.location.file}, {"line", kernel.location.line},
               {"ms", kernel.seconds * 1e3},   {"flops", kernel.flops},
               {"bytes", kernel.bytes},        {"launches", kernel.launches}};
  if (kernel.share)
    json.update({{"limit", kernel.share->limit}, {"of_limit", kernel.share->fraction}});
  return json;
}

std::string AsText(const Timings& times, const std::optional<Profile>& profile) {
  return absl::StrFormat(
             "first run  %.1f ms, from opening the model\n"
             "median     %.4g ms over %d runs (fastest %.4g, 90th percentile %.4g)\n",
             times.first_run, times.Quantile(0.5), times.sorted.size(), times.Quantile(0),
             times.Quantile(0.9)) +
         (profile ? ProfileAsText(*profile) : "");
}

Json AsJson(const Timings& times, const std::optional<Profile>& profile) {
  Json json = {{"first_run_ms", times.first_run},
               {"median_ms", times.Quantile(0.5)},
               {"min_ms", times.Quantile(0)},
               {"p90_ms", times.Quantile(0.9)},
               {"runs", times.sorted.size()}};
  if (profile)
    json.update({{"kernels", ListOf(profile->kernels, KernelAsJson)},
                 {"in_all", KernelAsJson(profile->total)}});
  return json;
}

}  // namespace

void Bench(const Options& options, const Console& console) {
  CheckOutputsOfRun(options);
  const Clock::time_point start = Clock::now();
  Job job = Job::Open(options);
  for (Feed& feed : job.feeds) feed.tensor = Require(job.session.Pin(feed.tensor));
  job.Step();
  const Timings times = {MillisecondsSince(start),
                         TimeRuns(job, std::max(options.steps, kMinRuns))};

  std::optional<Profile> profile;
  if (options.profile) {
    const int runs = std::min(static_cast<int>(times.sorted.size()), kMaxProfiledRuns);
    profile = WithShares(Require(job.session.Profile(runs, job.feeds, job.fetches, job.targets)),
                         options.session);
  }
  if (options.trace) {
    // A step that reports its launches has a plan of its own, which the first of these warms.
    Trace warm_up;
    Trace trace;
    for (Trace* each : {&warm_up, &trace}) job.Step(each);
    Require(SaveTrace(*options.trace, trace, console));
  }
  if (options.out) job.Save(*options.out, job.Step());
  console.Print(AsText(times, profile), AsJson(times, profile));
}

}  // namespace sluice::cli

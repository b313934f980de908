#include "runtime/session/segmented_run.h"

#include "compiler/check/feed_check.h"
#include "core/concurrency/interruption.h"
#include "runtime/session/eager_run.h"
#include "runtime/session/host_loop.h"
#include "runtime/session/partial_run.h"
#include "runtime/session/session_state.h"
#include "runtime/session/staged_run.h"

namespace sluice {
namespace {

// If the model is wrong about that, each size gets a program of its own.
bool IsFixed(Value value, unsigned axis) {
  const auto& masks = value.node()->attributes.Get(kFixedAxesAttr);
  return value.index() < std::ssize(masks) &&
         (static_cast<uint64_t>(masks[value.index()]) >> axis) % 2 == 1;
}

// Numbers the open sizes of a request's feeds, and then those of what its first segment gives.
class Symbols {
 public:
  explicit Symbols(std::vector<Request::Feed> feeds) : feeds_(std::move(feeds)) {
    for (const Request::Feed& feed : feeds_) {
      for (const int symbol : feed.symbols) last_ = std::max(last_, symbol);
    }
    for (Request::Feed& feed : feeds_) {
      std::vector<int> symbols = feed.symbols;
      while (symbols.size() < feed.type.dims.size())
        symbols.push_back(feed.IsOpen(static_cast<int>(symbols.size())) ? ++last_ : 0);
      feed.symbols = std::move(symbols);
    }
  }

  std::vector<Request::Feed> FeedsAt(const std::vector<size_t>& positions) const {
    std::vector<Request::Feed> feeds;
    for (const size_t position : positions) feeds.push_back(feeds_[position]);
    return feeds;
  }

  // The first entries of a program's table of sizes are those of its feeds.
  void Enter(const Request& segment) {
    for (const Request::Feed& feed : segment.feeds) {
      for (const int symbol : feed.symbols) by_entry_.emplace(by_entry_.size(), symbol);
    }
  }

  std::vector<int> OfResult(const Plan& plan, size_t fetch, Value value, int rank) {
    std::vector<int> symbols(rank);
    for (int axis = 0; plan.eager && axis < rank; ++axis)
      symbols[axis] = IsFixed(value, axis) ? 0 : ++last_;
    if (!plan.open) return symbols;
    const auto& [program, fetches] = plan.open->program.open.value();
    std::ranges::transform(fetches[fetch], symbols.begin(), [&](int64_t entry) {
      return program.IsConstant(entry) ? 0 : by_entry_.try_emplace(entry, ++last_).first->second;
    });
    return symbols;
  }

 private:
  std::vector<Request::Feed> feeds_;
  std::map<int64_t, int> by_entry_;
  int last_ = 0;
};

std::vector<uint64_t> VersionsOfReadVariables(const Plan& plan) {
  std::vector<uint64_t> versions;
  for (size_t i = 0; i < plan.variables.size(); ++i) {
    if (!plan.program.variables[i].is_written) versions.push_back(plan.variables[i]->version());
  }
  return versions;
}

// The counts of a run's random ops, which are all that it writes. They are put back unless it
// succeeds, so that it draws the same numbers when it is made again.
class Draws {
 public:
  explicit Draws(const Plan& plan) : lock_(plan.eager->drawing, std::defer_lock) {
    for (size_t i = 0; i < plan.variables.size(); ++i) {
      if (!plan.program.variables[i].is_written) continue;
      if (!lock_) lock_.lock();
      counts_.emplace_back(plan.variables[i], plan.variables[i]->Get());
    }
  }
  ~Draws() {
    const Interruption none = Interruption::Suspend();
    for (auto& [state, count] : counts_) state->Set(std::move(count));
  }
  Draws(const Draws&) = delete;
  Draws& operator=(const Draws&) = delete;

  void Keep() { counts_.clear(); }

 private:
  std::unique_lock<FairMutex> lock_;
  std::vector<std::pair<VariableState*, Tensor>> counts_;
};

Fetched RunBlockedOps(SessionState& session, const Plan& plan, const Request& request,
                      const Symbols& symbols, Profiler* profiler) {
  const Cut& cut = plan.eager->cut.value();
  if (!cut.ops.empty() && plan.eager->tries_stages) {
    Fetched results;
    for (const auto& [values, feeds] : cut.ops) {
      const Request op = {.feeds = symbols.FeedsAt(feeds), .fetches = values, .cuts = request.cuts};
      std::ranges::move(RunInStagesOrEagerly(session, plan, op, profiler),
                        std::back_inserter(results));
    }
    return results;
  }
  if (cut.loop == nullptr) return RunInStagesOrEagerly(session, plan, request, profiler);
  if (plan.eager->unrolls_loop) return RunEagerly(session, plan, request, profiler);
  const Profiler::Clock::time_point start = Profiler::Clock::now();
  if (std::optional<Fetched> results = RunLoopOnHost(session, cut, request)) {
    if (profiler != nullptr)
      profiler->AddHostWork(std::array{Blame(*cut.loop, {})}, Profiler::Clock::now() - start);
    return *std::move(results);
  }
  Fetched results = RunEagerly(session, plan, request, profiler);
  plan.eager->unrolls_loop = true;
  return results;
}

Fetched RunSegments(SessionState& session, const Plan& plan, const Request& request,
                    Profiler* profiler) {
  const Cut& cut = plan.eager->cut.value();
  Symbols symbols(request.feeds);
  const Request first = {
      .feeds = symbols.FeedsAt(cut.first_feeds), .fetches = cut.values, .cuts = request.cuts + 1};
  symbols.Enter(first);
  const std::shared_ptr<const Plan> compiled = cut.is_eager ? nullptr : session.PlanFor(first);
  const Fetched passed = compiled ? RunPart(session, *compiled, first, profiler)
                                  : RunBlockedOps(session, plan, first, symbols, profiler);
  Interruption::Check();
  Request rest = {.feeds = symbols.FeedsAt(cut.later_feeds),
                  .fetches = request.fetches,
                  .kept_on_device = request.kept_on_device,
                  .grows_in_place = request.grows_in_place,
                  .cuts = first.cuts};
  for (size_t i = 0; i < passed.size(); ++i) {
    rest.feeds.push_back({.value = cut.values[i],
                          .type = {passed[i].dtype(), passed[i].dims()},
                          .tensor = &passed[i],
                          .is_passed = true,
                          .symbols = symbols.OfResult(compiled ? *compiled : plan, i, cut.values[i],
                                                      passed[i].rank())});
  }
  return Compute(session, std::move(rest), cut.later_feeds.size(), profiler);
}

}  // namespace

// Each segment locks its variables for itself. If one has been written in between, or a segment
// fails, the run is made again as a whole, which also words its errors in the user's terms.
Fetched RunOnData(SessionState& session, const Plan& plan, const Request& request,
                  Profiler* profiler) {
  if (!plan.eager->cut) return RunInStagesOrEagerly(session, plan, request, profiler);
  if (request.cuts > 0) return RunSegments(session, plan, request, profiler);
  // The plan serves feeds of any size.
  FailIfAny(CheckFeeds(request));
  bool has_failed = plan.eager->cut_fails;
  if (!has_failed) {
    plan.UpdateTests();
    const std::vector<uint64_t> versions = VersionsOfReadVariables(plan);
    try {
      Draws draws(plan);
      Fetched results = RunSegments(session, plan, request, profiler);
      if (versions == VersionsOfReadVariables(plan)) {
        draws.Keep();
        return results;
      }
    } catch (const Error& error) {
      if (Interruption::IsCauseOf(error)) throw;
      has_failed = versions == VersionsOfReadVariables(plan);
    }
  }
  Fetched results = RunEagerly(session, plan, request, profiler);
  if (has_failed) plan.eager->cut_fails = true;
  return results;
}

}  // namespace sluice

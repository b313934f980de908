#include "runtime/session/session_state.h"

#include <cstdio>

#include "core/support/processors.h"
#include "frontend/node_store.h"
#include "runtime/data/host_ops.h"
#include "runtime/session/admission.h"
#include "runtime/session/dataset_function.h"
#include "runtime/session/host_run.h"
#include "runtime/session/partial_run.h"
#include "runtime/session/plan_making.h"
#include "runtime/session/segmented_run.h"
#include "runtime/session/variable_access.h"

namespace sluice {
namespace {

constexpr int kMaxThreads = 1024;

SessionOptions WithDefaults(SessionOptions options) {
  options.threads =
      std::min(options.threads > 0 ? options.threads : AvailableProcessors(), kMaxThreads);
  if (!options.print)
    options.print = [](std::string_view line) {
      std::fputs((std::string(line) + "\n").c_str(), stderr);
    };
  return options;
}

data::SessionServices ServicesOf(SessionState& session) {
  return {.compute = [&](const Request& request,
                         size_t callers_feeds) { return Compute(session, request, callers_feeds); },
          .read = std::bind_front(GetVariable, std::ref(session)),
          .compile = std::bind_front(CompileFunction, std::ref(session))};
}

}  // namespace

SessionState::SessionState(Graph graph, SessionOptions options)
    : graph_(std::move(graph)),
      options_(WithDefaults(std::move(options))),
      planner_(
          {.check = std::bind_front(Admit, std::ref(*this)),
           .make = [this](const Request& request,
                          const NeededNodes& needed) { return MakePlan(*this, request, needed); },
           .approve =
               [this](const Request& request, const Plan& plan) {
                 if (std::optional<Diagnostic> warning = recompilations_.Observe(
                         request, plan.compiled().assumed_feeds, plan.compiled().pinned_by))
                   warnings_.Raise({*std::move(warning)});
               }}),
      host_ops_(std::make_unique<data::HostOps>(ServicesOf(*this), step_gate_, warnings_)) {}

SessionState::~SessionState() { planner_.Stop(); }

void SessionState::WatchGrowth() {
  if (std::optional<Diagnostic> warning = growth_.Observe(NodeStore::Of(graph_)))
    warnings_.Raise({*std::move(warning)});
}

std::shared_ptr<const Plan> SessionState::PlanFor(const Request& request) {
  return planner_.PlanFor(request, /*is_nested=*/initializer_.is_at_work_here());
}

Fetched SessionState::Run(const Plan& plan, const Request& request, std::span<LaunchTotal> totals) {
  if (plan.host) return RunWithHostOps(*this, plan, request);
  if (plan.eager) return RunOnData(*this, plan, request);
  try {
    return runner_.Run(plan, request, totals);
  } catch (const Error& error) {
    if (!request.grows_in_place || error.diagnostics().front().code != kWrongGuess) throw;
  }
  Request careful = request;
  careful.grows_in_place = false;
  return Run(*PlanFor(careful), careful);
}

}  // namespace sluice

#include "runtime/session/plan_making.h"

#include <unordered_set>

#include "compiler/specialize/extensions.h"
#include "runtime/data/host_plan.h"
#include "runtime/session/admission.h"
#include "runtime/session/loaded_variables.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

void AddVariables(SessionState& session, Plan& plan, const std::vector<const Node*>& variables,
                  const Request& request) {
  for (const Node* variable : variables) {
    plan.variables.push_back(&session.variables().StateOf(*variable));
    if (const Node* tested = TestedVariable(*variable))
      plan.tests.emplace_back(plan.variables.back(), &session.variables().StateOf(*tested));
  }
  session.initializer().Provide(variables, request.feeds);
}

std::shared_ptr<Plan> MakeEagerPlan(SessionState& session, const Request& request,
                                    const NeededNodes& needed, const Error& why) {
  session.runner().OpenDevice();
  const auto plan = std::make_shared<Plan>();
  plan->assumed_feeds = needed.assumed_feeds();
  plan->eager = std::make_unique<Plan::Eager>(why);
  // A stage that is made again as a part of an eager run would print twice.
  plan->eager->tries_stages =
      session.runner().is_plain_cpu() && std::ranges::none_of(needed.nodes(), [](const Node* node) {
        return node->op->is_observable || node->op->role == Role::kHost;
      });
  std::unordered_set<const Node*> written;
  std::vector<const Node*> variables;
  for (const Node* node : needed.nodes()) {
    if (node->op->role == Role::kWrite) written.insert(node->inputs[0].node());
    if (node->op->role == Role::kVariable) variables.push_back(node);
  }
  for (const Node* variable : variables) {
    plan->program.variables.push_back({.is_written = written.contains(variable)});
  }
  AddVariables(session, *plan, variables, request);
  return plan;
}

std::shared_ptr<const Plan> MakeHostPlan(SessionState& session, const Request& request,
                                         const NeededNodes& needed) {
  const Request cut = data::WithoutDatasets(request, needed.nodes());
  const NeededNodes nodes(cut);
  const auto host = std::make_shared<data::HostPlan>(data::PlanHostOps(nodes));
  const std::shared_ptr<Plan> plan =
      host->why_eager ? MakeEagerPlan(session, cut, nodes, Error(*host->why_eager))
                      : std::make_shared<Plan>();
  plan->host = host;
  plan->assumed_feeds = nodes.assumed_feeds();
  std::erase_if(plan->assumed_feeds,
                [&](const auto& entry) { return entry.first >= request.feeds.size(); });
  return plan;
}

// Where the value of a small feed decides a shape, a cheap cut is better than a plan for each
// value.
std::variant<Specialization, std::shared_ptr<Plan>> SpecializeOrCut(SessionState& session,
                                                                    Request request,
                                                                    const NeededNodes& needed) {
  if (request.stage) return session.runner().Specialize(request, needed);
  // A NaN is traced through the whole run.
  const bool may_cut =
      session.options().engine == Engine::kCompiled && !session.options().check_numerics;
  const bool has_small_feed = std::ranges::any_of(request.feeds, [](const Request::Feed& feed) {
    return feed.tensor != nullptr && !feed.is_passed && feed.tensor->size() <= kMaxAssumedElements;
  });
  for (request.assumes_feeds = !may_cut || !has_small_feed;; request.assumes_feeds = true) {
    try {
      return session.runner().Specialize(request, needed);
    } catch (const Error& error) {
      if (!NeedsData(error) && request.assumes_feeds) throw;
      std::optional<Cut> cut = may_cut ? FindCut(request, needed) : std::nullopt;
      if (!request.assumes_feeds && !(cut && cut->is_cheap)) continue;
      std::shared_ptr<Plan> plan = MakeEagerPlan(session, request, needed, error);
      plan->eager->cut = std::move(cut);
      return plan;
    }
  }
}

void ChooseExtensions(const Request& request, Specialization& graph, Plan& plan) {
  std::vector<Extension> extensions = FindExtensions(graph);
  if (graph.could_speculate || !extensions.empty()) plan.grows_in_place = request.grows_in_place;
  if (request.grows_in_place) graph.extensions = std::move(extensions);
}

}  // namespace

std::shared_ptr<const Plan> MakePlan(SessionState& session, const Request& request,
                                     const NeededNodes& needed, bool for_profile) {
  if (data::HasHostOps(needed)) return MakeHostPlan(session, request, needed);
  session.runner().OpenDevice();
  std::variant<Specialization, std::shared_ptr<Plan>> attempt =
      SpecializeOrCut(session, request, needed);
  if (const auto* eager = std::get_if<std::shared_ptr<Plan>>(&attempt)) return *eager;
  auto& graph = std::get<Specialization>(attempt);
  const auto plan = std::make_shared<Plan>();
  RequireInitialized(graph, needed, session.variables());
  plan->assumed_feeds = graph.assumed_feeds;
  if (session.options().check_numerics) {
    for (Request::Feed& feed : plan->watched.emplace(request).feeds) feed.tensor = nullptr;
  }
  std::vector<const Node*> variables;
  for (const auto& variable : graph.variables) variables.push_back(variable.placeholder->origin);
  AddVariables(session, *plan, variables, request);
  if (session.options().engine == Engine::kCompiled &&
      (for_profile || !OnlyInitializes(graph, session.variables()))) {
    ChooseExtensions(request, graph, *plan);
    plan->program = session.runner().Compile(graph, for_profile);
    if (graph.sizes) plan->pinned_by = static_cast<const Node*>(graph.sizes->first_to_pin());
  } else {
    // It is evaluated later, when it could pin nothing.
    if (graph.sizes) graph = Specialize(request, needed);
    plan->program = SignatureOf(graph);
    plan->reference = std::move(graph);
  }
  session.runner().precomputed().Provide(plan->program, plan->precomputed);
  for (size_t i = 0; i < variables.size(); ++i) {
    if (plan->program.variables[i].is_written) plan->variables[i]->Unshare();
  }
  if (!plan->program.open) return plan;
  std::shared_ptr<const Plan> bound = Bind(plan, request);
  if (!bound) Fail("internal", "a program does not serve the sizes that it was compiled for");
  return bound;
}

std::shared_ptr<const Plan> MakeOwnPlan(SessionState& session, const Request& request,
                                        bool for_profile) {
  const NeededNodes needed(request);
  Admit(session, request, needed);
  return MakePlan(session, request, needed, for_profile);
}

}  // namespace sluice

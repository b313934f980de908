#include "runtime/session/open_plans.h"

#include "absl/cleanup/cleanup.h"
#include "runtime/session/admission.h"
#include "runtime/session/host_run.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

// More are only needed where an op pins a size, and the session still has those.
constexpr size_t kMaxPlans = 64;
constexpr int64_t kUsualSize = 64;

bool HasSizes(const Plan& plan, std::span<const int64_t> sizes) {
  return std::ranges::all_of(plan.program.feeds, [&](const BufferType& feed) {
    return std::ranges::equal(
        feed.dims, std::exchange(sizes, sizes.subspan(feed.dims.size())).first(feed.dims.size()));
  });
}

}  // namespace

std::shared_ptr<const Plan> PreparePlan(SessionState& session, const Request& request) {
  std::shared_ptr<const Plan> plan = session.PlanFor(request);
  if (plan->eager) throw Error(plan->eager->why);
  if (plan->host) return PrepareWithHostOps(session, *plan, request);
  session.runner().Reserve(*plan);
  return plan;
}

OpenPlans::OpenPlans(SessionState& session, Request request)
    : session_(session), request_(std::move(request)) {
  Request usual = request_;
  for (Request::Feed& feed : usual.feeds) std::ranges::replace(feed.type.dims, -1, kUsualSize);
  try {
    if (const std::shared_ptr<const Plan> plan = session_.PlanFor(usual); plan->eager)
      throw Error(plan->eager->why);
  } catch (const Error& error) {
    if (!std::ranges::all_of(error.diagnostics(), DependsOnSizes)) throw;
  }
}

void OpenPlans::CheckInputs(absl::Span<const InputBuffer> inputs,
                            std::vector<int64_t>& sizes) const {
  if (inputs.size() != request_.feeds.size())
    Fail("bad-buffer", "the callable takes %s, not %d",
         CountOf(std::ssize(request_.feeds), "input"), inputs.size());
  sizes.clear();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [dtype, wanted] = request_.feeds[i].type;
    const absl::Span<const int64_t> given = inputs[i].dims.value_or(wanted);
    const auto fits = [](int64_t size, int64_t declared) {
      return size >= 0 && (declared == -1 || size == declared);
    };
    if (!std::ranges::equal(given, wanted, fits)) {
      Fail("bad-buffer", "input %d is %s, but its buffer has %s", i,
           ToString(TensorType{dtype, wanted}),
           inputs[i].dims ? "the sizes " + ToString(Dims(given.begin(), given.end())) : "no sizes");
    }
    sizes.insert(sizes.end(), given.begin(), given.end());
  }
}

void OpenPlans::WithPlanFor(absl::Span<const InputBuffer> inputs,
                            absl::FunctionRef<void(const Plan&)> use) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(++bindings_);  // So that putting one back cannot fail.
    idle_.push_back(std::make_unique<Plan>());
  }
  std::unique_ptr<Plan> bound = std::move(idle_.back());
  idle_.pop_back();
  const absl::Cleanup put_back = [&] {
    if (!lock) lock.lock();
    idle_.push_back(std::move(bound));
  };
  CheckInputs(inputs, bound->sizes);
  const auto known = std::ranges::find_if(plans_, [&](const std::shared_ptr<const Plan>& plan) {
    return plan->open ? Rebind(plan->open, *bound) : HasSizes(*plan, bound->sizes);
  });
  std::shared_ptr<const Plan> plan = known != plans_.end() ? *known : nullptr;
  lock.unlock();
  if (plan && plan->open) return use(*bound);
  use(plan ? *plan : *(plan = Add(bound->sizes)));
}

std::shared_ptr<const Plan> OpenPlans::Add(std::span<const int64_t> sizes) {
  Request request = request_;
  for (Request::Feed& feed : request.feeds) {
    std::ranges::copy(sizes.first(feed.type.dims.size()), feed.type.dims.begin());
    sizes = sizes.subspan(feed.type.dims.size());
    ElementCount(feed.type.dims);
  }
  const std::shared_ptr<const Plan> plan = PreparePlan(session_, request);
  const std::scoped_lock lock(mutex_);
  if (plans_.size() == kMaxPlans) plans_.erase(plans_.begin());
  return plans_.emplace_back(plan);
}

}  // namespace sluice

#include "runtime/data/queue_state.h"

#include "absl/cleanup/cleanup.h"
#include "core/concurrency/interruption.h"
#include "frontend/hidden_variables.h"
#include "ops/data/data_ops.h"
#include "ops/primitives/threefry.h"
#include "runtime/data/cursor.h"
#include "runtime/data/host_plan.h"

namespace sluice::data {
namespace {

constexpr size_t kMaxFailuresKept = 64;
// A thread that is to fill a queue has begun to by then.
constexpr std::chrono::seconds kPatience(2);
constexpr size_t kMaxEnqueuesShown = 3;

bool IsOfThisThread(const std::pair<std::thread::id, std::vector<Diagnostic>>& failure) {
  return failure.first == std::this_thread::get_id();
}

}  // namespace

QueueState::QueueState(const Node& node, WarningLog& warnings)
    : node_(node),
      warnings_(warnings),
      types_(TypesOf(node.attributes)),
      capacity_(node.attributes.Get(kCapacityAttr)),
      min_after_dequeue_(std::max<int64_t>(node.attributes.Get(kMinAfterDequeueAttr), 0)) {
  if (node.attributes.Has(kSeedAttr)) seed_ = node.attributes.Get(kSeedAttr).item<uint64_t>();
  if (seed_ && node.attributes.Has(kPerSessionAttr))
    seed_ = Threefry(*seed_, NewSessionSeed(*node.store));
}

QueueState::Delivery::Delivery(QueueState& queue) : queue_(queue) {
  const std::scoped_lock lock(queue.mutex_);
  if (queue.closer_) {
    queue.is_cut_short_ |= queue.is_cancelled_;
    Diagnostic closed = queue.About(
        "enqueue-after-close", "cannot enqueue: the queue `" + queue.node_.name + "` is closed");
    if (queue.is_closed_by_restore_) {
      closed.help =
          "it was closed when the checkpoint was saved; to fill it afresh, restore with `positions "
          "= false`";
    }
    throw Error(closed);
  }
  ++queue.deliveries_;
  queue.has_had_producer_ = true;
}

QueueState::Delivery::~Delivery() {
  const std::scoped_lock lock(queue_.mutex_);
  --queue_.deliveries_;
  if (has_room_) --queue_.reserved_;
  if (has_room_ || queue_.closer_) queue_.changed_.NotifyAll();
}

void QueueState::Delivery::Reserve(const std::atomic<int>* hurry) {
  std::unique_lock lock(queue_.mutex_);
  try {
    queue_.changed_.WaitIdly(lock, [&] {
      return queue_.is_cancelled_ || queue_.HasRoom() || (hurry != nullptr && *hurry > 0);
    });
  } catch (const Error& error) {
    Diagnostic diagnostic = error.diagnostics().front();
    absl::StrAppendFormat(&diagnostic.message, ": it was waiting for room in `%s`, which holds %s",
                          queue_.node_.name, CountOf(std::ssize(queue_.elements_), "element"));
    throw Error(diagnostic);
  }
  if (queue_.is_cancelled_) {
    throw Error(queue_.About(
        "enqueue-after-close",
        "the queue `" + queue_.node_.name + "` was closed while the run waited for room"));
  }
  has_room_ = true;
  ++queue_.reserved_;
}

void QueueState::Delivery::Put(Parts element) {
  const std::scoped_lock lock(queue_.mutex_);
  queue_.elements_.push_back(std::move(element));
  if (std::exchange(has_room_, false)) --queue_.reserved_;
  std::erase_if(queue_.failures_, IsOfThisThread);
  queue_.changed_.NotifyAll();
}

// It stretches for a run that asks for more than it holds, which takes them all at once.
bool QueueState::HasRoom() const {
  const int64_t awaited = awaited_sizes_.empty() ? 0 : *awaited_sizes_.rbegin();
  return std::ssize(elements_) + reserved_ < std::max(capacity_, awaited);
}

std::vector<Parts> QueueState::Take(int64_t least, int64_t most, Transaction& borrower) {
  std::unique_lock lock(mutex_);
  const auto is_ready = [&] {
    return IsFinished() ||
           std::ssize(elements_) >= (closer_ ? most : Plus(most, min_after_dequeue_));
  };
  const auto counts = [&] {
    return absl::StrFormat("%s %s asked for, and it has %d", CountOf(most, "element"),
                           most == 1 ? "was" : "were", elements_.size());
  };
  if (!is_ready()) {
    const auto entry = awaited_sizes_.insert(Plus(most, min_after_dequeue_));
    const absl::Cleanup leave = [&] { awaited_sizes_.erase(entry); };
    changed_.NotifyAll();
    try {
      const auto patience_ends = std::chrono::steady_clock::now() + kPatience;
      if (!changed_.WaitIdly(lock, is_ready, patience_ends) && !has_had_producer_)
        warnings_.Raise({NeverFilled()});
      changed_.WaitIdly(lock, is_ready);
    } catch (const Error& error) {
      if (!Interruption::IsCauseOf(error)) throw;
      std::vector<Diagnostic> all = Causes();
      all.insert(all.begin(), error.diagnostics().front());
      all[0].message += ": it was waiting for the queue `" + node_.name + "`, where " + counts();
      if (!has_had_producer_) all[0].notes.emplace_back("nothing has ever been enqueued there");
      throw Error(all);
    }
  }
  if (std::ssize(elements_) < least) {
    std::vector<Diagnostic> all = Causes();
    all.push_back(About("closed-queue", "the queue `" + node_.name + "` is closed: " + counts()));
    throw Error(all);
  }
  std::vector<Parts> taken;
  while (std::ssize(taken) < most && !elements_.empty()) {
    if (seed_)
      std::swap(elements_.front(), elements_[Threefry(*seed_, draws_++) % elements_.size()]);
    taken.push_back(std::move(elements_.front()));
    elements_.pop_front();
  }
  lent_.emplace(LendTo(borrower), taken);
  changed_.NotifyAll();
  return taken;
}

void QueueState::EndLoan(int64_t loan, bool is_used) {
  const std::scoped_lock lock(mutex_);
  const auto entry = lent_.extract(loan);
  if (!entry || is_used) return;
  elements_.insert(elements_.begin(), entry.mapped().begin(), entry.mapped().end());
  changed_.NotifyAll();
}

SavedQueue QueueState::Save() const {
  const std::scoped_lock lock(mutex_);
  SavedQueue saved = {.draws = static_cast<int64_t>(draws_),
                      .is_closed = IsFinished() && !is_cut_short_};
  for (const auto& [loan, elements] : lent_)
    saved.elements.insert(saved.elements.end(), elements.begin(), elements.end());
  saved.elements.insert(saved.elements.end(), elements_.begin(), elements_.end());
  return saved;
}

void QueueState::Restore(const SavedQueue& saved) {
  const std::scoped_lock lock(mutex_);
  elements_.assign(saved.elements.begin(), saved.elements.end());
  has_had_producer_ |= !elements_.empty();
  lent_.clear();
  NoteRestore();
  draws_ = saved.draws;
  closer_ = saved.is_closed ? std::optional(Closer{"RestoreCheckpoint"}) : std::nullopt;
  is_closed_by_restore_ = saved.is_closed;
  is_cancelled_ = is_cut_short_ = false;
  cause_.clear();
  failures_.clear();
  changed_.NotifyAll();
}

void QueueState::ForgetOtherThreads() {
  deliveries_ = reserved_ = 0;
  awaited_sizes_.clear();
}

void QueueState::Wake() {
  const std::scoped_lock lock(mutex_);
  changed_.NotifyAll();
}

void QueueState::Close(Closer closer, bool cancel_deliveries, std::vector<Diagnostic> cause) {
  const std::scoped_lock lock(mutex_);
  if (!closer_) closer_ = std::move(closer);
  is_closed_by_restore_ = false;
  is_cut_short_ |= !cause.empty() || (cancel_deliveries && deliveries_ > 0);
  if (cause_.empty()) cause_ = std::move(cause);
  is_cancelled_ |= cancel_deliveries;
  changed_.NotifyAll();
}

void QueueState::NoteCutShort() {
  const std::scoped_lock lock(mutex_);
  is_cut_short_ = true;
}

void QueueState::ReopenIfRestored() {
  const std::scoped_lock lock(mutex_);
  has_had_producer_ = true;
  if (std::exchange(is_closed_by_restore_, false)) closer_.reset();
}

void QueueState::NoteFailure(const Error& error) {
  const std::string& code = error.diagnostics().front().code;
  if (Interruption::IsCauseOf(error) || code == "end-of-data" || code == "closed-queue" ||
      code == "enqueue-after-close")
    return;
  const std::scoped_lock lock(mutex_);
  if (failures_.size() < kMaxFailuresKept && std::ranges::none_of(failures_, IsOfThisThread))
    failures_.emplace_back(std::this_thread::get_id(), error.diagnostics());
}

std::vector<Diagnostic> QueueState::Causes() const {
  std::vector<Diagnostic> causes =
      cause_.empty() && !failures_.empty() ? failures_[0].second : cause_;
  if (!causes.empty())
    causes[0].notes.push_back("this stopped a producer of the queue `" + node_.name + "`");
  return causes;
}

Diagnostic QueueState::NeverFilled() const {
  Diagnostic warning = {
      .code = "never-enqueued",
      .message = "the run is waiting for the queue `" + node_.name +
                 "`, but nothing has ever been enqueued there",
      .subjects = {SubjectOf(node_, "the queue")},
      .help = "the graph has no op that fills it: make one with `Queue::Enqueue`"};
  for (const Node* node : node_.store->nodes(node_.id)) {
    const bool fills =
        IsEnqueue(*node) && !node->inputs.empty() && node->inputs[0].node() == &node_;
    if (!fills || warning.related.size() == kMaxEnqueuesShown) continue;
    warning.related.push_back(SubjectOf(*node, "would fill it, but has not run"));
    warning.help = "run an enqueue first, or start a `QueueRunner`";
  }
  return warning;
}

Diagnostic QueueState::About(const char* code, std::string message) const {
  Subject closer = {.node = closer_.value().name, .summary = "closed it"};
  closer_.value().site.Describe(closer);
  return {.code = code,
          .message = std::move(message),
          .subjects = {SubjectOf(node_, "the queue"), std::move(closer)}};
}

int64_t QueueState::size() const {
  const std::scoped_lock lock(mutex_);
  return std::ssize(elements_);
}

bool QueueState::is_closed() const {
  const std::scoped_lock lock(mutex_);
  return closer_.has_value();
}

}  // namespace sluice::data

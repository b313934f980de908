// Making a schedule ready to run.

#include "executor/cuda/executor.h"

#include <atomic>
#include <future>
#include <utility>

namespace sluice::cuda {
namespace {

// Smaller constants share one allocation.
constexpr size_t kSharedConstantBytes = 16 << 10;
constexpr size_t kMaxLayouts = 128;
// When sizes have outgrown one layout, the next has room for them to grow so many times.
constexpr int64_t kRoom = 2;

}  // namespace

Executable::Executable(std::shared_ptr<Workplace> place, Schedule schedule,
                       std::span<const Bytes> constants, int threads)
    : place_(std::move(place)), schedule_(std::move(schedule)) {
  LoadModules(threads);
  const auto turn = place_->TakeTurn();
  const Gpu::Use use(place_->gpu);
  LoadConstants(constants);
}

Executable::~Executable() try {
  const Gpu::Use use(place_->gpu);
  layouts_.clear();
} catch (...) {
  return;
}

// The copier and the fallbacks wait until they are needed.
void Executable::LoadModules(int threads) {
  modules_.resize(schedule_.modules.size());
  std::vector<bool> is_called(modules_.size());
  for (const Batch* batch : survey_.batches) {
    for (const Work& work : batch->works) {
      if (const auto* call = std::get_if<KernelCall>(&work.what)) is_called[call->module] = true;
    }
  }
  std::atomic<size_t> next = 0;
  const auto load = [&] {
    for (size_t i = next++; i < modules_.size(); i = next++) {
      if (is_called[i]) modules_[i] = place_->gpu.Load(std::exchange(schedule_.modules[i], {}));
    }
  };
  std::vector<std::future<void>> helpers;
  while (std::ssize(helpers) + 1 < std::min<int64_t>(threads, std::ssize(modules_)))
    helpers.push_back(std::async(std::launch::async, load));
  load();
  for (std::future<void>& helper : helpers) helper.get();
}

void Executable::LoadConstants(std::span<const Bytes> constants) {
  const auto upload = [&](Bytes bytes) {
    auto memory = std::make_shared<const Memory>(place_->gpu, bytes.size());
    place_->gpu.Upload(memory->address(), bytes);
    return memory;
  };
  std::vector<std::byte> small;
  for (const Bytes constant : constants) {
    if (constant.size() >= kSharedConstantBytes) continue;
    small.insert(small.end(), constant.begin(), constant.end());
    small.resize(Aligned(std::ssize(small)));
  }
  Address next_small = constants_.emplace_back(upload(small))->address();
  std::erase_if(place_->constants, [](const auto& entry) { return entry.second.expired(); });
  for (const Bytes constant : constants) {
    if (constant.size() < kSharedConstantBytes) {
      constant_addresses_.push_back(next_small);
      next_small += Aligned(std::ssize(constant));
      continue;
    }
    std::weak_ptr<const Memory>& known = place_->constants[{constant.data(), constant.size()}];
    std::shared_ptr<const Memory> memory = known.lock();
    if (!memory) known = memory = upload(constant);
    constant_addresses_.push_back(constants_.emplace_back(std::move(memory))->address());
  }
}

Layout& Executable::LayoutFor(std::span<const int64_t> sizes) {
  const auto fit =
      std::ranges::find_if(layouts_, [&](const Layout& layout) { return layout.Serves(sizes); });
  if (fit != layouts_.end()) {
    layouts_.splice(layouts_.begin(), layouts_, fit);
    return *fit;
  }
  const bool is_outgrown = std::ranges::any_of(
      layouts_, [&](const Layout& layout) { return layout.HasPlansFor(sizes); });
  layouts_.emplace_front(schedule_, survey_, *place_, sizes, is_outgrown ? kRoom : 1,
                         layouts_.empty() ? nullptr : &layouts_.front());
  if (layouts_.size() > kMaxLayouts) layouts_.pop_back();
  return layouts_.front();
}

Layout& Executable::MakeRoomFor(std::span<const int64_t> sizes) {
  const auto fit = [&](Layout& layout) -> Layout& {
    const bool grows = layouts_.size() > 1;
    place_->Fit(place_->arena, layout.workspace_offset + layout.workspace_bytes, grows);
    place_->Fit(place_->mailboxes, layout.mailbox_bytes, grows);
    return layout;
  };
  if (std::ssize(place_->tapes) < schedule_.tapes) place_->tapes.resize(schedule_.tapes);
  Layout& layout = LayoutFor(sizes);
  try {
    return fit(layout);
  } catch (const Failure& failure) {
    if (failure.kind() != Failure::Kind::kOutOfMemory || survey_.bounded.empty()) throw;
  }
  // It may fit without the room to grow.
  layouts_.emplace_front(schedule_, survey_, *place_, sizes, 1, &layout);
  layouts_.erase(std::next(layouts_.begin()));
  return fit(layouts_.front());
}

void Executable::PlanCalls() {
  const auto turn = place_->TakeTurn();
  const Gpu::Use use(place_->gpu);
  LayoutFor({});
}

void Executable::Reserve(std::span<const int64_t> sizes) {
  const auto turn = place_->TakeTurn();
  const Gpu::Use use(place_->gpu);
  MakeRoomFor(sizes);
}

}  // namespace sluice::cuda

#include "executor/cuda/layout.h"

#include <algorithm>
#include <utility>

#include "executor/cuda/fallback.h"

namespace sluice::cuda {
namespace {

// Calls take their workspaces from a ring, so that those which are close in order can overlap.
constexpr int64_t kWorkspaceRingBytes = 256 << 20;
// A grid that is so much too large takes longer to turn its spare blocks away than to do its work.
constexpr int64_t kMaxExcess = 8;

// Calls `visit` on each size that may be open.
void ForEachAmount(Gemm& gemm, const auto& visit) {
  for (Amount* amount : {&gemm.batch, &gemm.m, &gemm.n, &gemm.k, &gemm.lhs.leading,
                         &gemm.lhs.batch_stride, &gemm.rhs.leading, &gemm.rhs.batch_stride})
    visit(*amount);
}
void ForEachAmount(Convolution& convolution, const auto& visit) {
  std::ranges::for_each(convolution.input, visit);
  std::ranges::for_each(convolution.output, visit);
}

void FindBatches(const std::vector<Command>& commands, std::vector<const Batch*>& batches) {
  for (const Command& command : commands) {
    if (const auto* batch = std::get_if<Batch>(&command.what)) batches.push_back(batch);
    if (const auto* loop = std::get_if<Loop>(&command.what)) FindBatches(loop->body, batches);
    if (const auto* branch = std::get_if<Branch>(&command.what)) {
      for (const std::vector<Command>& way : branch->branches) FindBatches(way, batches);
    }
  }
}

void KeepDistinctOpen(std::vector<Amount>& amounts) {
  std::erase_if(amounts, [](Amount amount) { return amount >= 0; });
  std::ranges::sort(amounts);
  amounts.erase(std::ranges::unique(amounts).begin(), amounts.end());
}

}  // namespace

Survey::Survey(const Schedule& schedule) : bounded(schedule.open_buffers) {
  FindBatches(schedule.commands, batches);
  const auto note = [&](Amount amount) { exact.push_back(amount); };
  for (Gemm gemm : schedule.gemms) ForEachAmount(gemm, note);
  for (Convolution convolution : schedule.convolutions) ForEachAmount(convolution, note);
  for (const Schedule::Port& port : schedule.ports) bounded.push_back(port.bytes);
  for (const Batch* batch : batches) {
    for (const Work& work : batch->works) {
      if (const auto* call = std::get_if<KernelCall>(&work.what)) bounded.push_back(call->blocks);
      for (const Range& input : work.inputs) {
        if (input.offset < 0) note(input.offset);
        if (std::holds_alternative<Test>(work.what)) bounded.push_back(input.bytes);
      }
    }
  }
  KeepDistinctOpen(exact);
  KeepDistinctOpen(bounded);
}

Layout::Layout(const Schedule& schedule, const Survey& survey, Workplace& place,
               std::span<const int64_t> sizes, int64_t room, const Layout* earlier)
    : transfers_offset(std::ssize(schedule.words) * int64_t{sizeof(int64_t)}),
      port_offsets(schedule.ports.size()),
      schedule_(schedule),
      survey_(survey),
      sizes_(sizes.begin(), sizes.end()),
      room_(room),
      gemms_(schedule.gemms.size()),
      convolutions_(schedule.convolutions.size()) {
  const int64_t transfers = std::ranges::count_if(schedule.ports, [&](const Schedule::Port& port) {
    return schedule.copier >= 0 && port.kind != Schedule::Port::Kind::kOnDevice;
  });
  int64_t end = Aligned(transfers_offset + (transfers * int64_t{sizeof(Transfer)}));
  const auto allot = [&](Amount bytes) {
    return std::exchange(end, end + Aligned(BoundOf(bytes)));
  };
  for (const auto kind : {Schedule::Port::Kind::kFed, Schedule::Port::Kind::kFetched}) {
    for (size_t i = 0; i < schedule.ports.size(); ++i) {
      if (schedule.ports[i].kind == kind) port_offsets[i] = allot(schedule.ports[i].bytes);
    }
  }
  tensors_offset = allot(schedule.arena_bytes);
  for (const Amount bytes : schedule.open_buffers) open_offsets.push_back(allot(bytes));
  workspace_offset = end;

  for (const Batch* batch : survey.batches) {
    BatchState& state = batches_[batch];
    state.mailbox = mailbox_bytes;
    for (const Work& work : batch->works) {
      PlanCallOf(work, place, earlier);
      if (const LibraryCall* call = CallOf(work)) {
        const int64_t bytes = Aligned(call->workspace_bytes());
        workspace_bytes = std::max(
            {workspace_bytes, bytes, std::min(workspace_bytes + bytes, kWorkspaceRingBytes)});
      }
      if (!std::holds_alternative<Test>(work.what)) continue;
      state.tests.push_back(&work);
      for (const Range& operand : work.inputs) mailbox_bytes += BoundOf(operand.bytes);
    }
  }
}

Layout::~Layout() { DropGraphs(); }

void Layout::PlanCallOf(const Work& work, Workplace& place, const Layout* earlier) try {
  const auto plan = [&](auto& own, const auto* earlier_plan, auto description, auto& library) {
    if (own.second) return;
    ForEachAmount(description, [&](Amount& amount) { amount = ExactlyOf(amount); });
    own.first = description;
    if (earlier_plan != nullptr && earlier_plan->first == description) {
      own.second = earlier_plan->second;
      return;
    }
    if (!library) library.emplace(place.stream);
    own.second = library.value().Plan(description, schedule_.allows_tf32);
    if (own.second) return;
    own.second = FallBack(description, place.gpu.Load(schedule_.modules[description.fallback]),
                          place.stream);
  };
  if (const auto* call = std::get_if<GemmCall>(&work.what)) {
    plan(gemms_[call->gemm], earlier != nullptr ? &earlier->gemms_[call->gemm] : nullptr,
         schedule_.gemms[call->gemm], place.blas);
  }
  if (const auto* call = std::get_if<ConvolutionCall>(&work.what)) {
    const int64_t number = call->convolution;
    plan(convolutions_[number], earlier != nullptr ? &earlier->convolutions_[number] : nullptr,
         schedule_.convolutions[number], place.dnn);
  }
} catch (const Failure& failure) {
  throw Blamed(failure, work);
}

Failure Layout::Blamed(const Failure& failure, const Work& work) const {
  std::string what;
  if (const auto* call = std::get_if<GemmCall>(&work.what))
    what = ToString(gemms_[call->gemm].first);
  if (const auto* call = std::get_if<ConvolutionCall>(&work.what))
    what = ToString(convolutions_[call->convolution].first);
  const bool is_about_it = !what.empty() && failure.kind() != Failure::Kind::kMissingLibrary;
  Failure blamed(failure.kind(), failure.what() + (is_about_it ? ", for " + what : ""),
                 failure.help());
  blamed.launch = work.launch;
  return blamed;
}

bool Layout::HasPlansFor(std::span<const int64_t> sizes) const {
  return std::ranges::all_of(
      survey_.exact, [&](Amount amount) { return ValueOf(amount, sizes) == ExactlyOf(amount); });
}

bool Layout::Serves(std::span<const int64_t> sizes) const {
  return HasPlansFor(sizes) && std::ranges::all_of(survey_.bounded, [&](Amount amount) {
           const int64_t value = ValueOf(amount, sizes);
           return value <= BoundOf(amount) && value * kMaxExcess >= BoundOf(amount);
         });
}

const LibraryCall* Layout::CallOf(const Work& work) const {
  if (const auto* call = std::get_if<GemmCall>(&work.what)) return gemms_[call->gemm].second.get();
  const auto* call = std::get_if<ConvolutionCall>(&work.what);
  return call != nullptr ? convolutions_[call->convolution].second.get() : nullptr;
}

void Layout::UseBuffers(const std::vector<Address>& addresses) {
  if (addresses == buffers_) return;
  DropGraphs();
  buffers_ = addresses;
}

void Layout::DropGraphs() {
  for (auto& [batch, state] : batches_) {
    if (state.graph != nullptr)
      Driver::Get().destroy_instance.Try(std::exchange(state.graph, nullptr));
  }
}

}  // namespace sluice::cuda

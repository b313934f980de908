// Making a schedule ready to run.

#include "core/cuda/executor.h"

#include <atomic>
#include <chrono>
#include <future>
#include <utility>

namespace sluice::cuda {
namespace {

// Smaller constants share one allocation.
constexpr size_t kSharedConstantBytes = 16 << 10;
// Calls take their workspaces from a ring, so that those which are close in order can overlap.
constexpr int64_t kWorkspaceRingBytes = 256 << 20;
constexpr std::chrono::milliseconds kPollInterval(10);

void Fit(Workplace& owner, Memory& memory, int64_t bytes, Memory::Place place) {
  if (memory.bytes() >= bytes) return;
  ++owner.reallocations;
  memory = Memory();  // First, so that the old and the new are never held together.
  memory = Memory(owner.gpu, bytes, place);
}

// What workplaces that have closed leave to later ones.
struct Spares {
  struct Stream {
    Handle handle;
    std::optional<Blas> blas;
    std::optional<Dnn> dnn;
  };

  static Spares& Get() {
    static auto* const spares = new Spares;
    return *spares;
  }

  std::mutex mutex;
  std::multimap<const Gpu*, Stream> streams;
};

}  // namespace

Workplace::Workplace(Gpu& gpu, std::function<void()> poll) : gpu(gpu), poll(std::move(poll)) {
  const Gpu::Use use(gpu);
  const std::scoped_lock lock(Spares::Get().mutex);
  if (const auto spare = Spares::Get().streams.extract(&gpu)) {
    stream = spare.mapped().handle;
    blas = spare.mapped().blas;
    dnn = spare.mapped().dnn;
  } else {
    Driver::Get().create_stream(&stream, Driver::kNonBlockingStream);
  }
}

Workplace::~Workplace() try {
  const std::scoped_lock lock(Spares::Get().mutex);
  Spares::Get().streams.insert({&gpu, {stream, blas, dnn}});
} catch (...) {
  return;
}

std::unique_lock<std::timed_mutex> Workplace::TakeTurn() {
  std::unique_lock turn(mutex, std::try_to_lock);
  while (!turn.owns_lock() && !turn.try_lock_for(kPollInterval)) poll();
  return turn;
}

Executable::Executable(std::shared_ptr<Workplace> place, Schedule schedule,
                       std::span<const Bytes> constants, int threads)
    : place_(std::move(place)), schedule_(std::move(schedule)) {
  LoadModules(threads);
  const auto turn = place_->TakeTurn();
  const Gpu::Use use(place_->gpu);
  LoadConstants(constants);
  PlanLibraryCalls();
  LayOut();
}

Executable::~Executable() try {
  const Gpu::Use use(place_->gpu);
  DropGraphs();
} catch (...) {
  return;
}

void Executable::LoadModules(int threads) {
  modules_.resize(schedule_.modules.size());
  std::atomic<size_t> next = 0;
  const auto load = [&] {
    for (size_t i = next++; i < modules_.size(); i = next++)
      modules_[i] = place_->gpu.Load(schedule_.modules[i]);
  };
  std::vector<std::future<void>> helpers;
  while (std::ssize(helpers) + 1 < std::min<int64_t>(threads, std::ssize(modules_)))
    helpers.push_back(std::async(std::launch::async, load));
  load();
  for (std::future<void>& helper : helpers) helper.get();
  schedule_.modules.clear();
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

void Executable::PlanLibraryCalls() {
  for (const Gemm& gemm : schedule_.gemms) {
    if (!place_->blas) place_->blas.emplace(place_->stream);
    gemms_.push_back(place_->blas.value().Plan(gemm, schedule_.allows_tf32));
  }
  for (const Convolution& convolution : schedule_.convolutions) {
    if (!place_->dnn) place_->dnn.emplace(place_->stream);
    convolutions_.push_back(place_->dnn.value().Plan(convolution, schedule_.allows_tf32));
  }
}

void Executable::LayOut() {
  port_offsets_.resize(schedule_.ports.size());
  const auto place_all = [&](Schedule::Port::Kind kind, int64_t offset) {
    for (size_t i = 0; i < schedule_.ports.size(); ++i) {
      if (schedule_.ports[i].kind != kind) continue;
      port_offsets_[i] = offset;
      offset += Aligned(schedule_.ports[i].bytes);
    }
    return offset;
  };
  feeds_end_ = place_all(Schedule::Port::Kind::kFed, 0);
  fetches_end_ = place_all(Schedule::Port::Kind::kFetched, feeds_end_);
  staging_bytes_ = fetches_end_ + kAlignment;
  Survey(schedule_.steps);
  buffers_.reserve(schedule_.ports.size() + constant_addresses_.size() + 2);
  unsettled_.reserve(batches_.size());
}

void Executable::Survey(const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    if (const auto* loop = std::get_if<Loop>(&step.what)) Survey(loop->body);
    if (const auto* branch = std::get_if<Branch>(&step.what)) {
      for (const std::vector<Step>& way : branch->branches) Survey(way);
    }
    const auto* batch = std::get_if<Batch>(&step.what);
    if (batch == nullptr) continue;
    BatchState& state = batches_[batch] = {.mailbox = staging_bytes_};
    for (const Work& work : batch->works) {
      if (const LibraryCall* call = CallOf(work)) {
        const int64_t bytes = Aligned(call->workspace_bytes());
        workspace_bytes_ = std::max(
            {workspace_bytes_, bytes, std::min(workspace_bytes_ + bytes, kWorkspaceRingBytes)});
      }
      if (!std::holds_alternative<Test>(work.what)) continue;
      state.tests.push_back(&work);
      for (const Range& operand : work.inputs) staging_bytes_ += operand.bytes;
    }
  }
}

const LibraryCall* Executable::CallOf(const Work& work) const {
  if (const auto* call = std::get_if<GemmCall>(&work.what)) return gemms_[call->gemm].get();
  const auto* call = std::get_if<ConvolutionCall>(&work.what);
  return call != nullptr ? convolutions_[call->convolution].get() : nullptr;
}

void Executable::Reserve() {
  const auto turn = place_->TakeTurn();
  MakeRoom();
}

void Executable::MakeRoom() {
  Fit(*place_, place_->arena, fetches_end_ + Aligned(schedule_.arena_bytes) + workspace_bytes_,
      Memory::Place::kDevice);
  Fit(*place_, place_->staging, staging_bytes_, Memory::Place::kPinned);
  if (std::ssize(place_->tapes) < schedule_.tapes) place_->tapes.resize(schedule_.tapes);
}

void Executable::DropGraphs() {
  for (auto& [batch, state] : batches_) {
    if (state.graph != nullptr)
      Driver::Get().destroy_instance.Try(std::exchange(state.graph, nullptr));
  }
}

}  // namespace sluice::cuda

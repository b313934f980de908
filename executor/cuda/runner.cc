// One run of an `Executable`.

#include <cstring>
#include <utility>

#include "executor/cuda/executor.h"
#include "executor/cuda/launcher.h"

namespace sluice::cuda {
namespace {

constexpr int64_t kFirstTapeEntries = 16;

}  // namespace

class Executable::Runner {
 public:
  Runner(Executable& code, std::span<const int64_t> sizes, Listener& listener)
      : code_(code),
        place_(*code.place_),
        layout_(code.MakeRoomFor(sizes)),
        sizes_(sizes),
        listener_(listener) {}

  // After a failure, the device may still be reading what the caller is about to free.
  ~Runner() try {
    if (replicas_ != nullptr) replicas_->Await(place_.stream, [] {});
    if (!is_idle_) driver_.synchronize.Try(place_.stream);
  } catch (...) {
    return;
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  void Run(std::span<void* const> ports) {
    FindBuffers(ports);
    code_.unsettled_.clear();
    is_idle_ = false;
    code_.transfers_.Send(layout_, ports, sizes_, listener_);
    Do(code_.schedule_.commands);
    is_idle_ = false;
    code_.transfers_.Fetch();
    Do(Settle());
    code_.transfers_.Deliver(listener_);
  }

 private:
  // For whatever is about to be put on it.
  Handle Stream() {
    is_idle_ = false;
    return place_.stream;
  }

  Address At(const Range& range) const { return layout_.At(range); }
  int64_t BytesOf(const Range& range) const { return ValueOf(range.bytes, sizes_); }

  void FindBuffers(std::span<void* const> ports) {
    const Address arena = place_.arena.address();
    std::vector<Address>& buffers = code_.buffers_;
    buffers.assign(1, arena + layout_.tensors_offset);
    for (size_t i = 0; i < ports.size(); ++i) {
      buffers.push_back(code_.schedule_.ports[i].kind == Schedule::Port::Kind::kOnDevice
                            ? reinterpret_cast<Address>(ports[i])
                            : arena + layout_.port_offsets[i]);
    }
    for (const int64_t offset : layout_.open_offsets) buffers.push_back(arena + offset);
    buffers.insert(buffers.end(), code_.constant_addresses_.begin(),
                   code_.constant_addresses_.end());
    buffers.push_back(place_.reallocations);
    layout_.UseBuffers(buffers);
  }

  void Do(const std::vector<Command>& commands) {
    for (const Command& command : commands)
      std::visit([this](const auto& what) { Do(what); }, command.what);
  }

  void Do(const Batch& batch) {
    Launcher launcher(batch, layout_, place_, code_.modules_);
    if (listener_.is_timed()) AwaitReplicas();
    is_idle_ = false;
    listener_.is_timed() ? launcher.Time(listener_) : launcher.Launch();
    if (const Layout::BatchState& state = layout_.StateOf(batch); !state.tests.empty())
      code_.unsettled_.push_back(&state);
  }

  void AwaitReplicas() try {
    if (const Communicator* replicas = std::exchange(replicas_, nullptr))
      replicas->Await(place_.stream, [&] { listener_.Poll(); });
  } catch (Failure& failure) {
    failure.exchange = last_exchange_;
    throw;
  }

  void Do(const Settle&) {
    AwaitReplicas();
    if (!is_idle_) driver_.synchronize(place_.stream);
    is_idle_ = true;
    for (const Layout::BatchState* state : code_.unsettled_) {
      const std::byte* mail = place_.mailboxes.pinned() + state->mailbox;
      for (const Work* test : state->tests) {
        const bool has_failed = *mail == std::byte{0};
        std::vector<Bytes> operands;
        for (const Range& operand : test->inputs) {
          if (has_failed) operands.emplace_back(mail, BytesOf(operand));
          mail += layout_.BoundOf(operand.bytes);
        }
        if (has_failed) listener_.FailCheck(std::get<Test>(test->what).check, operands);
      }
    }
    code_.unsettled_.clear();
  }

  void Do(const Check& check) {
    if (Read(check.operands[0]) == 0)
      WithCopies(check.operands,
                 [&](const auto& copies) { listener_.FailCheck(check.check, copies); });
  }

  void Do(const Print& print) {
    WithCopies(print.operands,
               [&](const auto& copies) { listener_.PrintLine(print.line, copies); });
  }

  void Do(const AllReduce& sum) try {
    if (!code_.unsettled_.empty()) Do(Settle());
    const Communicator* replicas = listener_.Meet(sum.exchange);
    if (replicas == nullptr) return Copy(At(sum.sum), At(sum.own), BytesOf(sum.own));
    replicas->EnqueueSum(sum.element, BytesOf(sum.own), At(sum.own), At(sum.sum), Stream());
    replicas_ = replicas;
    last_exchange_ = sum.exchange;
  } catch (Failure& failure) {
    failure.exchange = sum.exchange;
    throw;
  }

  void Do(const Record& record) {
    Memory& tape = place_.tapes[record.tape];
    const int64_t bytes = BytesOf(record.value);
    const int64_t used = iteration_ * bytes;
    if (used + bytes > tape.bytes()) {
      Memory longer(place_.gpu, std::max(2 * used, kFirstTapeEntries * bytes));
      Copy(longer.address(), tape.address(), used);
      Do(Settle());
      tape = std::move(longer);
    }
    Copy(tape.address() + used, At(record.value), bytes);
  }

  void Do(const Recall& recall) {
    const int64_t bytes = BytesOf(recall.result);
    const int64_t offset = Read(recall.iteration) * bytes;
    const Memory& tape = place_.tapes.at(recall.tape);
    if (offset < 0 || offset + bytes > tape.bytes())
      throw Failure(Failure::Kind::kFault,
                    "a backward pass asked for what its loop did not record");
    Copy(At(recall.result), tape.address() + offset, bytes);
  }

  void Do(const Branch& branch) {
    const int64_t selector = Read(branch.selector);
    const auto chosen =
        static_cast<size_t>(branch.selector.bytes == 1 ? int64_t{selector == 0} : selector);
    Do(branch.branches[std::min(chosen, branch.branches.size() - 1)]);
  }

  void Do(const Loop& loop) {
    const int64_t outer = std::exchange(iteration_, 0);
    for (bool goes_on = Read(loop.enter) != 0; goes_on;
         goes_on = Read(loop.again) != 0, ++iteration_) {
      listener_.Poll();
      Do(loop.body);
    }
    iteration_ = outer;
  }

  // A bool or an i64.
  int64_t Read(const Range& range) {
    std::byte* word = place_.mailboxes.pinned();
    driver_.download(word, At(range), range.bytes, Stream());
    Do(Settle());
    int64_t number = 0;
    std::memcpy(&number, word, range.bytes);
    return number;
  }

  template <typename Use>
  void WithCopies(const std::vector<Range>& ranges, const Use& use) {
    Do(Settle());
    std::vector<std::vector<std::byte>> copies;
    for (const Range& range : ranges)
      place_.gpu.Download(copies.emplace_back(BytesOf(range)), At(range));
    use(std::vector<Bytes>(copies.begin(), copies.end()));
  }

  void Copy(Address to, Address from, int64_t bytes) {
    if (bytes > 0) driver_.copy(to, from, bytes, Stream());
  }

  const Driver& driver_ = Driver::Get();
  Executable& code_;
  Workplace& place_;
  Layout& layout_;
  std::span<const int64_t> sizes_;
  Listener& listener_;
  bool is_idle_ = true;
  const Communicator* replicas_ = nullptr;  // If the stream has sums that have not been awaited.
  int64_t last_exchange_ = -1;
  int64_t iteration_ = 0;  // Of the innermost loop.
};

void Executable::Run(std::span<void* const> ports, std::span<const int64_t> sizes,
                     Listener& listener) {
  const auto turn = place_->TakeTurn();
  const Gpu::Use use(place_->gpu);
  Runner(*this, sizes, listener).Run(ports);
}

}  // namespace sluice::cuda

// One run of an `Executable`.

#include <cstring>
#include <deque>
#include <utility>

#include "core/cuda/executor.h"
#include "core/cuda/hazards.h"

namespace sluice::cuda {
namespace {

// While one piece of the feeds is on its way to the device, the host stages the next.
constexpr int64_t kUploadPiece = 4 << 20;
constexpr int64_t kFirstTapeEntries = 16;

}  // namespace

class Executable::Runner {
 public:
  Runner(Executable& code, std::span<void* const> ports, Listener& listener)
      : code_(code), place_(*code.place_), ports_(ports), listener_(listener) {}

  // After a failure, the device may still be reading what the caller is about to free.
  ~Runner() {
    if (!is_idle_) driver_.synchronize.Try(place_.stream);
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  void Run() {
    FindBuffers();
    code_.unsettled_.clear();
    UploadFeeds();
    Do(code_.schedule_.steps);
    const int64_t first = code_.feeds_end_;
    if (code_.fetches_end_ > first)
      driver_.download(staging_ + first, arena_ + first, code_.fetches_end_ - first, Stream());
    Do(Settle());
    for (size_t i = 0; i < ports_.size(); ++i) {
      const auto [kind, bytes] = code_.schedule_.ports[i];
      if (kind != Schedule::Port::Kind::kFetched) continue;
      listener_.CopyOnHost(static_cast<std::byte*>(ports_[i]),
                           Bytes(staging_ + code_.port_offsets_[i], bytes));
    }
  }

 private:
  // How far the work of a batch has got through its mailbox and the ring of workspaces.
  struct Cursor {
    std::byte* mailbox;
    int64_t workspace = 0;
  };

  // For whatever is about to be put on it.
  Handle Stream() {
    is_idle_ = false;
    return place_.stream;
  }

  Address At(const Range& range) const { return code_.buffers_[range.buffer] + range.offset; }

  void FindBuffers() {
    std::vector<Address>& buffers = code_.buffers_;
    buffers.assign(1, arena_ + code_.fetches_end_);
    for (size_t i = 0; i < ports_.size(); ++i) {
      buffers.push_back(code_.schedule_.ports[i].kind == Schedule::Port::Kind::kOnDevice
                            ? reinterpret_cast<Address>(ports_[i])
                            : arena_ + code_.port_offsets_[i]);
    }
    buffers.insert(buffers.end(), code_.constant_addresses_.begin(),
                   code_.constant_addresses_.end());
    // A graph's copies were of the old allocation, even if the driver gives the new one its
    // address.
    buffers.push_back(place_.reallocations);
    if (buffers == code_.captured_) return;
    code_.DropGraphs();
    code_.captured_ = buffers;
  }

  void UploadFeeds() {
    int64_t sent = 0;
    const auto send_up_to = [&](int64_t end) {
      if (end > sent) driver_.upload(arena_ + sent, staging_ + sent, end - sent, Stream());
      sent = end;
    };
    for (size_t i = 0; i < ports_.size(); ++i) {
      const auto [kind, bytes] = code_.schedule_.ports[i];
      for (int64_t done = 0; kind == Schedule::Port::Kind::kFed && done < bytes;
           done += kUploadPiece) {
        const int64_t start = code_.port_offsets_[i] + done;
        const int64_t size = std::min(kUploadPiece, bytes - done);
        listener_.CopyOnHost(staging_ + start,
                             Bytes(static_cast<const std::byte*>(ports_[i]) + done, size));
        if (start + size - sent >= kUploadPiece) send_up_to(start + size);
      }
    }
    send_up_to(code_.feeds_end_);
  }

  void Do(const std::vector<Step>& steps) {
    for (const Step& step : steps) std::visit([this](const auto& what) { Do(what); }, step.what);
  }

  void Do(const Batch& batch) {
    BatchState& state = code_.batches_.at(&batch);
    if (listener_.is_timed()) {
      EnqueueTimed(batch, state);
    } else if (std::exchange(state.has_run, true) &&
               (state.graph != nullptr || Capture(batch, state))) {
      driver_.launch_graph(state.graph, Stream());
    } else {
      Cursor cursor = {staging_ + state.mailbox};
      for (const Work& work : batch.works) Enqueue(work, cursor);
    }
    if (!state.tests.empty()) code_.unsettled_.push_back(&state);
  }

  void Do(const Settle&) {
    if (!is_idle_) driver_.synchronize(place_.stream);
    is_idle_ = true;
    for (const BatchState* state : code_.unsettled_) {
      const std::byte* mail = staging_ + state->mailbox;
      for (const Work* test : state->tests) {
        const bool has_failed = *mail == std::byte{0};
        std::vector<Bytes> operands;
        for (const Range& operand : test->inputs) {
          if (has_failed) operands.emplace_back(mail, operand.bytes);
          mail += operand.bytes;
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

  void Do(const AllReduce& sum) {
    if (!code_.unsettled_.empty()) Do(Settle());
    if (const Communicator* replicas = listener_.Meet(sum.exchange)) {
      replicas->EnqueueSum(sum.element, sum.own.bytes, At(sum.own), At(sum.sum), Stream());
    } else {
      Copy(At(sum.sum), At(sum.own), sum.own.bytes);
    }
  }

  void Do(const Record& record) {
    Memory& tape = place_.tapes[record.tape];
    const int64_t used = iteration_ * record.value.bytes;
    if (used + record.value.bytes > tape.bytes()) {
      Memory longer(place_.gpu, std::max(2 * used, kFirstTapeEntries * record.value.bytes));
      Copy(longer.address(), tape.address(), used);
      Do(Settle());
      tape = std::move(longer);
    }
    Copy(tape.address() + used, At(record.value), record.value.bytes);
  }

  void Do(const Recall& recall) {
    const int64_t offset = Read(recall.iteration) * recall.result.bytes;
    const Memory& tape = place_.tapes.at(recall.tape);
    if (offset < 0 || offset + recall.result.bytes > tape.bytes())
      throw Failure(Failure::Kind::kFault,
                    "a backward pass asked for what its loop did not record");
    Copy(At(recall.result), tape.address() + offset, recall.result.bytes);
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
    std::byte* word = staging_ + code_.fetches_end_;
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
      place_.gpu.Download(copies.emplace_back(range.bytes), At(range));
    use(std::vector<Bytes>(copies.begin(), copies.end()));
  }

  void Copy(Address to, Address from, int64_t bytes) {
    if (bytes > 0) driver_.copy(to, from, bytes, Stream());
  }

  // Where the work's workspace will be. It is empty unless a library needs one.
  Range WorkspaceOf(const Work& work, const Cursor& cursor) const {
    const LibraryCall* call = code_.CallOf(work);
    const int64_t bytes = call != nullptr ? Aligned(call->workspace_bytes()) : 0;
    const int64_t start = cursor.workspace + bytes <= code_.workspace_bytes_ ? cursor.workspace : 0;
    return {.offset = Aligned(code_.schedule_.arena_bytes) + start, .bytes = bytes};
  }

  void Enqueue(const Work& work, Cursor& cursor) {
    if (std::holds_alternative<Test>(work.what)) {
      for (const Range& operand : work.inputs) {
        if (operand.bytes > 0)
          driver_.download(cursor.mailbox, At(operand), operand.bytes, Stream());
        cursor.mailbox += operand.bytes;
      }
      return;
    }
    std::vector<Address> operands;
    for (const Range& input : work.inputs) operands.push_back(At(input));
    for (const Range& output : work.outputs) operands.push_back(At(output));
    Handle stream = Stream();
    if (const LibraryCall* call = code_.CallOf(work)) {
      const Range workspace = WorkspaceOf(work, cursor);
      call->Enqueue(operands, workspace.bytes > 0 ? At(workspace) : 0);
      cursor.workspace = workspace.offset + workspace.bytes - Aligned(code_.schedule_.arena_bytes);
      return;
    }
    const auto& [module, blocks, threads] = std::get<KernelCall>(work.what);
    std::vector<void*> parameters;
    for (Address& operand : operands) parameters.push_back(&operand);
    driver_.launch(code_.modules_[module]->kernel(), blocks, 1, 1, threads, 1, 1, 0, stream,
                   parameters.data(), nullptr);
  }

  void EnqueueTimed(const Batch& batch, const BatchState& state) {
    std::deque<Owned<Driver>> events;
    for (size_t i = 0; i <= batch.works.size(); ++i)
      driver_.create_event(events.emplace_back(driver_.destroy_event).out(), 0);
    Cursor cursor = {staging_ + state.mailbox};
    driver_.record_event(events[0], Stream());
    for (size_t i = 0; i < batch.works.size(); ++i) {
      Enqueue(batch.works[i], cursor);
      driver_.record_event(events[i + 1], Stream());
    }
    driver_.synchronize(place_.stream);
    for (size_t i = 0; i < batch.works.size(); ++i) {
      float milliseconds = 0;
      driver_.elapsed_time(&milliseconds, events[i], events[i + 1]);
      if (batch.works[i].launch >= 0)
        listener_.LaunchDone(batch.works[i].launch, milliseconds / 1e3);
    }
  }

  // False if it was spoiled, as it is when any thread of the program waits for the whole device.
  bool Capture(const Batch& batch, BatchState& state) {
    const std::scoped_lock lock(place_.gpu.capture_mutex());
    Owned<Driver> graph(driver_.destroy_graph);
    driver_.begin_capture(Stream(), Driver::kRelaxedCapture);
    try {
      EnqueueAsGraph(batch, state);
    } catch (...) {
      if (driver_.end_capture.Try(place_.stream, graph.out()) == Driver::kCaptureSpoiled)
        return false;
      throw;
    }
    const int status = driver_.end_capture.Try(place_.stream, graph.out());
    if (status == Driver::kCaptureSpoiled) return false;
    driver_.Check(status, driver_.end_capture.name());
    driver_.instantiate(&state.graph, graph, 0);
    return true;
  }

  // On one stream, each work would follow the one before. Here it is told what it has to follow.
  void EnqueueAsGraph(const Batch& batch, const BatchState& state) {
    Hazards hazards;
    std::vector<std::vector<Handle>> last_nodes;
    Cursor cursor = {staging_ + state.mailbox};
    for (const Work& work : batch.works) {
      std::vector<Hazards::Access> accesses;
      const auto note = [&](const Range& range, bool writes) {
        accesses.push_back({At(range), At(range) + range.bytes, writes});
      };
      for (const Range& input : work.inputs) note(input, false);
      for (const Range& output : work.outputs) note(output, true);
      note(WorkspaceOf(work, cursor), true);
      std::vector<Handle> awaited;
      for (const size_t earlier : hazards.Add(accesses))
        awaited.insert(awaited.end(), last_nodes[earlier].begin(), last_nodes[earlier].end());
      Follow(awaited);
      Enqueue(work, cursor);

      int status = 0;
      const Handle* nodes = nullptr;
      size_t count = 0;
      const void* edges = nullptr;
      driver_.get_capture(place_.stream, &status, nullptr, nullptr, &nodes, &edges, &count);
      last_nodes.emplace_back(nodes, nodes + count);
    }
    // A capture ends well only if the stream has come after all of it.
    std::vector<Handle> ends;
    for (const size_t work : hazards.Last())
      ends.insert(ends.end(), last_nodes[work].begin(), last_nodes[work].end());
    Follow(ends);
  }

  // A library that joins streams of its own leaves earlier nodes among its last, so some may
  // repeat.
  void Follow(std::vector<Handle>& nodes) const {
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    driver_.set_dependencies(place_.stream, nodes.empty() ? nullptr : nodes.data(), nullptr,
                             nodes.size(), Driver::kSetDependencies);
  }

  const Driver& driver_ = Driver::Get();
  Executable& code_;
  Workplace& place_;
  std::span<void* const> ports_;
  Listener& listener_;
  Address arena_ = place_.arena.address();
  std::byte* staging_ = place_.staging.pinned();
  bool is_idle_ = true;
  int64_t iteration_ = 0;  // Of the innermost loop.
};

void Executable::Run(std::span<void* const> ports, Listener& listener) {
  const auto turn = place_->TakeTurn();
  const Gpu::Use use(place_->gpu);
  MakeRoom();
  Runner(*this, ports, listener).Run();
}

}  // namespace sluice::cuda

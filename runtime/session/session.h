#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/device.h"
#include "frontend/graph.h"
#include "runtime/profiling/kernel_profile.h"
#include "runtime/session/callable.h"
#include "runtime/warnings/warnings.h"

namespace sluice {

class Iterator;
class Queue;

// Something to feed, fetch or run: a value, or its name, "node" or "node:output".
class Endpoint {
 public:
  Endpoint(Value value) : value_(value) {}
  Endpoint(const Variable& variable) : value_(variable.at_start()) {}
  Endpoint(Effect effect) : value_(effect.value()) {}
  Endpoint(const char* name) : name_(name) {}
  Endpoint(std::string name) : name_(std::move(name)) {}

  const Value& value() const { return value_; }
  const std::optional<std::string>& name() const { return name_; }
  bool is_kept_on_device() const { return is_kept_on_device_; }
  Tensor* destination() const { return destination_; }

 private:
  friend Endpoint KeptOnDevice(Endpoint fetch);
  friend Endpoint Into(Endpoint fetch, Tensor& destination);

  Value value_;
  std::optional<std::string> name_;
  bool is_kept_on_device_ = false;
  Tensor* destination_ = nullptr;
};

// A fetch whose result stays in a GPU's memory, to be fed to a later run. On the CPU it is an
// ordinary one.
inline Endpoint KeptOnDevice(Endpoint fetch) {
  fetch.is_kept_on_device_ = true;
  return fetch;
}

// A fetch whose elements are written into a tensor of its type and sizes, which holds nothing of
// use if the run fails. Its place among the run's results is left empty.
inline Endpoint Into(Endpoint fetch, Tensor& destination) {
  fetch.destination_ = &destination;
  return fetch;
}

struct Feed {
  Endpoint endpoint;
  Tensor tensor;
};

// A feed that comes later. Without sizes, it has those that the graph declares. For `Prepare`, one
// that is unknown there, or is -1 here, stays open.
struct FeedShape {
  Endpoint endpoint;
  std::optional<Dims> dims;
};

// The results of a run, in the order of its fetches.
using Fetched = std::vector<Tensor>;

enum class Engine : uint8_t {
  kCompiled,
  kReference,  // Op by op and slow: a second opinion on generated code.
};

struct SessionOptions {
  int threads = 0;  // Zero means one for each processor, within the affinity mask and the quota.
  Engine engine = Engine::kCompiled;
  std::string cpu;  // The processor to generate code for, by its LLVM name; this one if empty.
  // Takes each line of a `Print`, during the run, and must not use the session. By default, lines
  // go to the standard error stream.
  std::function<void(std::string_view line)> print;
  // A run fails if a NaN or an infinity reaches a fetch or a variable, and says where it arose.
  bool check_numerics = false;
  WarningOptions warnings;

  // If there is no such device, a run fails and says why. It never falls back on the CPU.
  Device device = Device::kCpu;
  // Which GPU, from 0. By default the first, or under `mpirun`, one for each process of a machine.
  std::optional<int> gpu;
  // On a GPU, f32 matmuls and convolutions may round their operands to ten bits of fraction.
  bool allow_tf32 = false;
  // On any device, they may round to bf16. Sums and variables stay in f32.
  bool allow_bf16 = false;
  // Or else a GPU's kernels are launched one by one, in order.
  bool cuda_graphs = true;
};

// Runs parts of a graph.
//
//   Session session(graph);
//   absl::StatusOr<Fetched> out = session.Run({{x, images}}, {logits});
//   if (!out.ok()) std::cerr << out.status().message();
//
// The first run with given endpoints and feed shapes checks and compiles; later ones reuse that.
// Any number of threads may use a session at once, and its graph may still grow.
class Session {
 public:
  explicit Session(const Graph& graph, SessionOptions options = {});

  const Graph& graph() const;

  // Computes the fetches, and runs the targets for their effects. Any value can be fed, which cuts
  // off what is behind it. Every missing or unfit feed is reported before anything runs.
  absl::StatusOr<Fetched> Run(absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetches,
                              absl::Span<const Endpoint> targets = {},
                              const RunOptions& options = {}) const;

  // What `Run` would say of these names and feeds, with nothing compiled or computed.
  absl::Status Check(absl::Span<const Feed> feeds, absl::Span<const Endpoint> fetches,
                     absl::Span<const Endpoint> targets = {}) const;

  // The placeholders that such a run would have to be fed now, besides `given`, in order of
  // definition. A bool that is given rules out the placeholders of the other branch.
  absl::StatusOr<std::vector<Value>> RequiredFeeds(absl::Span<const Endpoint> fetches,
                                                   absl::Span<const Endpoint> targets = {},
                                                   absl::Span<const Feed> given = {}) const;

  // Does ahead of time all that `Run` does but the computation.
  absl::StatusOr<Callable> Prepare(absl::Span<const FeedShape> feeds,
                                   absl::Span<const Endpoint> fetches,
                                   absl::Span<const Endpoint> targets = {}) const;

  // A variable's value, and a new one from the host, which adds nothing to the graph. A variable
  // that is set before its first use is never initialised.
  absl::StatusOr<Tensor> Get(const Endpoint& variable) const;
  absl::Status Set(const Endpoint& variable, const Tensor& value) const;

  // A copy in the GPU's memory, or in pinned memory, from which feeds reach the GPU soonest. On the
  // CPU, both give the tensor itself.
  absl::StatusOr<Tensor> ToDevice(const Tensor& tensor) const;
  absl::StatusOr<Tensor> Pin(const Tensor& tensor) const;
  // A tensor over the caller's own memory on the session's GPU. Whatever wrote there must have
  // ended, and the memory must not change while the tensor or a copy of it lives.
  absl::StatusOr<Tensor> Borrow(std::shared_ptr<const void> device_address, DType dtype,
                                Dims dims) const;

  // How far an iterator has come, as a short i64 vector. A session that is given it goes on with
  // the same elements, from the same dataset and feeds. If the iterator is not initialised yet, the
  // position holds from when it is.
  absl::StatusOr<Tensor> GetPosition(const Iterator& iterator) const;
  absl::Status SetPosition(const Iterator& iterator, const Tensor& position) const;

  // Closes a queue from the host, and cancels the enqueues that wait. If there is a `cause`, a run
  // that finds too few elements fails with that, in place of the end of the data.
  absl::Status CloseQueue(const Queue& queue, const absl::Status& cause = absl::OkStatus(),
                          Location location = Location::current()) const;

  // Times each kernel of a compiled run, over `runs` runs after a first. All have their effects.
  absl::StatusOr<std::vector<KernelProfile>> Profile(int runs, absl::Span<const Feed> feeds,
                                                     absl::Span<const Endpoint> fetches,
                                                     absl::Span<const Endpoint> targets = {}) const;

  // The program for such a run as text, after one of `Stages`. The text is for people, and may
  // change. Here `SessionOptions::cpu` may be a processor of either architecture.
  absl::StatusOr<std::string> Emit(std::string_view stage, absl::Span<const FeedShape> feeds,
                                   absl::Span<const Endpoint> fetches,
                                   absl::Span<const Endpoint> targets = {}) const;
  static std::vector<std::string> Stages();

 private:
  friend class SessionState;

  std::shared_ptr<SessionState> state_;
};

}  // namespace sluice

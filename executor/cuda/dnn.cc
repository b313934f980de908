// Convolutions through cuDNN's graph API, with channels last.

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "executor/cuda/library_call.h"

namespace sluice::cuda {
namespace {

struct Cudnn {
  template <typename... Parameters>
  using Call = Function<Cudnn, Parameters...>;

  // An attribute's number, with that of the type of its values.
  struct Attribute {
    int name;
    int type;
  };
  // The descriptor of a convolution in one direction, and the first of its attributes: alpha, beta
  // and the window. Then come those of its three tensors.
  struct Operation {
    int descriptor, alpha, input, filter, output;
  };

  // The types of attributes.
  static constexpr int kHandle = 0, kDataType = 1, kInteger = 3, kSingle = 4, kPointer = 6,
                       kMode = 7, kHeuristicMode = 8, kNumericalNote = 11, kDescriptor = 15,
                       kBehaviorNote = 19;
  // The kinds of descriptors.
  static constexpr int kWindow = 1, kEngine = 2, kConfiguration = 3, kHeuristic = 4, kPlan = 5,
                       kGraph = 15, kArguments = 16, kTensor = 17;
  // In the order of `Convolution::Direction`.
  static constexpr std::array<Operation, 3> kOperations = {
      {{10, 700, 704, 703, 705}, {12, 706, 710, 709, 711}, {11, 712, 716, 715, 717}}};

  static constexpr Attribute kComputeType = {100, kDataType}, kWindowMode = {101, kMode},
                             kDilations = {102, kInteger}, kStrides = {103, kInteger},
                             kPaddingAfter = {104, kInteger}, kPaddingBefore = {105, kInteger},
                             kSpatialRank = {106, kInteger};
  static constexpr Attribute kEffort = {200, kHeuristicMode}, kGraphToRank = {201, kDescriptor},
                             kRanking = {202, kDescriptor};
  static constexpr Attribute kEngineOf = {300, kDescriptor}, kPlanHandle = {400, kHandle},
                             kPlanConfiguration = {401, kDescriptor},
                             kWorkspaceBytes = {402, kInteger};
  static constexpr Attribute kGraphHandle = {800, kHandle}, kGraphOperations = {801, kDescriptor};
  static constexpr Attribute kTensorAlignment = {900, kInteger}, kTensorType = {901, kDataType},
                             kTensorSizes = {902, kInteger}, kTensorStrides = {903, kInteger},
                             kTensorId = {906, kInteger};
  static constexpr Attribute kIds = {1000, kInteger}, kAddresses = {1001, kPointer},
                             kWorkspace = {1003, kPointer};
  static constexpr Attribute kNumericalNotes = {1303, kNumericalNote},
                             kBehaviorNotes = {1305, kBehaviorNote};

  static constexpr int kFloat = 0, kHalf = 2, kBrainFloat = 9;
  static constexpr int kCrossCorrelation = 1;
  static constexpr int kQuickHeuristic = 3, kFallbackHeuristic = 2;
  static constexpr int kTensorCores = 0, kNarrowsInputs = 1, kNarrowSums = 2, kFft = 3,
                       kNotDeterministic = 4, kWinograd = 5;
  static constexpr int kCompilesAtRunTime = 0;
  static constexpr int kNotSupported = 3000;  // And the rest of that thousand.
  static constexpr int kDeviceAllocationFailed = 4004;

  static const Cudnn& Get() {
    static const auto* const cudnn = new Cudnn{
        Library({"libcudnn.so.9"},
                Failure(Failure::Kind::kMissingLibrary, "a convolution on a GPU needs cuDNN 9",
                        "install it with pip, or name its folder in `LD_LIBRARY_PATH`"))};
    return *cudnn;
  }

  void Check(int status, const char* call) const {
    if (status == 0) return;
    const auto name_of =
        reinterpret_cast<const char* (*)(int)>(library.Find("cudnnGetErrorString"));
    throw Failure(
        status == kDeviceAllocationFailed ? Failure::Kind::kOutOfMemory : Failure::Kind::kFault,
        std::string("`") + call + "` failed with " + name_of(status));
  }

  Library library;

  Call<Handle*> create{this, "cudnnCreate"};
  Call<Handle, Handle> set_stream{this, "cudnnSetStream"};
  Call<int, Handle*> create_descriptor{this, "cudnnBackendCreateDescriptor"};
  Call<Handle> destroy_descriptor{this, "cudnnBackendDestroyDescriptor"};
  Call<Handle, int, int, int64_t, const void*> set{this, "cudnnBackendSetAttribute"};
  Call<Handle, int, int, int64_t, int64_t*, void*> get{this, "cudnnBackendGetAttribute"};
  Call<Handle> finalize{this, "cudnnBackendFinalize"};
  Call<Handle, Handle, Handle> execute{this, "cudnnBackendExecute"};
};

// Everything in this API is a descriptor, whose attributes are set, and which is then finalised.
class Descriptor {
 public:
  explicit Descriptor(int kind) { api_.create_descriptor(kind, handle_.out()); }

  Handle handle() const { return handle_; }

  template <typename T>
  Descriptor& Set(Cudnn::Attribute attribute, const std::vector<T>& values) {
    api_.set(handle_, attribute.name, attribute.type, std::ssize(values), values.data());
    return *this;
  }
  template <typename T>
  Descriptor& Set(Cudnn::Attribute attribute, const T& value) {
    api_.set(handle_, attribute.name, attribute.type, 1, static_cast<const void*>(&value));
    return *this;
  }

  // Into as many of `room` as there are values.
  template <typename T>
  std::vector<T> Get(Cudnn::Attribute attribute, std::vector<T> room) const {
    int64_t count = 0;
    api_.get(handle_, attribute.name, attribute.type, std::ssize(room), &count,
             static_cast<void*>(room.data()));
    room.resize(std::min<size_t>(count, room.size()));
    return room;
  }

  Handle Finalize() {
    api_.finalize(handle_);
    return handle_;
  }
  bool FinalizeIfSupported() {
    const int status = api_.finalize.Try(handle_);
    if (status / 1000 * 1000 != Cudnn::kNotSupported) api_.Check(status, api_.finalize.name());
    return status == 0;
  }

 private:
  const Cudnn& api_ = Cudnn::Get();
  Owned<Cudnn> handle_{api_.destroy_descriptor};
};

// The ids of the input, the filter and the output are 1, 2 and 3. These are in a work's order.
std::vector<int64_t> IdsOfOperands(Convolution::Direction direction) {
  if (direction == Convolution::Direction::kForward) return {1, 2, 3};
  if (direction == Convolution::Direction::kInputGradient) return {3, 2, 1};
  return {1, 3, 2};
}

// The graph of one convolution, and the engines that may run it. It needs no device.
class ConvolutionGraph {
 public:
  ConvolutionGraph(const Convolution& convolution, bool allows_tf32)
      : direction_(convolution.direction),
        element_(convolution.element),
        allows_tf32_(allows_tf32) {
    Handle window = parts_.emplace_back(Cudnn::kWindow)
                        .Set(Cudnn::kComputeType, Cudnn::kFloat)
                        .Set(Cudnn::kWindowMode, Cudnn::kCrossCorrelation)
                        .Set(Cudnn::kSpatialRank, int64_t{std::ssize(convolution.strides)})
                        .Set(Cudnn::kDilations, convolution.dilations)
                        .Set(Cudnn::kStrides, convolution.strides)
                        .Set(Cudnn::kPaddingBefore, convolution.padding)
                        .Set(Cudnn::kPaddingAfter, convolution.padding)
                        .Finalize();
    const auto [kind, alpha, input, filter, output] =
        Cudnn::kOperations.at(static_cast<size_t>(convolution.direction));
    // It infers the groups from the channels.
    Handle operation = parts_.emplace_back(kind)
                           .Set({alpha, Cudnn::kSingle}, 1.0F)
                           .Set({alpha + 1, Cudnn::kSingle}, 0.0F)
                           .Set({alpha + 2, Cudnn::kDescriptor}, window)
                           .Set({input, Cudnn::kDescriptor}, Tensor(1, convolution.input))
                           .Set({filter, Cudnn::kDescriptor}, Tensor(2, convolution.filter))
                           .Set({output, Cudnn::kDescriptor}, Tensor(3, convolution.output))
                           .Finalize();
    graph_.Set(Cudnn::kGraphOperations, operation);
  }

  Descriptor& graph() { return graph_; }

  // Those of a heuristic's configurations that will do, the best first. The graph is finalised.
  std::vector<Handle> Rank(Descriptor& heuristic) {
    constexpr size_t kMaxConfigurations = 32;
    if (!heuristic.Set(Cudnn::kGraphToRank, graph_.handle()).FinalizeIfSupported()) return {};
    std::vector<Handle> room;
    while (room.size() < kMaxConfigurations)
      room.push_back(parts_.emplace_back(Cudnn::kConfiguration).handle());
    std::vector<Handle> ranked = heuristic.Get(Cudnn::kRanking, room);
    std::erase_if(ranked, [&](Handle configuration) { return !IsAcceptable(configuration); });
    return ranked;
  }

 private:
  // cuDNN lists the channels second, wherever they lie.
  Handle Tensor(int64_t id, std::vector<int64_t> sizes) {
    std::vector<int64_t> strides(sizes.size(), 1);
    for (size_t axis = sizes.size() - 1; axis > 0; --axis)
      strides[axis - 1] = strides[axis] * sizes[axis];
    for (std::vector<int64_t>* list : {&sizes, &strides})
      std::rotate(list->begin() + 1, list->end() - 1, list->end());
    const int half = element_ == Element::kF16 ? Cudnn::kHalf : Cudnn::kBrainFloat;
    return parts_.emplace_back(Cudnn::kTensor)
        .Set(Cudnn::kTensorId, id)
        .Set(Cudnn::kTensorType, element_ == Element::kF32 ? Cudnn::kFloat : half)
        .Set(Cudnn::kTensorAlignment, int64_t{16})
        .Set(Cudnn::kTensorSizes, sizes)
        .Set(Cudnn::kTensorStrides, strides)
        .Finalize();
  }

  // A transform would spread a NaN or a huge value over its whole tile. An engine that compiles its
  // kernel would hold up each new size for a second.
  bool IsAcceptable(Handle configuration) const {
    const Descriptor engine(Cudnn::kEngine);
    Handle handle = engine.handle();
    int64_t count = 0;
    Cudnn::Get().get(configuration, Cudnn::kEngineOf.name, Cudnn::kEngineOf.type, 1, &count,
                     static_cast<void*>(&handle));
    std::vector<int> unwanted = {Cudnn::kNarrowsInputs, Cudnn::kNarrowSums, Cudnn::kFft,
                                 Cudnn::kNotDeterministic, Cudnn::kWinograd};
    if (element_ == Element::kF32 && !allows_tf32_) unwanted.push_back(Cudnn::kTensorCores);
    const auto has_any = [&](Cudnn::Attribute attribute, const std::vector<int>& wanted) {
      const std::vector<int> notes = engine.Get(attribute, std::vector<int>(32));
      return std::ranges::find_first_of(notes, wanted) != notes.end();
    };
    // On an H100, a filter gradient's engines that have no notes gave the errors of a transform.
    if (direction_ == Convolution::Direction::kFilterGradient &&
        engine.Get(Cudnn::kNumericalNotes, std::vector<int>(32)).empty())
      return false;
    return !has_any(Cudnn::kNumericalNotes, unwanted) &&
           !has_any(Cudnn::kBehaviorNotes, {Cudnn::kCompilesAtRunTime});
  }

  Convolution::Direction direction_;
  Element element_;
  bool allows_tf32_;
  std::deque<Descriptor> parts_;
  Descriptor graph_{Cudnn::kGraph};
};

class ConvolutionPlan final : public LibraryCall {
 public:
  ConvolutionPlan(Handle handle, const Convolution& convolution, bool allows_tf32)
      : handle_(handle),
        ids_(IdsOfOperands(convolution.direction)),
        graph_(convolution, allows_tf32) {}

  // The first engine whose workspace is not large, or else the one that needs the least.
  bool Choose() {
    if (!graph_.graph().Set(Cudnn::kGraphHandle, handle_).FinalizeIfSupported()) return false;
    for (const int effort : {Cudnn::kQuickHeuristic, Cudnn::kFallbackHeuristic}) {
      for (Handle configuration :
           graph_.Rank(heuristics_.emplace_back(Cudnn::kHeuristic).Set(Cudnn::kEffort, effort))) {
        auto plan = std::make_unique<Descriptor>(Cudnn::kPlan);
        plan->Set(Cudnn::kPlanHandle, handle_).Set(Cudnn::kPlanConfiguration, configuration);
        if (!plan->FinalizeIfSupported()) continue;
        const int64_t bytes = plan->Get(Cudnn::kWorkspaceBytes, std::vector<int64_t>(1)).at(0);
        if (plan_ && bytes >= workspace_bytes_) continue;
        plan_ = std::move(plan);
        workspace_bytes_ = bytes;
        if (bytes <= kLargeWorkspaceBytes) return true;
      }
    }
    return plan_ != nullptr;
  }

  int64_t workspace_bytes() const override { return workspace_bytes_; }

  void Enqueue(std::span<const Address> operands, Address workspace) const override {
    Descriptor arguments(Cudnn::kArguments);
    arguments.Set(Cudnn::kIds, ids_)
        .Set(Cudnn::kAddresses, std::vector(operands.begin(), operands.end()))
        .Set(Cudnn::kWorkspace, workspace);
    Cudnn::Get().execute(handle_, plan_->handle(), arguments.Finalize());
  }

 private:
  Handle handle_;
  std::vector<int64_t> ids_;
  ConvolutionGraph graph_;
  std::deque<Descriptor> heuristics_;
  std::unique_ptr<Descriptor> plan_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace

Dnn::Dnn(Handle stream) {
  Cudnn::Get().create(&handle_);
  Cudnn::Get().set_stream(handle_, stream);
}

std::unique_ptr<LibraryCall> Dnn::Plan(const Convolution& convolution, bool allows_tf32) const {
  auto plan = std::make_unique<ConvolutionPlan>(handle_, convolution, allows_tf32);
  return plan->Choose() ? std::move(plan) : nullptr;
}

}  // namespace sluice::cuda

// The stand-in for cuDNN: graphs of one convolution.

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "tests/cuda_sim/convolution.h"
#include "tests/cuda_sim/dense.h"
#include "tests/cuda_sim/device.h"

namespace cuda_sim {
namespace {

struct Engine {
  std::vector<int64_t> numerical_notes;
  std::vector<int64_t> behavior_notes;
  bool copies_input = false;  // To its workspace.
  const char* fault = nullptr;
};

// As they are ranked. The last is deterministic only forwards.
std::vector<Engine> EnginesFor(Direction direction) {
  if (RefusesProducts()) return {};
  return {
      {{CUDNN_NUMERICAL_NOTE_WINOGRAD}, {}, false, "this engine spreads a NaN over its tile"},
      {{}, {CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION}, false, "this engine takes long to compile"},
      {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, {}, true},
      {{},
       {},
       true,
       direction == Direction::kBackwardFilter ? "this engine hides a transform" : nullptr},
      {std::vector<int64_t>(direction == Direction::kForward ? 0 : 1,
                            CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)}};
}

// One convolution, with its descriptors checked against each other.
struct Problem {
  const Array& result() const {
    return tensors.at(std::array{2, 0, 1}.at(static_cast<int>(direction)));
  }

  void Run(const Memory& memory, bool rounds) const {
    std::array<std::vector<float>, 3> values;
    for (size_t i = 0; i < 3; ++i) {
      const Array& array = tensors[i];
      values[i] =
          &array == &result() ? std::vector<float>(array.Count()) : array.Read<float>(memory);
      if (rounds && array.element_size == 4) RoundToTf32(values[i]);
    }
    Convolve(shape, direction, values[0], values[1], values[2]);
    result().Write(memory, values[&result() - tensors.data()]);
  }

  Direction direction = Direction::kForward;
  std::array<Array, 3> tensors;  // x, w and y, with channels last.
  std::array<int64_t, 3> ids = {};
  Convolution shape;
};

struct Descriptor {
  const std::vector<int64_t>& List(int name) const {
    Require(attributes.contains(name), "the attribute ", name, " has not been set");
    return attributes.at(name);
  }
  int64_t One(int name) const { return List(name).at(0); }
  // Another descriptor, which must have been finalised.
  const Descriptor& Part(int name) const;

  cudnnBackendDescriptorType_t kind;
  bool is_final = false;
  std::map<int, std::vector<int64_t>> attributes;  // The bits of each value.
  Problem problem;
  Engine engine;
};

Handles<cudnnHandle_t, CUstream> handles("cuDNN handle");
Handles<cudnnBackendDescriptor_t, Descriptor> descriptors("descriptor");

const Descriptor& Descriptor::Part(int name) const {
  const Descriptor& part = descriptors[std::bit_cast<cudnnBackendDescriptor_t>(One(name))];
  Require(part.is_final, "the descriptor in the attribute ", name, " has not been finalised");
  return part;
}

cudnnStatus_t Status(CUresult result) {
  switch (result) {
    case CUDA_SUCCESS:
      return CUDNN_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
      return CUDNN_STATUS_BAD_PARAM;
    case CUDA_ERROR_NOT_SUPPORTED:
      return CUDNN_STATUS_NOT_SUPPORTED;
    case CUDA_ERROR_NOT_INITIALIZED:
    case CUDA_ERROR_INVALID_CONTEXT:
      return CUDNN_STATUS_NOT_INITIALIZED;
    default:
      return CUDNN_STATUS_EXECUTION_FAILED;
  }
}

template <typename Body>
cudnnStatus_t OnHost(const char* name, Body body) {
  return Status(CallWithoutContext(name, [&](Device&) { body(); }));
}

size_t SizeOf(cudnnBackendAttributeType_t type) {
  constexpr std::array kWide = {CUDNN_TYPE_HANDLE, CUDNN_TYPE_INT64, CUDNN_TYPE_VOID_PTR,
                                CUDNN_TYPE_BACKEND_DESCRIPTOR};
  return std::ranges::count(kWide, type) > 0 ? 8 : 4;
}

Array ArrayOf(const char* name, const Descriptor& tensor) {
  const int64_t type = tensor.One(CUDNN_ATTR_TENSOR_DATA_TYPE);
  if (type != CUDNN_DATA_FLOAT && type != CUDNN_DATA_HALF && type != CUDNN_DATA_BFLOAT16)
    Fail(CUDA_ERROR_NOT_SUPPORTED, "data type ", type, " is not simulated");
  Array array = {name, 0, type == CUDNN_DATA_FLOAT ? 4 : 2, {}, type == CUDNN_DATA_BFLOAT16};
  const std::vector<int64_t>& sizes = tensor.List(CUDNN_ATTR_TENSOR_DIMENSIONS);
  Require(sizes.size() == 4 || sizes.size() == 5, name, " has ", sizes.size(), " axes");
  for (size_t i = 0; i < sizes.size(); ++i)
    array.axes.push_back({sizes[i], tensor.List(CUDNN_ATTR_TENSOR_STRIDES).at(i)});
  std::rotate(array.axes.begin() + 1, array.axes.begin() + 2, array.axes.end());
  Require(!array.OverlapsItself(), "the strides of ", name, " make its elements overlap");
  return array;
}

// `alpha` is the number of the operation's first attribute, which beta, the window and w follow.
Problem ProblemOf(const Descriptor& operation, Direction direction, int alpha) {
  Require(operation.One(alpha) == std::bit_cast<int32_t>(1.0F) && operation.One(alpha + 1) == 0,
          "only an alpha of 1 and a beta of 0 are simulated");
  const Descriptor& window = operation.Part(alpha + 2);
  Require(window.One(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_FLOAT &&
              window.One(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION,
          "only cross-correlations in f32 are simulated");
  Problem problem = {direction};
  for (int i = 0; i < 3; ++i) {
    const Descriptor& tensor = operation.Part(alpha + std::array{4, 3, 5}.at(i));
    problem.tensors.at(i) = ArrayOf(std::array{"x", "w", "y"}.at(i), tensor);
    problem.ids.at(i) = tensor.One(CUDNN_ATTR_TENSOR_UNIQUE_ID);
  }
  const auto& [x, w, y] = problem.tensors;
  const auto rank = static_cast<size_t>(window.One(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS));
  for (const Array& array : problem.tensors) {
    Require(array.axes.size() == rank + 2 && array.element_size == x.element_size,
            "the descriptors' ranks or data types do not match");
  }
  Convolution& shape = problem.shape;
  shape = {x.axes[0].size, x.axes.back().size, w.axes[0].size,
           x.axes.back().size / w.axes.back().size};
  Require(y.axes[0].size == shape.batch && shape.channels == w.axes.back().size * shape.groups &&
              shape.features == y.axes.back().size && shape.features % shape.groups == 0,
          "the batches or the channels do not match");
  for (size_t i = 0; i < rank; ++i) {
    Convolution::Axis& axis = shape.axes[3 - rank + i];
    axis = {x.axes[i + 1].size,
            w.axes[i + 1].size,
            y.axes[i + 1].size,
            window.List(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS).at(i),
            window.List(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES).at(i),
            window.List(CUDNN_ATTR_CONVOLUTION_DILATIONS).at(i)};
    int64_t room = axis.input + axis.padding +
                   window.List(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS).at(i) -
                   ((axis.window - 1) * axis.dilation) - 1;
    int64_t expected = room < 0 ? 0 : (room / axis.stride) + 1;
    Require(axis.output == expected, "the sizes do not match: spatial axis ", i, " of y is ",
            axis.output, ", and the convolution gives ", expected);
  }
  return problem;
}

void Finalize(Descriptor& descriptor) {
  Problem& problem = descriptor.problem;
  switch (descriptor.kind) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      problem = ProblemOf(descriptor, Direction::kForward,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA);
      break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      problem = ProblemOf(descriptor, Direction::kBackwardData,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA);
      break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      problem = ProblemOf(descriptor, Direction::kBackwardFilter,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA);
      break;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
      problem = descriptor.Part(CUDNN_ATTR_OPERATIONGRAPH_OPS).problem;
      break;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      problem = descriptor.Part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).problem;
      break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      problem = descriptor.Part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).problem;
      descriptor.engine = descriptor.Part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).engine;
      descriptor.attributes[CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE] = {
          descriptor.engine.copies_input ? std::max<int64_t>(4096, problem.tensors[0].PackedBytes())
                                         : 0};
      break;
    default:
      break;
  }
  descriptor.is_final = true;
}

// The caller has made the descriptors that are asked for.
size_t FillEngines(const Descriptor& source, std::span<const cudnnBackendDescriptor_t> room) {
  std::vector<Engine> engines = {source.engine};
  if (source.kind == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
    engines = EnginesFor(source.problem.direction);
  engines.resize(std::min(engines.size(), room.size()));
  for (size_t i = 0; i < engines.size(); ++i) {
    descriptors[room[i]] = {descriptors[room[i]].kind,
                            true,
                            {{CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, engines[i].numerical_notes},
                             {CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, engines[i].behavior_notes}},
                            source.problem,
                            engines[i]};
  }
  return engines.size();
}

void Execute(Device& device, CUstream stream, const Descriptor& plan, const Descriptor& pack) {
  Require(plan.is_final && pack.is_final, "a descriptor has not been finalised");
  if (plan.engine.fault) Fail(CUDA_ERROR_INVALID_VALUE, plan.engine.fault);
  if (FailsProducts()) Fail(CUDA_ERROR_LAUNCH_FAILED);
  const Memory& memory = device.memory;
  Problem problem = plan.problem;
  const std::vector<int64_t>& ids = pack.List(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  for (size_t i = 0; i < 3; ++i) {
    const auto id = std::ranges::find(ids, problem.ids[i]);
    Require(id != ids.end(), problem.tensors[i].name, " has no address");
    problem.tensors[i].address =
        pack.List(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(id - ids.begin());
    problem.tensors[i].Check(memory, 16);
  }
  const Array& result = problem.result();
  const auto& [x, w, y] = problem.tensors;
  for (const Array& array : problem.tensors)
    Require(&array == &result || !result.Overlaps(array), result.name, " overlaps ", array.name);
  const Workspace workspace = {
      static_cast<uint64_t>(pack.One(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)),
      static_cast<uint64_t>(plan.One(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE))};
  workspace.Check(memory, workspace.size, 16, {&x, &w, &y});
  const bool rounds =
      std::ranges::count(plan.engine.numerical_notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
  auto run = [&memory, problem, workspace, rounds] {
    workspace.Use(memory);
    problem.Run(memory, rounds);
  };
  if (device.Submit(stream, {"cudnnBackendExecute", run})) ++device.counters.library_calls;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

const char* cudnnGetErrorString(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return "CUDNN_STATUS_SUCCESS";
  return status == CUDNN_STATUS_BAD_PARAM ? "CUDNN_STATUS_BAD_PARAM"
                                          : "CUDNN_STATUS_EXECUTION_FAILED";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return Status(Call(__func__, [&](Device& device) {
    device.RequireNoCapture("creating a handle");
    *handle = handles.Add(nullptr);
  }));
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return OnHost(__func__, [&] { handles[handle] = stream; });
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind,
                                           cudnnBackendDescriptor_t* descriptor) {
  return OnHost(__func__, [&] { *descriptor = descriptors.Add({kind}); });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return OnHost(__func__, [&] { descriptors.Remove(descriptor); });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  return OnHost(__func__, [&] {
    Require(!descriptors[handle].is_final, "the descriptor has been finalised");
    std::vector<int64_t>& list = descriptors[handle].attributes[name] = std::vector<int64_t>(count);
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(&list[i], static_cast<const char*>(values) + (i * SizeOf(type)), SizeOf(type));
  });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t handle,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t* count, void* values) {
  return OnHost(__func__, [&] {
    const Descriptor& descriptor = descriptors[handle];
    Require(descriptor.is_final, "the descriptor has not been finalised");
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      *count =
          FillEngines(descriptor, std::span(static_cast<cudnnBackendDescriptor_t*>(values), room));
      return;
    }
    *count = std::ssize(descriptor.List(name));
    for (int64_t i = 0; i < std::min(*count, room); ++i)
      std::memcpy(static_cast<char*>(values) + (i * SizeOf(type)), &descriptor.List(name)[i],
                  SizeOf(type));
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return OnHost(__func__, [&] { Finalize(descriptors[descriptor]); });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  return Status(Call(__func__, [&](Device& device) {
    Execute(device, handles[handle], descriptors[plan], descriptors[pack]);
  }));
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim

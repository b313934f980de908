// Convolutions through cuDNN, with channels last.

#include <algorithm>
#include <array>
#include <vector>

#include "core/cuda/library_call.h"

namespace sluice::cuda {
namespace {

struct Choice {
  int algorithm;
  int status;
  float time;
  size_t workspace_bytes;
  int is_deterministic;
  int math;
  std::array<int, 3> reserved;
};

struct Cudnn {
  template <typename... Parameters>
  using Call = Function<Cudnn, Parameters...>;

  // Each takes its two operands, the convolution and its result.
  struct Direction {
    Call<Handle, Handle, Handle, Handle, Handle, int, int*, Choice*> rank;
    Call<Handle, Handle, Handle, Handle, Handle, int, size_t*> measure;
    Call<Handle, const void*, Handle, Address, Handle, Address, Handle, int, Address, size_t,
         const void*, Handle, Address>
        run;
  };

  static constexpr int kFloat = 0;
  static constexpr int kDouble = 1;
  static constexpr int kHalf = 2;
  static constexpr int kChannelsLast = 1;
  static constexpr int kCrossCorrelation = 1;
  static constexpr int kDefaultMath = 0;
  static constexpr int kTensorCoreMath = 1;
  static constexpr int kPlainMath = 3;
  static constexpr int kGeneralAlgorithm = 1;  // It is deterministic in every direction.
  // The algorithms after these, forward and backward, are FFTs and Winograd's.
  static constexpr int kLastDirectForward = 3;
  static constexpr int kLastDirectBackward = 1;
  static constexpr int kDeviceAllocationFailed = 4004;

  static const Cudnn& Get() {
    static const auto* const cudnn = new Cudnn{
        Library({"libcudnn.so.9"},
                Failure(Failure::Kind::kMissingLibrary, "a convolution on a GPU needs cuDNN 9",
                        "install it, and name its folder in `LD_LIBRARY_PATH`"))};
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
  Call<Handle*> create_tensor{this, "cudnnCreateTensorDescriptor"};
  Call<Handle> destroy_tensor{this, "cudnnDestroyTensorDescriptor"};
  Call<Handle, int, int, const int*, const int*> set_tensor{this, "cudnnSetTensorNdDescriptor"};
  Call<Handle*> create_filter{this, "cudnnCreateFilterDescriptor"};
  Call<Handle> destroy_filter{this, "cudnnDestroyFilterDescriptor"};
  Call<Handle, int, int, int, const int*> set_filter{this, "cudnnSetFilterNdDescriptor"};
  Call<Handle*> create_convolution{this, "cudnnCreateConvolutionDescriptor"};
  Call<Handle> destroy_convolution{this, "cudnnDestroyConvolutionDescriptor"};
  Call<Handle, int, const int*, const int*, const int*, int, int> set_convolution{
      this, "cudnnSetConvolutionNdDescriptor"};
  Call<Handle, int> set_groups{this, "cudnnSetConvolutionGroupCount"};
  Call<Handle, int> set_math{this, "cudnnSetConvolutionMathType"};

  // In the order of `Convolution::Direction`.
  std::array<Direction, 3> directions = {{
      {{this, "cudnnGetConvolutionForwardAlgorithm_v7"},
       {this, "cudnnGetConvolutionForwardWorkspaceSize"},
       {this, "cudnnConvolutionForward"}},
      {{this, "cudnnGetConvolutionBackwardDataAlgorithm_v7"},
       {this, "cudnnGetConvolutionBackwardDataWorkspaceSize"},
       {this, "cudnnConvolutionBackwardData"}},
      {{this, "cudnnGetConvolutionBackwardFilterAlgorithm_v7"},
       {this, "cudnnGetConvolutionBackwardFilterWorkspaceSize"},
       {this, "cudnnConvolutionBackwardFilter"}},
  }};
};

std::vector<int> Narrow(const std::vector<int64_t>& numbers) {
  return {numbers.begin(), numbers.end()};
}

// cuDNN lists the channels second, wherever they lie.
std::vector<int> ChannelsSecond(const std::vector<int64_t>& numbers) {
  std::vector<int> list = Narrow(numbers);
  std::rotate(list.begin() + 1, list.end() - 1, list.end());
  return list;
}

class ConvolutionPlan final : public LibraryCall {
 public:
  ConvolutionPlan(Handle handle, const Convolution& convolution, bool allows_tf32)
      : handle_(handle),
        element_(convolution.element),
        is_input_gradient_(convolution.direction == Convolution::Direction::kInputGradient),
        calls_(api_.directions.at(static_cast<size_t>(convolution.direction))) {
    const int wide = element_ == Element::kF64 ? Cudnn::kDouble : Cudnn::kFloat;
    const int type = element_ == Element::kF16 ? Cudnn::kHalf : wide;
    const int rank = static_cast<int>(convolution.input.size());
    Describe(input_, type, convolution.input);
    Describe(output_, type, convolution.output);
    api_.create_filter(filter_.out());
    api_.set_filter(filter_, type, Cudnn::kChannelsLast, rank,
                    ChannelsSecond(convolution.filter).data());
    api_.create_convolution(convolution_.out());
    api_.set_convolution(convolution_, rank - 2, Narrow(convolution.padding).data(),
                         Narrow(convolution.strides).data(), Narrow(convolution.dilations).data(),
                         Cudnn::kCrossCorrelation, wide);
    api_.set_groups(convolution_, static_cast<int>(convolution.groups));
    // The default for f32 is TF32.
    const int math =
        element_ == Element::kF32 && !allows_tf32 ? Cudnn::kPlainMath : Cudnn::kDefaultMath;
    api_.set_math(convolution_, element_ == Element::kF16 ? Cudnn::kTensorCoreMath : math);

    tensors_ = {input_, filter_, output_};
    if (is_input_gradient_) tensors_ = {filter_, output_, input_};
    if (convolution.direction == Convolution::Direction::kFilterGradient)
      tensors_ = {input_, output_, filter_};
    const bool is_forward = convolution.direction == Convolution::Direction::kForward;
    Choose(is_forward ? Cudnn::kLastDirectForward : Cudnn::kLastDirectBackward);
  }

  int64_t workspace_bytes() const override { return static_cast<int64_t>(workspace_bytes_); }

  void Enqueue(std::span<const Address> operands, Address workspace) const override {
    const size_t first = is_input_gradient_ ? 1 : 0;
    calls_.run(handle_, ScalarFor(element_, true), tensors_[0], operands[first], tensors_[1],
               operands[1 - first], convolution_, algorithm_, workspace, workspace_bytes_,
               ScalarFor(element_, false), tensors_[2], operands[2]);
  }

 private:
  void Describe(Owned<Cudnn>& tensor, int type, const std::vector<int64_t>& dims) const {
    std::vector<int64_t> strides(dims.size(), 1);
    for (size_t axis = dims.size() - 1; axis > 0; --axis)
      strides[axis - 1] = strides[axis] * dims[axis];
    api_.create_tensor(tensor.out());
    api_.set_tensor(tensor, type, static_cast<int>(dims.size()), ChannelsSecond(dims).data(),
                    ChannelsSecond(strides).data());
  }

  // Only direct algorithms: a transform would spread a NaN or a huge value over its whole tile.
  void Choose(int last_direct) {
    std::array<Choice, 16> choices = {};
    int count = 0;
    calls_.rank(handle_, tensors_[0], tensors_[1], convolution_, tensors_[2], choices.size(),
                &count, choices.data());
    std::vector<int> candidates;
    for (const Choice& choice : std::span(choices).first(count)) {
      if (choice.status == 0 && choice.is_deterministic != 0 && choice.algorithm <= last_direct)
        candidates.push_back(choice.algorithm);
    }
    // The ranking may be for another type of math than ours.
    candidates.push_back(Cudnn::kGeneralAlgorithm);

    // The first whose workspace is not large, or else the one that needs the least.
    bool has_any = false;
    for (const int algorithm : candidates) {
      size_t bytes = 0;
      const int status = calls_.measure.Try(handle_, tensors_[0], tensors_[1], convolution_,
                                            tensors_[2], algorithm, &bytes);
      if (status != 0 || (has_any && bytes >= workspace_bytes_)) continue;
      has_any = true;
      algorithm_ = algorithm;
      workspace_bytes_ = bytes;
      if (workspace_bytes() <= kLargeWorkspaceBytes) return;
    }
    if (!has_any)
      throw Failure(Failure::Kind::kFault,
                    "cuDNN has no deterministic algorithm for a convolution");
  }

  const Cudnn& api_ = Cudnn::Get();
  Handle handle_;
  Element element_;
  bool is_input_gradient_;
  const Cudnn::Direction& calls_;
  Owned<Cudnn> input_{api_.destroy_tensor};
  Owned<Cudnn> output_{api_.destroy_tensor};
  Owned<Cudnn> filter_{api_.destroy_filter};
  Owned<Cudnn> convolution_{api_.destroy_convolution};
  std::array<Handle, 3> tensors_ = {};  // In the order in which `calls_` take them.
  int algorithm_ = 0;
  size_t workspace_bytes_ = 0;
};

}  // namespace

Dnn::Dnn(Handle stream) {
  Cudnn::Get().create(&handle_);
  Cudnn::Get().set_stream(handle_, stream);
}

std::unique_ptr<LibraryCall> Dnn::Plan(const Convolution& convolution, bool allows_tf32) const {
  return std::make_unique<ConvolutionPlan>(handle_, convolution, allows_tf32);
}

}  // namespace sluice::cuda

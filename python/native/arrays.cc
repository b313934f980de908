#include "python/native/arrays.h"

#include <nanobind/ndarray.h>

#include <map>

#include "api/interop/gpu_waits.h"
#include "api/interop/strided_memory.h"
#include "python/native/gil.h"
#include "python/native/module.h"

namespace sluice::python {
namespace {

using Code = nb::dlpack::dtype_code;
using ForeignArray = nb::ndarray<nb::ro>;

struct DeviceArray {
  Tensor tensor;
};

nb::object Helper(const char* name) { return nb::module_::import_("sluice._arrays").attr(name); }

// What DLPack and NumPy call the kind of a type's elements.
std::pair<Code, const char*> KindOf(DType dtype) {
  if (dtype == kBool) return {Code::Bool, "bool"};
  if (IsSignedInteger(dtype)) return {Code::Int, "int"};
  if (IsUnsignedInteger(dtype)) return {Code::UInt, "uint"};
  if (FactsOf(dtype).kind == 'c') return {Code::Complex, "complex"};
  return {dtype == kBF16 ? Code::Bfloat : Code::Float, "float"};
}

nb::dlpack::dtype ToDlpack(DType dtype) {
  return {static_cast<uint8_t>(KindOf(dtype).first), static_cast<uint8_t>(8 * SizeOf(dtype)), 1};
}

std::optional<DType> FromDlpack(nb::dlpack::dtype given) {
  return FindDType([&](DType dtype) { return ToDlpack(dtype) == given; });
}

bool IsDenseAndAligned(const ForeignArray& array) {
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0; stride *= array.shape_ptr()[axis]) {
    if (array.shape(axis) != 1 && array.stride(axis) != stride) return false;
  }
  return reinterpret_cast<uintptr_t>(array.data()) % array.itemsize() == 0;
}

// NumPy copies it, as unsigned integers, so that it need not know the type.
ForeignArray DenseCopy(const ForeignArray& array) {
  const std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const nb::dlpack::dtype bits = {static_cast<uint8_t>(Code::UInt), array.dtype().bits, 1};
  nb::ndarray<nb::numpy, nb::ro> view(array.data(), shape.size(), shape.data(), {},
                                      array.stride_ptr(), bits);
  return nb::cast<ForeignArray>(CallPython(view.cast(nb::rv_policy::reference).attr("copy"), "C"));
}

Tensor Over(ForeignArray array, const Session* session, const Origin& origin) {
  const std::optional<DType> dtype = FromDlpack(array.dtype());
  if (!dtype) origin.Raise(PyExc_TypeError, "has an element type that Sluice lacks");
  Dims dims(array.shape_ptr(), array.shape_ptr() + array.ndim());
  if (ElementCount(dims) == 0) return Tensor::Uninitialized(*dtype, std::move(dims));
  if (array.data_handle() == nullptr) origin.Raise(PyExc_ValueError, "has a null pointer");

  const int device = array.device_type();
  const bool is_on_gpu = device == nb::device::cuda::value;
  if (!is_on_gpu && device != nb::device::cpu::value && device != nb::device::cuda_host::value)
    origin.Raise(PyExc_ValueError, "is neither in the host's memory nor in a CUDA device's");
  if (is_on_gpu && session == nullptr)
    origin.Raise(PyExc_ValueError, "is on a GPU; copy it to the host first");
  if (!IsDenseAndAligned(array)) {
    if (is_on_gpu) origin.Raise(PyExc_ValueError, "is on a GPU and is strided; make it contiguous");
    array = DenseCopy(array);
  }
  const auto owner = std::make_shared<ForeignArray>(std::move(array));
  std::shared_ptr<std::byte> memory(owner,
                                    static_cast<std::byte*>(const_cast<void*>(owner->data())));
  if (!is_on_gpu) return Tensor::Lent(Tensor::Over(std::move(memory), *dtype, std::move(dims)));

  const GilRelease released;
  Tensor borrowed = Require(session->Borrow(memory, *dtype, std::move(dims)));
  // The producer has made that stream wait for its own work.
  interop::AwaitDefaultStream(owner->device_id());
  return Tensor::Lent(std::move(borrowed));
}

Tensor StringsFrom(const nb::tuple& shape_and_elements) {
  std::vector<std::string> elements;
  for (const nb::handle element : shape_and_elements[1]) {
    const auto bytes = nb::cast<nb::bytes>(element);
    elements.emplace_back(bytes.c_str(), bytes.size());
  }
  return Tensor::Strings(nb::cast<Dims>(shape_and_elements[0]), std::move(elements));
}

nb::object ToArrayOfStrings(const Tensor& tensor) {
  nb::list elements;
  for (const std::string& text : tensor.strings())
    elements.append(nb::bytes(text.data(), text.size()));
  return CallPython(Helper("array_of_strings"), elements, ToTuple(tensor.dims()));
}

// The growing tensors that NumPy has views of, by address. The GIL guards them.
auto& GrowingTensors() {
  static auto* const tensors = new std::multimap<const void*, Tensor>;
  return *tensors;
}

// It is read-only, as the longer and shorter ones share its memory.
nb::object ViewOfGrowing(Tensor tensor, const interop::StridedMemory& memory) {
  using Entry = std::multimap<const void*, Tensor>::iterator;
  const std::vector<size_t> shape(tensor.dims().begin(), tensor.dims().end());
  const nb::dlpack::dtype dtype = ToDlpack(tensor.dtype());
  const nb::capsule owner(
      new Entry(GrowingTensors().emplace(memory.address, std::move(tensor))),
      [](void* entry) noexcept {
        GrowingTensors().erase(*std::unique_ptr<Entry>(static_cast<Entry*>(entry)));
      });
  return nb::ndarray<nb::numpy, nb::ro>(memory.address, shape.size(), shape.data(), owner,
                                        memory.strides.data(), dtype)
      .cast();
}

std::optional<Tensor> GrowingTensorBehind(const ForeignArray& array) {
  for (auto [each, end] = GrowingTensors().equal_range(array.data()); each != end; ++each) {
    const Tensor& tensor = each->second;
    const Dims strides = interop::StridedMemoryOf(tensor).value().strides;
    bool is_same = ToDlpack(tensor.dtype()) == array.dtype() &&
                   std::ranges::equal(tensor.dims(), std::span(array.shape_ptr(), array.ndim()));
    for (size_t axis = 0; is_same && axis < array.ndim(); ++axis)
      is_same = array.shape(axis) == 1 || array.stride(axis) == strides[axis];
    if (is_same) return tensor;
  }
  return std::nullopt;
}

Tensor Import(nb::handle object, DType wanted, const Session* session, const Origin& origin) {
  // Never released, as Python may be gone when the process ends.
  static const nb::handle numpy_array =
      nb::object(nb::module_::import_("numpy").attr("ndarray")).release();
  ForeignArray array;
  if (object.type().is(numpy_array) && nb::try_cast(object, array, /*convert=*/false)) {
    std::optional<Tensor> growing = GrowingTensorBehind(array);
    return growing ? *std::move(growing) : Over(std::move(array), session, origin);
  }
  if (const DeviceArray* own = InstanceOf<DeviceArray>(object)) return own->tensor;

  const nb::object plain =
      CallPython(Helper("to_importable"), object, NumpyName(wanted), ToStr(origin.Describe()));
  if (nb::isinstance<nb::tuple>(plain)) return StringsFrom(nb::borrow<nb::tuple>(plain));
  if (!nb::try_cast(plain, array, /*convert=*/false))
    origin.Raise(PyExc_TypeError,
                 "has an element type or a DLPack capsule that Sluice cannot read");
  return Over(std::move(array), session, origin);
}

template <typename Framework>
nb::object Export(const void* data, const Tensor& tensor, nb::handle owner, int device,
                  int number) {
  std::array<size_t, kMaxRank> shape;
  std::ranges::copy(tensor.dims(), shape.begin());
  return nb::ndarray<Framework>(const_cast<void*>(data), tensor.rank(), shape.data(), owner,
                                nullptr, ToDlpack(tensor.dtype()), device, number)
      .cast();
}

nb::object ToNumpy(Tensor tensor) {
  if (tensor.dtype() == kString) return ToArrayOfStrings(tensor);
  if (tensor.dtype() == kBF16) tensor = tensor.Cast(kF32);
  // The array is writable, so this copies memory that a constant or another result shares.
  const void* data = tensor.mutable_bytes().data();
  const auto* kept = new Tensor(std::move(tensor));
  const nb::capsule owner(kept, [](void* each) noexcept { delete static_cast<Tensor*>(each); });
  nb::object array = Export<nb::numpy>(data, *kept, owner, nb::device::cpu::value, 0);
  // These arrive as `longlong`, whose elements NumPy does not count as instances of `int64`.
  if (kept->dtype() == kI64 || kept->dtype() == kU64)
    return array.attr("view")(kept->dtype() == kI64 ? "l" : "L");
  return array;
}

// The run that wrote the tensor has ended, so the consumer's stream has nothing to wait for. The
// consumer may let go while its kernels still read, so the memory is reused only after those.
nb::object ToDlpackExporter(const DeviceArray& array) {
  const nb::capsule owner(new Tensor(array.tensor), [](void* kept) noexcept {
    const std::unique_ptr<Tensor> tensor(static_cast<Tensor*>(kept));
    interop::AwaitAllStreams(tensor->device_memory()->gpu());
  });
  const DeviceMemory& memory = *array.tensor.device_memory();
  return Export<nb::array_api>(memory.address(), array.tensor, owner, nb::device::cuda::value,
                               memory.gpu());
}

}  // namespace

Tensor Lend(nb::handle object, DType wanted, const Session* session, const Origin& origin) try {
  Tensor tensor = Import(object, wanted, session, origin);
  // A bf16 result reaches NumPy as f32, and has to be able to come back.
  if (wanted == kBF16 && tensor.dtype() == kF32 && tensor.device_memory() == nullptr)
    return tensor.Cast(kBF16);
  return tensor;
} catch (const Error& error) {
  Diagnostic diagnostic = error.diagnostics().front();
  diagnostic.message = origin.Describe() + " cannot be used: " + diagnostic.message;
  throw Error(diagnostic);
}

nb::object ToArray(Tensor tensor) {
  if (const auto memory = interop::StridedMemoryOf(tensor); memory && tensor.dtype() != kBF16)
    return ViewOfGrowing(std::move(tensor), *memory);
  if (tensor.device_memory() == nullptr) return ToNumpy(std::move(tensor));
  return nb::cast(DeviceArray{std::move(tensor)});
}

std::string NumpyName(DType dtype) {
  if (dtype == DType::kUnknown) return "";
  if (dtype == kString) return "object";
  if (dtype == kBool) return "bool";
  if (dtype == kBF16) return "float32";
  return absl::StrCat(KindOf(dtype).second, 8 * SizeOf(dtype));
}

IntTuple ToTuple(const Dims& numbers) { return IntTuple(nb::tuple(nb::cast(numbers))); }

void BindDeviceArray(nb::module_& module) {
  using Self = const DeviceArray&;
  nb::class_<DeviceArray>(module, "DeviceArray",
                          "A tensor in a GPU's memory. Feed it, or export it by DLPack.")
      .def_prop_ro("dtype", [](Self self) { return self.tensor.dtype(); })
      .def_prop_ro("shape", [](Self self) { return ToTuple(self.tensor.dims()); })
      .def_prop_ro("gpu", [](Self self) { return self.tensor.device_memory()->gpu(); })
      .def(
          "numpy", [](Self self) { return ToNumpy(self.tensor); },
          nb::sig("def numpy(self) -> sluice.typing.Array"), "A copy in the host's memory.")
      .def(
          "__array__",
          [](Self self, const nb::args&, const nb::kwargs&) { return ToNumpy(self.tensor); },
          nb::sig("def __array__(self, *args: object, **kwargs: object) -> sluice.typing.Array"))
      .def(
          "__dlpack__",
          [](Self self, const nb::kwargs& options) -> nb::object {
            return ToDlpackExporter(self).attr("__dlpack__")(**options);
          },
          nb::sig("def __dlpack__(self, **options: object) -> typing.Any"))
      .def("__dlpack_device__",
           [](Self self) {
             return ToTuple({nb::device::cuda::value, self.tensor.device_memory()->gpu()});
           })
      .def("__repr__", [](Self self) {
        return ToStr(absl::StrFormat("<DeviceArray %s on GPU %d>", ToString(self.tensor.type()),
                                     self.tensor.device_memory()->gpu()));
      });
}

}  // namespace sluice::python

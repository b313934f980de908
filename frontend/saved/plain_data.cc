#include "frontend/saved/plain_data.h"

#include <algorithm>

#include "core/limits.h"

namespace sluice::saved {
namespace {

// A smaller tensor is not worth a block, with its padding and its checksum.
constexpr size_t kMinBlockBytes = 256;

struct AttributeEncoder {
  schema::Attribute& saved;
  ContainerWriter& file;

  void operator()(bool value) const { saved.set_truth(value); }
  void operator()(int64_t value) const { saved.set_integer(value); }
  void operator()(double value) const { saved.set_real(value); }
  void operator()(const std::string& value) const { saved.set_text(value); }
  void operator()(DType value) const { saved.set_dtype(ToString(value)); }
  void operator()(const Dims& items) const { Fill(*saved.mutable_integers(), items); }
  void operator()(const std::vector<double>& items) const { Fill(*saved.mutable_reals(), items); }
  void operator()(const std::vector<std::string>& items) const {
    Fill(*saved.mutable_texts(), items);
  }
  void operator()(const symbolic::Sizes& items) const { (*this)(Dims(items.begin(), items.end())); }
  void operator()(const Shape& value) const { Encode({.shape = value}, *saved.mutable_shape()); }
  void operator()(const Tensor& value) const {
    schema::Tensor& tensor = *saved.mutable_tensor();
    tensor.set_dtype(ToString(value.dtype()));
    tensor.mutable_sizes()->Add(value.dims().begin(), value.dims().end());
    if (value.dtype() == kString) return Fill(*tensor.mutable_strings(), value.strings());
    if (value.bytes().size() >= kMinBlockBytes) return tensor.set_block(file.AddBlock(value));
    tensor.mutable_content()->assign(reinterpret_cast<const char*>(value.bytes().data()),
                                     value.bytes().size());
  }

  static void Fill(auto& list, const auto& items) {
    list.mutable_items()->Add(items.begin(), items.end());
  }
};

DType DecodeDType(const std::string& name, const ContainerReader& file) {
  const std::optional<DType> dtype = DTypeNamed(name);
  file.Require(dtype.has_value(), "it has the unknown element type `" + name + "`");
  return dtype.value_or(DType::kUnknown);
}

Shape DecodeShape(const schema::Type& type, const ContainerReader& file) {
  if (!type.has_shape()) return Shape::UnknownRank();
  const schema::Shape& shape = type.shape();
  file.Require(shape.names().empty() || shape.names_size() == shape.sizes_size(),
               "a shape has the wrong number of names");
  std::vector<Dim> dims;
  for (int axis = 0; axis < shape.sizes_size(); ++axis) {
    const bool is_named = !shape.names().empty() && !shape.names(axis).empty();
    dims.push_back(is_named ? Dim(shape.names(axis)) : Dim(shape.sizes(axis)));
  }
  return dims;
}

auto ItemsOf(const auto& list) { return std::vector(list.items().begin(), list.items().end()); }

Tensor DecodeTensor(const schema::Tensor& saved, const ContainerReader& file) {
  const DType dtype = DecodeDType(saved.dtype(), file);
  const Dims dims(saved.sizes().begin(), saved.sizes().end());
  if (dtype == kString) {
    file.Require(saved.strings().items_size() == ElementCount(dims),
                 "a tensor's strings do not fit its shape");
    return Tensor::Strings(dims, ItemsOf(saved.strings()));
  }
  Tensor tensor;
  if (saved.has_block()) {
    tensor = file.BlockAs(saved.block(), dtype, dims);
  } else {
    file.Require(saved.content().size() == StoredBytes(dtype, dims),
                 "a tensor's elements do not fit its shape");
    tensor = Tensor::Uninitialized(dtype, dims);
    std::ranges::copy(std::as_bytes(std::span(saved.content())), tensor.mutable_bytes().begin());
  }
  const auto is_truth = [](std::byte byte) { return byte <= std::byte{1}; };
  file.Require(dtype != kBool || std::ranges::all_of(tensor.bytes(), is_truth),
               "a bool is neither true nor false");
  return tensor;
}

}  // namespace

void Encode(const TensorType& type, schema::Type& saved) {
  saved.set_dtype(ToString(type.dtype));
  if (!type.shape.has_rank()) return;
  schema::Shape& shape = *saved.mutable_shape();
  const bool has_names =
      std::ranges::any_of(type.shape.dims(), [](const Dim& dim) { return !dim.name().empty(); });
  for (const Dim& dim : type.shape.dims()) {
    shape.add_sizes(dim.size());
    if (has_names) shape.add_names(dim.name());
  }
}

void Encode(const Attributes::Entry& attribute, schema::Attribute& saved, ContainerWriter& file) {
  saved.set_name(attribute.name);
  std::visit(AttributeEncoder{saved, file}, attribute.value);
}

void Encode(const DefinitionSite::Text& site, schema::Site& saved) {
  for (const SourceFrame& frame : site.frames) {
    schema::Site::Frame& added = *saved.add_frames();
    added.set_function(frame.function);
    added.set_file(frame.file);
    added.set_line(frame.line);
    added.set_column(frame.column);
  }
  saved.set_excerpt(site.excerpt);
}

TensorType Decode(const schema::Type& saved, const ContainerReader& file) {
  return {DecodeDType(saved.dtype(), file), DecodeShape(saved, file)};
}

Attribute Decode(const schema::Attribute& saved, const ContainerReader& file) {
  switch (saved.value_case()) {
    case schema::Attribute::kTruth:
      return saved.truth();
    case schema::Attribute::kInteger:
      return saved.integer();
    case schema::Attribute::kReal:
      return saved.real();
    case schema::Attribute::kText:
      return saved.text();
    case schema::Attribute::kDtype:
      return DecodeDType(saved.dtype(), file);
    case schema::Attribute::kIntegers:
      return ItemsOf(saved.integers());
    case schema::Attribute::kReals:
      return ItemsOf(saved.reals());
    case schema::Attribute::kTexts:
      return ItemsOf(saved.texts());
    case schema::Attribute::kShape:
      return DecodeShape(saved.shape(), file);
    case schema::Attribute::kTensor:
      return DecodeTensor(saved.tensor(), file);
    case schema::Attribute::VALUE_NOT_SET:
      break;
  }
  file.Require(false, "the attribute `" + saved.name() + "` has no value");
  return {};
}

DefinitionSite Decode(const schema::Site& saved) {
  std::vector<SourceFrame> frames;
  for (const schema::Site::Frame& frame : saved.frames())
    frames.push_back({frame.function(), frame.file(), frame.line(), frame.column()});
  return DefinitionSite::Recorded(std::move(frames), saved.excerpt());
}

}  // namespace sluice::saved

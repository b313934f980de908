#include "importers/tensorflow/node_def.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/io/wire_format.h"
#include "core/limits.h"
#include "frontend/common_attributes.h"
#include "importers/raw_tensor.h"
#include "ops/strings/host_op.h"

namespace sluice::tensorflow {
namespace {

constexpr int kReferenceOffset = schema::DT_FLOAT_REF - schema::DT_FLOAT;
// A larger tensor that repeats its last element is not written out, as a file of a few bytes could
// then ask for any amount of memory.
constexpr int64_t kMaxFilledElements = 256;

DType ToDType(int code) {
  static const auto* const dtypes = new std::map<int, DType>{{schema::DT_BOOL, kBool},
                                                             {schema::DT_INT8, kI8},
                                                             {schema::DT_INT16, kI16},
                                                             {schema::DT_INT32, kI32},
                                                             {schema::DT_INT64, kI64},
                                                             {schema::DT_UINT8, kU8},
                                                             {schema::DT_UINT16, kU16},
                                                             {schema::DT_UINT32, kU32},
                                                             {schema::DT_UINT64, kU64},
                                                             {schema::DT_HALF, kF16},
                                                             {schema::DT_BFLOAT16, kBF16},
                                                             {schema::DT_FLOAT, kF32},
                                                             {schema::DT_DOUBLE, kF64},
                                                             {schema::DT_COMPLEX64, kC64},
                                                             {schema::DT_STRING, kString},
                                                             // Their range is in other tensors.
                                                             {schema::DT_QINT8, kI8},
                                                             {schema::DT_QUINT8, kU8},
                                                             {schema::DT_QINT16, kI16},
                                                             {schema::DT_QUINT16, kU16},
                                                             {schema::DT_QINT32, kI32}};
  const auto entry = dtypes->find(code);
  return entry != dtypes->end() ? entry->second : DType::kUnknown;
}

}  // namespace

ElementType ReadType(int code) {
  if (code > kReferenceOffset && schema::DataType_IsValid(code)) code -= kReferenceOffset;
  if (!schema::DataType_IsValid(code)) return {.name = absl::StrCat("type ", code)};
  return {ToDType(code), absl::AsciiStrToLower(schema::DataType_Name(code).substr(strlen("DT_")))};
}

Shape ReadShape(const schema::TensorShape& shape) {
  if (shape.unknown_rank()) return Shape::UnknownRank();
  Dims sizes;
  for (const auto& dim : shape.dim()) sizes.push_back(dim.size());
  Dims least = sizes;
  std::ranges::replace(least, -1, 1);
  ElementCount(least);
  return sizes;
}

Tensor UnpackStrings(const Dims& sizes, std::string_view bytes, size_t gap) {
  WireReader reader(bytes);
  std::vector<uint64_t> lengths;
  while (std::ssize(lengths) < ElementCount(sizes) && reader.state() == WireReader::State::kSound)
    lengths.push_back(reader.ReadVarint());
  reader.Take(gap);
  StringBytes(lengths.size(), bytes.size());
  std::vector<std::string> strings;
  for (const uint64_t length : lengths) strings.emplace_back(reader.Take(length));
  if (reader.state() != WireReader::State::kSound || !reader.at_end())
    Fail("invalid-file", "%s do not make strings of shape %s", CountOf(std::ssize(bytes), "byte"),
         ToString(sizes));
  return Tensor::Strings(sizes, std::move(strings));
}

namespace {

// A vector of all `total` elements, or of as many as come before the repetition. The last element
// of a list repeats, and an empty list is all zeros.
Tensor ListedElements(const schema::TensorValue& value, DType dtype, int64_t total) {
  const auto read = [&]<typename Stored>(Stored, const auto& list) {
    const int64_t count =
        total <= kMaxFilledElements ? total : std::clamp<int64_t>(list.size(), 1, total);
    Tensor tensor = Tensor::Uninitialized(dtype, {count});
    std::byte* target = tensor.mutable_bytes().data();
    for (int i = 0; i < count; ++i, target += sizeof(Stored)) {
      const Stored element = list.empty()
                                 ? Stored{}
                                 : static_cast<Stored>(list[std::min<int64_t>(i, list.size() - 1)]);
      std::memcpy(target, &element, sizeof(Stored));
    }
    return tensor;
  };
  switch (dtype) {
    case kBool:
      return read(bool{}, value.bool_val());
    case kI8:
    case kU8:
      return read(uint8_t{}, value.int_val());
    case kI16:
    case kU16:
      return read(uint16_t{}, value.int_val());
    case kU32:
      return read(uint32_t{}, value.uint32_val());
    case kI64:
      return read(int64_t{}, value.int64_val());
    case kU64:
      return read(uint64_t{}, value.uint64_val());
    case kF16:
    case kBF16:
      return read(uint16_t{}, value.half_val());
    case kF32:
      return read(float{}, value.float_val());
    case kF64:
      return read(double{}, value.double_val());
    case kC64: {
      std::vector<std::complex<float>> numbers;
      for (int i = 0; i + 1 < value.scomplex_val_size(); i += 2)
        numbers.emplace_back(value.scomplex_val(i), value.scomplex_val(i + 1));
      return read(std::complex<float>{}, numbers);
    }
    case kString: {
      std::vector<std::string> strings(value.string_val().begin(), value.string_val().end());
      const int64_t count = std::min(std::max<int64_t>(std::ssize(strings), 1), total);
      strings.resize(count);
      return Tensor::Strings({count}, std::move(strings));
    }
    default:
      return read(int32_t{}, value.int_val());
  }
}

void ReadTensor(const std::string& name, const schema::TensorValue& value, std::string_view content,
                NodeRecord& record) {
  const ElementType type = ReadType(value.dtype());
  if (record.op == "Const") record.types.try_emplace("dtype", 1, type);
  if (type.dtype == DType::kUnknown) return;
  const Dims sizes = ReadShape(value.tensor_shape()).sizes();
  type.dtype == kString ? StringBytes(ElementCount(sizes), 0) : StoredBytes(type.dtype, sizes);
  if (!content.empty()) {
    record.attributes.Set(name, type.dtype == kString ? UnpackStrings(sizes, content, 0)
                                                      : FromBytes(type.dtype, sizes, content));
    return;
  }
  const Tensor listed = ListedElements(value, type.dtype, ElementCount(sizes));
  const bool is_whole = listed.size() == ElementCount(sizes);
  record.attributes.Set(name, is_whole ? listed.Reshaped(sizes) : listed);
  if (!is_whole) record.attributes.Set(name + ".sizes", sizes);
}

void ReadList(const std::string& name, const schema::AttrValue::List& list, NodeRecord& record) {
  if (!list.s().empty()) {
    record.attributes.Set(name, std::vector<std::string>(list.s().begin(), list.s().end()));
  } else if (!list.f().empty()) {
    record.attributes.Set(name, std::vector<double>(list.f().begin(), list.f().end()));
  } else if (!list.type().empty()) {
    std::vector<ElementType> types;
    for (const int code : list.type()) types.push_back(ReadType(code));
    record.types[name] = std::move(types);
  } else if (!list.func().empty()) {
    std::vector<std::string> names;
    for (const auto& function : list.func()) names.push_back(function.name());
    record.attributes.Set(name, std::move(names));
  } else if (!list.shape().empty()) {
    for (int i = 0; i < list.shape_size(); ++i)
      record.attributes.Set(absl::StrCat(name, ".", i), ReadShape(list.shape(i)));
  } else {
    record.attributes.Set(name, Dims(list.i().begin(), list.i().end()));
  }
}

void ReadAttribute(const std::string& name, const schema::AttrValue& value,
                   std::string_view content, NodeRecord& record) {
  switch (value.value_case()) {
    case schema::AttrValue::kList:
      return ReadList(name, value.list(), record);
    case schema::AttrValue::kS:
      return record.attributes.Set(name, value.s());
    case schema::AttrValue::kI:
      return record.attributes.Set(name, value.i());
    case schema::AttrValue::kF:
      return record.attributes.Set(name, double{value.f()});
    case schema::AttrValue::kB:
      return record.attributes.Set(name, value.b());
    case schema::AttrValue::kType:
      record.types[name] = {ReadType(value.type())};
      return;
    case schema::AttrValue::kShape:
      return record.attributes.Set(name, ReadShape(value.shape()));
    case schema::AttrValue::kTensor:
      return ReadTensor(name, value.tensor(), content, record);
    case schema::AttrValue::kFunc:
      return record.attributes.Set(name, value.func().name());
    case schema::AttrValue::kPlaceholder:
      record.defect = {.code = "unsupported-attribute",
                       .message = "the attribute `" + name + "` is left to the function's caller"};
      return;
    case schema::AttrValue::VALUE_NOT_SET:
      return;
  }
}

void NoteFixedAxes(const schema::AttrValue::List& shapes, NodeRecord& record) {
  Dims masks;
  for (const schema::TensorShape& shape : shapes.shape()) {
    int64_t& mask = masks.emplace_back();
    for (int axis = 0; axis < std::min(shape.dim_size(), kMaxRank); ++axis)
      mask += shape.dim(axis).size() >= 0 ? int64_t{1} << axis : 0;
  }
  if (record.op != "Const" && std::ranges::count(masks, 0) < std::ssize(masks))
    record.attributes.Set(kFixedAxesAttr, masks);
}

// A name with an underscore first is a hint for TensorFlow's own runtime. The others here belong to
// no op of TensorFlow's, and would pass for marks that Sluice puts on nodes.
bool IsIgnored(std::string_view attribute) {
  constexpr auto kMarks = std::to_array<std::string_view>(
      {"accumulates", "added_by", "chained", "declared_shape", "holds_variants", "keeps_scalars",
       "op", "overwrites", "reference", "tests"});
  return attribute.starts_with('_') || attribute.find('.') != std::string_view::npos ||
         std::ranges::count(kMarks, attribute) > 0;
}

}  // namespace

NodeRecord ReadNodeDef(const schema::NodeDef& node, std::span<const std::string_view> contents) {
  NodeRecord record = {
      .name = node.name(), .op = node.op(), .inputs = {node.input().begin(), node.input().end()}};
  for (int i = 0; i < node.attr_size(); ++i) {
    const schema::NodeDef::Entry& entry = node.attr(i);
    if (entry.key() == "_output_shapes") {
      record.annotated_outputs = entry.value().list().shape_size();
      NoteFixedAxes(entry.value().list(), record);
    }
    if (IsIgnored(entry.key())) continue;
    try {
      ReadAttribute(entry.key(), entry.value(),
                    contents.empty() ? entry.value().tensor().tensor_content() : contents[i],
                    record);
    } catch (const Error& error) {
      record.defect = {
          .code = "invalid-node",
          .message = absl::StrCat("the attribute `", entry.key(), "` is damaged: ", error.what())};
      if (error.diagnostics()[0].code == "limit-exceeded") record.defect = error.diagnostics()[0];
    }
  }
  return record;
}

}  // namespace sluice::tensorflow

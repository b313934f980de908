#include "importers/onnx/model_proto.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/io/wire_format.h"
#include "importers/common/protobuf_parsing.h"
#include "importers/onnx/narrow_types.h"
#include "importers/onnx/node_order.h"
#include "importers/onnx/ops/element_types.h"
#include "importers/onnx/tensor_proto.h"

namespace sluice::onnx {
namespace {

using schema::AttributeProto;

constexpr const char* kStoppedEarly = "a download or a copy may have stopped early";

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

std::string Domain(const std::string& name) { return name == "ai.onnx" ? "" : name; }

Opsets ReadOpsets(const Repeated<schema::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const auto& import : imports) opsets[Domain(import.domain())] = import.version();
  return opsets;
}

Dim ReadDim(const schema::TensorShapeProto::Dimension& dim) {
  if (dim.has_dim_value()) return std::max<int64_t>(dim.dim_value(), -1);
  // Exporters write "?", "-1" or "None" for sizes that need not agree with each other.
  const std::string& name = dim.dim_param();
  return name != "None" && std::ranges::any_of(name, absl::ascii_isalpha) ? Dim(name) : Dim();
}

TensorType ReadType(const schema::TypeProto& type) {
  const auto refuse = [](const char* kind) {
    Fail("unsupported-dtype", "an ONNX %s cannot be fed", kind);
  };
  if (type.has_sequence_type()) refuse("sequence");
  if (type.has_map_type() || type.has_optional_type()) refuse("value of nested containers");
  if (type.has_sparse_tensor_type()) refuse("sparse tensor");
  const DType dtype = ElementType(type.tensor_type().elem_type());
  if (!type.tensor_type().has_shape()) return {dtype};
  std::vector<Dim> dims;
  for (const auto& dim : type.tensor_type().shape().dim()) dims.push_back(ReadDim(dim));
  ElementCount(Shape(dims).SizesOr(1));
  return {dtype, dims};
}

ValueRecord ReadValue(const schema::ValueInfoProto& proto) {
  try {
    const schema::TypeProto& type = proto.type();
    if (type.has_map_type()) {
      return {.name = proto.name(),
              .type = {ReadType(type.map_type().value_type()).dtype},
              .key_type = ElementType(type.map_type().key_type())};
    }
    if (!type.has_optional_type()) return {proto.name(), ReadType(type)};
    return {.name = proto.name(),
            .type = ReadType(type.optional_type().elem_type()),
            .is_optional = true};
  } catch (const Error& error) {
    return {.name = proto.name(), .defect = error.diagnostics().front()};
  }
}

// The element type of a tensor, or of the tensors in a sequence or an optional value.
int64_t InnermostType(const schema::TypeProto& type) {
  if (type.has_sequence_type()) return InnermostType(type.sequence_type().elem_type());
  if (type.has_optional_type()) return InnermostType(type.optional_type().elem_type());
  return type.tensor_type().elem_type();
}

// The earliest files do not say.
AttributeProto::AttributeType TypeOf(const AttributeProto& proto) {
  if (proto.type() != AttributeProto::UNDEFINED) return proto.type();
  if (proto.has_f()) return AttributeProto::FLOAT;
  if (proto.has_i()) return AttributeProto::INT;
  if (proto.has_s()) return AttributeProto::STRING;
  if (proto.has_t()) return AttributeProto::TENSOR;
  if (proto.has_g()) return AttributeProto::GRAPH;
  if (!proto.floats().empty()) return AttributeProto::FLOATS;
  return proto.strings().empty() ? AttributeProto::INTS : AttributeProto::STRINGS;
}

class ModelReader {
 public:
  explicit ModelReader(const std::filesystem::path& path) : file_(path), external_(path) {}

  ModelRecord Read(schema::ModelProto& proto) {
    if (!proto.has_graph() || (proto.opset_import().empty() && proto.ir_version() >= 3)) {
      throw Error(
          Diagnostic{.code = "invalid-file",
                     .message = absl::StrFormat("`%s` is not a whole ONNX model: it has no %s",
                                                file_, proto.has_graph() ? "opset" : "graph"),
                     .help = kStoppedEarly});
    }
    ModelRecord model = {file_, ReadGraph(*proto.mutable_graph()),
                         ReadOpsets(proto.opset_import())};
    if (model.opsets.empty()) model.opsets[""] = 1;
    for (schema::FunctionProto& function : *proto.mutable_functions()) {
      FunctionRecord record = ReadFunction(function);
      record.opsets.insert(model.opsets.begin(), model.opsets.end());
      model.functions[{Domain(function.domain()), function.name(), function.overload()}] =
          std::move(record);
    }
    return model;
  }

 private:
  // A tensor of a type that Sluice lacks is a defect; any other trouble fails the whole file.
  template <typename Proto>
  InitializerRecord ReadNamedTensor(const std::string& name, const Proto& proto,
                                    Tensor (*read)(const Proto&, ExternalData&) = ReadTensor) {
    try {
      return {name, read(proto, external_)};
    } catch (const Error& error) {
      Diagnostic problem = error.diagnostics().front();
      if (problem.code == "unsupported-dtype") return {.name = name, .defect = problem};
      if (problem.code == "invalid-shape") problem.code = "invalid-file";
      problem.message =
          absl::StrFormat("cannot read the tensor `%s` of `%s`: %s", name, file_, problem.message);
      throw Error(problem);
    }
  }

  void ReadAttribute(AttributeProto& proto, NodeRecord& node) {
    const auto set = [&](Attribute value) { node.attributes.Set(proto.name(), std::move(value)); };
    const auto set_tensor = [&](const auto& tensor) {
      InitializerRecord read = ReadNamedTensor(node.outputs.empty() ? "" : node.outputs[0], tensor);
      if (read.defect) node.defect = read.defect;
      set(read.tensor);
    };
    switch (TypeOf(proto)) {
      case AttributeProto::FLOAT:
        return set(double{proto.f()});
      case AttributeProto::INT:
        return set(proto.i());
      case AttributeProto::STRING:
        return set(proto.s());
      case AttributeProto::FLOATS:
        return set(std::vector<double>(proto.floats().begin(), proto.floats().end()));
      case AttributeProto::INTS:
        return set(Dims(proto.ints().begin(), proto.ints().end()));
      case AttributeProto::STRINGS:
        return set(std::vector<std::string>(proto.strings().begin(), proto.strings().end()));
      case AttributeProto::TENSOR:
        return set_tensor(proto.t());
      case AttributeProto::SPARSE_TENSOR:
        return set_tensor(proto.sparse_tensor());
      case AttributeProto::TYPE_PROTO:
        return set(InnermostType(proto.tp()));
      case AttributeProto::GRAPH:
        node.graphs[proto.name()] = std::make_shared<GraphRecord>(ReadGraph(*proto.mutable_g()));
        return;
      default:
        node.defect = {
            .code = "unsupported-attribute",
            .message = absl::StrFormat("the attribute `%s` of `%s` is a %s, which is not supported",
                                       proto.name(), node.callee.name,
                                       AttributeProto::AttributeType_Name(TypeOf(proto)))};
    }
  }

  std::vector<NodeRecord> ReadNodes(Repeated<schema::NodeProto>& protos) {
    std::vector<NodeRecord> nodes;
    for (schema::NodeProto& proto : protos) {
      NodeRecord node = {.name = proto.name(),
                         .callee = {Domain(proto.domain()), proto.op_type(), proto.overload()},
                         .inputs = {proto.input().begin(), proto.input().end()},
                         .outputs = {proto.output().begin(), proto.output().end()}};
      for (AttributeProto& attribute : *proto.mutable_attribute()) {
        if (attribute.ref_attr_name().empty()) {
          ReadAttribute(attribute, node);
        } else {
          node.references[attribute.name()] = attribute.ref_attr_name();
        }
      }
      schema::NodeProto().Swap(&proto);
      nodes.push_back(std::move(node));
    }
    return InDependencyOrder(std::move(nodes));
  }

  // Each message is freed once it is read, so that only one tensor is ever held twice.
  GraphRecord ReadGraph(schema::GraphProto& proto) {
    GraphRecord graph = {.nodes = ReadNodes(*proto.mutable_node())};
    std::map<std::string, int64_t> narrow_types;
    for (schema::TensorProto& tensor : *proto.mutable_initializer()) {
      const bool is_narrow = NarrowBits(tensor.data_type()) > 0;
      if (is_narrow) narrow_types[tensor.name()] = tensor.data_type();
      graph.initializers.push_back(is_narrow
                                       ? ReadNamedTensor(tensor.name(), tensor, ReadNarrowWeight)
                                       : ReadNamedTensor(tensor.name(), tensor));
      schema::TensorProto().Swap(&tensor);
    }
    for (const schema::SparseTensorProto& tensor : proto.sparse_initializer()) {
      graph.initializers.push_back(ReadNamedTensor(tensor.values().name(), tensor));
    }
    for (const auto& input : proto.input()) graph.inputs.push_back(ReadValue(input));
    for (const auto& inner : proto.value_info()) {
      graph.declared_types[inner.name()] = ReadValue(inner).type;
    }
    for (const auto& output : proto.output()) {
      graph.outputs.push_back(output.name());
      graph.declared_types[output.name()] = ReadValue(output).type;
    }
    GuardNarrowWeights(graph, std::move(narrow_types));
    return graph;
  }

  FunctionRecord ReadFunction(schema::FunctionProto& proto) {
    NodeRecord header = {.callee = {.name = proto.name()}};
    for (AttributeProto& attribute : *proto.mutable_attribute_proto())
      ReadAttribute(attribute, header);
    GraphRecord body = {.nodes = ReadNodes(*proto.mutable_node()),
                        .outputs = {proto.output().begin(), proto.output().end()}};
    for (const std::string& input : proto.input()) body.inputs.push_back({input});
    return {std::move(body), std::move(header.attributes), ReadOpsets(proto.opset_import()),
            std::move(header.defect)};
  }

  std::string file_;
  ExternalData external_;
};

bool BreaksOff(std::string_view bytes) {
  WireReader reader(bytes);
  while (reader.Next()) {
  }
  return reader.state() == WireReader::State::kTruncated;
}

}  // namespace

ModelRecord ReadBinaryModel(std::string_view bytes, const std::filesystem::path& path) {
  schema::ModelProto proto;
  if (ParseBinary(bytes, path, proto)) return ModelReader(path).Read(proto);
  const bool breaks_off = BreaksOff(bytes);
  throw Error(Diagnostic{.code = "invalid-file",
                         .message = absl::StrFormat(
                             "`%s` is not a whole ONNX model: it %s", path.string(),
                             breaks_off ? "breaks off after " + CountOf(std::ssize(bytes), "byte")
                                        : "cannot be decoded"),
                         .help = breaks_off ? kStoppedEarly : ""});
}

ModelRecord ReadTextModel(std::string_view text, const std::filesystem::path& path) {
  schema::ModelProto proto;
  ParseText(text, path, "an ONNX model", proto);
  return ModelReader(path).Read(proto);
}

}  // namespace sluice::onnx

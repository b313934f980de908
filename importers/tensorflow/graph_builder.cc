#include "importers/tensorflow/graph_builder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "importers/tensorflow/likely_outputs.h"
#include "importers/tensorflow/links.h"
#include "importers/tensorflow/signature_binding.h"

namespace sluice::tensorflow {
namespace {

// Until after this version, a placeholder of unknown shape was written like a scalar one.
constexpr int kLastAmbiguousScalarVersion = 21;

// It stands in for every op that has no definition. The attribute `op` says for which.
const OpDef& kUnsupported = RegisterOp({
    .name = "tf.Unsupported",
    .expand = [](const Expansion& op) -> Values {
      Fail("internal", "the defect of a `%s` node went unreported", op.Get<std::string>("op"));
    },
});

Diagnostic UnsupportedOp(const std::string& op) {
  const bool is_variable = op == "Variable" || op == "VariableV2" || op == "VarHandleOp";
  return {.code = "unsupported-op",
          .message = absl::StrCat("the TensorFlow op `", op, "` is not supported"),
          .help = is_variable ? "freeze the graph, which turns its variables into constants"
                              : "feeding a node's outputs cuts it out of the run"};
}

// Most assertions report constant strings among their data. These become the attribute `message`,
// so that the lack of a string type does not stop the graph.
void FoldAssertionText(const GraphRecord& graph, NodeRecord& node, std::vector<Link>& inputs) {
  const auto declared = node.types.find("T");
  if (declared == node.types.end() || declared->second.size() + 1 != inputs.size()) return;
  std::vector<Link> kept_inputs = {inputs.front()};
  std::vector<ElementType> kept_types;
  std::string message;
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (const ElementType& type = declared->second[i - 1]; type.dtype != DType::kUnknown) {
      kept_inputs.push_back(inputs[i]);
      kept_types.push_back(type);
    } else if (inputs[i].node != Link::kBroken) {
      for (const auto& [name, value] : graph.nodes[inputs[i].node].attributes.entries()) {
        const auto* text = std::get_if<std::string>(&value);
        if (name == "value" && text != nullptr) absl::StrAppend(&message, " ", *text);
      }
    }
  }
  inputs = std::move(kept_inputs);
  declared->second = std::move(kept_types);
  node.attributes.Set("message", std::move(message));
}

class GraphBuilder {
 public:
  explicit GraphBuilder(GraphRecord record)
      : record_(std::move(record)),
        links_(LinkNodes(record_)),
        site_(DefinitionSite::Recorded({{.file = record_.file}})),
        uses_(record_.nodes.size()),
        nodes_(record_.nodes.size()) {}

  Graph Build() {
    const std::vector<int> outputs = LikelyOutputs(record_, links_);
    for (const int i : links_.order) {
      NodeRecord& node = record_.nodes[i];
      if (node.op == "Assert") FoldAssertionText(record_, node, links_.of_node[i].inputs);
      NoteUses(node, links_.of_node[i].inputs);
    }
    for (const int i : links_.order) nodes_[i] = &graph_.store().Insert(MakeNode(i));

    std::vector<Value> values;
    for (const int i : outputs) {
      for (int output = 0; output < std::ssize(nodes_[i]->types); ++output) {
        values.emplace_back(nodes_[i], output);
        if (record_.nodes[i].op.starts_with("FusedBatchNorm")) break;  // The rest is for training.
      }
    }
    graph_.set_outputs(std::move(values));
    return graph_;
  }

 private:
  // The users of a node that cannot run are all that tells how many outputs it has, and of what.
  void NoteUses(const NodeRecord& user, const std::vector<Link>& inputs) {
    std::vector<DType> declared;
    try {
      const TensorFlowOp* op = FindTensorFlowOp(user.op);
      if (op != nullptr) declared = DeclaredInputTypes(op->signature, user);
    } catch (const Error&) {
      declared.clear();  // Making the user's own node will meet the error again.
    }
    declared.resize(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].node == Link::kBroken) continue;
      DType& used_as = uses_[inputs[i].node][inputs[i].output];
      if (used_as == DType::kUnknown) used_as = declared[i];
    }
  }

  std::vector<TensorType> TypesFromUses(int position) const {
    std::vector<TensorType> types(
        std::clamp(record_.nodes[position].annotated_outputs, 1, kMaxOutputs));
    for (const auto& [output, dtype] : uses_[position]) {
      if (output >= std::ssize(types)) types.resize(output + 1);
      types[output].dtype = dtype;
    }
    return types;
  }

  Node MakeNode(int position) {
    NodeRecord& record = record_.nodes[position];
    Node node = {.op = &kUnsupported, .name = record.name, .site = site_};
    const std::vector<DType> input_types = Connect(links_.of_node[position], record, node);
    try {
      const TensorFlowOp* op = FindTensorFlowOp(record.op);
      if (op == nullptr) {
        record.attributes.Set("op", record.op);
        throw Error(UnsupportedOp(record.op));
      }
      node.op = op->definition;
      for (const DType dtype : BindTypes(op->signature, input_types, record)) {
        node.types.push_back({dtype});
      }
      if (record.op == "Const") DeclareConstant(record, node);
      if (record.op.starts_with("Placeholder")) DeclarePlaceholder(record, node);
    } catch (const Error& error) {
      if (!record.defect) record.defect = error.diagnostics().front();
      node.types = TypesFromUses(position);
    }
    if (record.defect) node.defect = std::make_shared<Diagnostic>(*std::move(record.defect));
    node.attributes = std::move(record.attributes);
    return node;
  }

  // Gives the type of each input in the file. One that is broken is left out of the node.
  std::vector<DType> Connect(const NodeLinks& links, NodeRecord& record, Node& node) const {
    std::vector<DType> dtypes;
    for (const Link& link : links.inputs) {
      dtypes.push_back(DType::kUnknown);
      if (link.node == Link::kBroken) continue;
      const Node& source = *nodes_[link.node];
      if (link.output < std::ssize(source.types)) {
        dtypes.back() = node.inputs.emplace_back(&source, link.output).dtype();
        continue;
      }
      record.defect = {.code = "dangling-input",
                       .message = absl::StrFormat(
                           "the input `%s:%d` is not in the graph: that node has %s", source.name,
                           link.output, CountOf(std::ssize(source.types), "output"))};
    }
    for (const Link& link : links.controls) {
      if (link.node != Link::kBroken) node.control_inputs.push_back(nodes_[link.node]);
    }
    return dtypes;
  }

  static void DeclareConstant(const NodeRecord& record, Node& node) {
    const auto& value = record.attributes.Get<Tensor>("value");
    if (node.types[0].dtype != value.dtype()) {
      Fail("type-mismatch", "a constant is declared as %s, but holds %s",
           ToString(node.types[0].dtype), ToString(value.dtype()));
    }
    node.types[0].shape = record.attributes.GetOr("value.sizes", value.dims());
    if (!record.attributes.Has("value.sizes")) node.op = &ConstantOp();
  }

  void DeclarePlaceholder(NodeRecord& record, Node& node) const {
    Shape shape = record.attributes.GetOr("shape", Shape::UnknownRank());
    if (record.op == "Placeholder" && record_.producer <= kLastAmbiguousScalarVersion &&
        shape.rank() == 0) {
      shape = Shape::UnknownRank();
    }
    record.attributes.Set("shape", shape);
    node.types[0].shape = shape;
    node.op =
        record.op == "PlaceholderWithDefault" ? &PlaceholderWithDefaultOp() : &PlaceholderOp();
  }

  GraphRecord record_;
  Links links_;
  DefinitionSite site_;
  std::vector<std::map<int, DType>> uses_;  // For each record, by output.
  std::vector<const Node*> nodes_;          // For each record.
  Graph graph_;
};

}  // namespace

Graph BuildGraph(GraphRecord record) { return GraphBuilder(std::move(record)).Build(); }

}  // namespace sluice::tensorflow

#include "importers/onnx/graph_builder.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "importers/onnx/inlined_size.h"
#include "importers/onnx/op_binding.h"
#include "importers/onnx/ops/categories.h"
#include "importers/onnx/ops/sequences.h"

namespace sluice::onnx {
namespace {

// Every node keeps them, and a diagnostic shows only the first few.
constexpr size_t kMaxCallers = 16;

// The model's graph, a function's body for one call, or a branch or a loop's body.
struct Frame {
  const GraphRecord& graph;
  const Opsets& opsets;
  std::string prefix;    // Of its nodes' names.
  Attributes arguments;  // The attributes of the call.
  std::vector<SourceFrame> callers;
  const Frame* outer = nullptr;  // Whose tensors it can read too.
  // By the names in the file. An empty value is an argument that the caller left out.
  std::unordered_map<std::string, Value> values;

  std::optional<Value> Find(const std::string& name) const {
    if (const auto value = values.find(name); value != values.end()) return value->second;
    return outer != nullptr ? outer->Find(name) : std::nullopt;
  }
};

std::shared_ptr<const Diagnostic> Shared(const std::optional<Diagnostic>& defect) {
  return defect ? std::make_shared<Diagnostic>(*defect) : nullptr;
}

class GraphBuilder {
 public:
  explicit GraphBuilder(const ModelRecord& model) : model_(model) {}

  Graph Build() {
    const GraphRecord& graph = model_.graph;
    for (const ValueRecord& input : graph.inputs) taken_.insert(input.name);
    for (const InitializerRecord& initializer : graph.initializers) taken_.insert(initializer.name);
    for (const NodeRecord& node : graph.nodes)
      taken_.insert(node.outputs.begin(), node.outputs.end());

    Frame frame = {graph, model_.opsets};
    AddSources(frame);
    graph_.set_outputs(AddNodes(frame));
    return graph_;
  }

 private:
  // A name that no tensor of the model has.
  std::string FreshName(const std::string& stem) {
    std::string name = stem;
    while (!taken_.insert(name).second || NodeStore::Of(graph_).Find(name) != nullptr) {
      name = absl::StrCat(stem, "_", ++last_suffix_[stem]);
    }
    return name;
  }

  std::string NameOf(const Frame& frame, const std::string& tensor) {
    return frame.prefix.empty() ? tensor : FreshName(frame.prefix + tensor);
  }

  std::vector<SourceFrame> Place(const Frame& frame, const std::string& node) const {
    std::vector<SourceFrame> frames = {
        {.function = node.empty() ? "" : "node `" + node + "`", .file = model_.file}};
    std::ranges::copy(frame.callers | std::views::take(kMaxCallers), std::back_inserter(frames));
    return frames;
  }

  Value Insert(Node node) {
    node.region = NodeStore::Of(graph_).context().region;
    return {&NodeStore::Of(graph_).Insert(std::move(node)), 0};
  }

  // Adds a node of one output, as the tensor that the file calls `tensor`.
  void Define(Frame& frame, const std::string& tensor, Node node) {
    if (tensor.empty()) Fail("invalid-file", "`%s` has a tensor without a name", model_.file);
    if (frame.values.contains(tensor)) {
      Fail("invalid-file", "`%s` defines the tensor `%s` twice", model_.file, tensor);
    }
    node.name = NameOf(frame, tensor);
    TensorType& type = node.types[0];
    if (const auto declared = frame.graph.declared_types.find(tensor);
        declared != frame.graph.declared_types.end()) {
      if (type.dtype == DType::kUnknown) type.dtype = declared->second.dtype;
      if (!type.shape.has_rank()) type.shape = declared->second.shape;
    }
    if (type.shape.has_rank() && node.op != &ConstantOp())
      node.attributes.Set(kLenientFeedsAttr, true);
    frame.values.emplace(tensor, Insert(std::move(node)));
  }

  static Node ConstantNode(const InitializerRecord& initializer, DefinitionSite site) {
    return {.op = &ConstantOp(),
            .attributes = {{"value", initializer.tensor}},
            .types = {initializer.defect ? TensorType() : initializer.tensor.type()},
            .site = std::move(site),
            .defect = Shared(initializer.defect)};
  }

  void AddSources(Frame& frame) {
    const DefinitionSite site = DefinitionSite::Recorded(Place(frame, ""));
    std::unordered_map<std::string, Value> defaults;
    for (const ValueRecord& input : frame.graph.inputs) defaults[input.name] = Value();
    for (const InitializerRecord& initializer : frame.graph.initializers) {
      Node node = ConstantNode(initializer, site);
      if (const auto input = defaults.find(initializer.name); input != defaults.end()) {
        node.name = FreshName(initializer.name + "/default");
        input->second = Insert(std::move(node));
      } else {
        Define(frame, initializer.name, std::move(node));
      }
    }
    for (const ValueRecord& input : frame.graph.inputs) {
      if (input.key_type != DType::kUnknown) {
        AddMapInput(frame, input, site);
        continue;
      }
      Node node = {.op = &PlaceholderOp(), .types = {input.type}, .site = site};
      if (const Value fallback = defaults[input.name]; fallback.node() != nullptr) {
        node.op = &PlaceholderWithDefaultOp();
        node.inputs = {fallback};
        // Tools that edit weights often leave the declaration behind.
        if (fallback.shape().is_static() && (input.type.dtype != fallback.dtype() ||
                                             !input.type.shape.Admits(fallback.shape().sizes()))) {
          node.types = {fallback.type()};
        }
      } else if (input.is_optional) {
        node.op = &OptionalInputOp();
      } else {
        node.defect = Shared(input.defect);
      }
      node.attributes = {{"dtype", node.types[0].dtype}, {"shape", node.types[0].shape}};
      Define(frame, input.name, std::move(node));
    }
  }

  // A map is fed as two vectors.
  void AddMapInput(Frame& frame, const ValueRecord& input, const DefinitionSite& site) {
    const auto vector = [&](const char* part, DType dtype) {
      const Shape shape = {Dim(input.name + "/entries")};
      return Insert({.op = &PlaceholderOp(),
                     .name = FreshName(input.name + part),
                     .attributes = {{"dtype", dtype}, {"shape", shape}},
                     .types = {{dtype, shape}},
                     .site = site});
    };
    Define(frame, input.name,
           {.op = &MapInputOp(),
            .inputs = {vector("/keys", input.key_type), vector("/values", input.type.dtype)},
            .types = {input.type},
            .site = site});
  }

  std::vector<Value> AddNodes(Frame& frame) {
    const bool is_again = !added_graphs_.insert(&frame.graph).second;
    for (const NodeRecord& node : frame.graph.nodes)
      AddNode(frame, Substituted(frame, node), is_again);
    std::vector<Value> outputs;
    for (const std::string& name : frame.graph.outputs) {
      const Value output = frame.Find(name).value_or(Value());
      if (output.node() == nullptr) {
        Fail("invalid-file", "`%s` declares the output `%s`, which nothing computes", model_.file,
             frame.prefix + name);
      }
      outputs.push_back(output);
    }
    return outputs;
  }

  // With the caller's attributes in place of references to them. One that it lacks stays unset.
  static NodeRecord Substituted(const Frame& frame, NodeRecord node) {
    for (const auto& [name, source] : node.references) {
      for (const auto& [argument, value] : frame.arguments.entries()) {
        if (argument == source) node.attributes.Set(name, value);
      }
    }
    while (!node.outputs.empty() && node.outputs.back().empty()) node.outputs.pop_back();
    return node;
  }

  // The body of a function or of a loop may be added again.
  void AddNode(Frame& frame, NodeRecord record, bool is_again) {
    if (record.outputs.empty()) return;
    // Only one of the nodes that it becomes has these, so that a summary counts the file's own ops.
    Attributes marks = {{kOpInFileAttr, QualifiedName(record.callee)}};
    if (is_again) marks.Set(kRepeatedInFileAttr, true);
    std::vector<Value> inputs;
    for (const std::string& name : record.inputs) {
      const std::optional<Value> input = frame.Find(name);
      inputs.push_back(input.value_or(Value()));
      if (!input && !name.empty() && !record.defect) {
        record.defect = {.code = "dangling-input",
                         .message = "the input `" + name + "` is not in the graph"};
      }
    }
    const std::string stem =
        frame.prefix + (record.name.empty() ? record.callee.name : record.name);
    const std::vector<SourceFrame> place = Place(frame, record.name);
    const DefinitionSite site = DefinitionSite::Recorded(place);

    std::vector<Value> results;
    const auto function = model_.functions.find(record.callee);
    const bool is_call = function != model_.functions.end();
    const RecordedOp* recorded = FindRecordedOp(record, inputs, frame.opsets);
    if (is_call && !record.defect) record.defect = function->second.defect;
    if (is_call && !record.defect) {
      results = Inline(function->second, record, inputs, FreshName(stem) + "/", place);
    } else if (recorded != nullptr && !record.defect) {
      results = Record(*recorded, frame, record, inputs, FreshName(stem), place);
    }
    if (results.empty()) {
      const std::optional<Tensor> labels = TakeStringLabels(record);
      Node node =
          is_call || recorded ? Unrunnable(record, inputs) : BindOp(record, inputs, frame.opsets);
      node.site = site;
      for (const auto& [name, value] : marks.entries()) node.attributes.Set(name, value);
      marks = {};
      if (record.outputs.size() == 1 && !labels)
        return Define(frame, record.outputs[0], std::move(node));
      node.name = FreshName(stem);
      const Node* inserted = Insert(std::move(node)).node();
      for (int i = 0; i < std::ssize(record.outputs); ++i) results.emplace_back(inserted, i);
      if (labels) {
        results[0] = Insert({.op = &ClassLabelOp(),
                             .name = FreshName(stem + "/label"),
                             .inputs = {results[0]},
                             .attributes = {{"labels", *labels}},
                             .types = {{kString}},
                             .site = site});
      }
    }
    for (size_t i = 0; i < record.outputs.size(); ++i) {
      if (record.outputs[i].empty()) continue;
      Define(frame, record.outputs[i],
             {.op = &IdentityOp(),
              .inputs = {results[i]},
              .attributes = std::exchange(marks, {}),
              .types = {results[i].type()},
              .site = site});
    }
  }

  // Gives nothing, and the node a defect, if it is wrong.
  std::vector<Value> Record(const RecordedOp& op, const Frame& frame, NodeRecord& node,
                            const std::vector<Value>& inputs, const std::string& name,
                            const std::vector<SourceFrame>& place) {
    Recording recording = {graph_, node, inputs};
    try {
      recording.opset = CheckedOpset(node, frame.opsets, op.since, op.attributes);
      op.check(recording);
    } catch (const Error& error) {
      node.defect = error.diagnostics().front();
      return {};
    }
    // An unsupported op's result has no type. With one, the graphs behind it are still recorded, so
    // their own defects are reported with it.
    for (size_t i = 0; i < inputs.size(); ++i) {
      const DType expected = recording.ExpectedType(i);
      if (!recording.HasInput(i) || inputs[i].dtype() != DType::kUnknown ||
          expected == DType::kUnknown)
        continue;
      recording.inputs[i] = Insert({.op = &IdentityOp(),
                                    .name = FreshName(name + "/input"),
                                    .inputs = {inputs[i]},
                                    .types = {{expected}},
                                    .site = DefinitionSite::Recorded(place)});
    }
    recording.add_graph = [&](const std::string& attribute, const std::vector<Value>& arguments) {
      Frame inner = {*node.graphs.at(attribute),
                     frame.opsets,
                     FreshName(name + "/" + attribute) + "/",
                     frame.arguments,
                     place,
                     &frame};
      return AddBody(inner, node, arguments);
    };
    const ContextChange scope(NodeStore::Of(graph_),
                              [&](BuildContext& context) { context.name_prefix = name + "/"; });
    const int64_t first = NodeStore::Of(graph_).size();
    std::vector<Value> results = op.record(recording);
    // The API cannot be told of a place in a file. Nobody else has seen these nodes yet.
    const DefinitionSite site = DefinitionSite::Recorded(place);
    for (const Node* added : NodeStore::Of(graph_).nodes(first)) {
      if (added->site.text() == nullptr) const_cast<Node*>(added)->site = site;
    }
    return results;
  }

  std::vector<Value> Inline(const FunctionRecord& function, const NodeRecord& call,
                            const std::vector<Value>& inputs, std::string prefix,
                            const std::vector<SourceFrame>& place) {
    Frame frame = {function.body, function.opsets, std::move(prefix), function.defaults, place};
    for (const auto& [name, value] : call.attributes.entries()) frame.arguments.Set(name, value);
    return AddBody(frame, call, inputs);
  }

  std::vector<Value> AddBody(Frame& frame, const NodeRecord& caller,
                             const std::vector<Value>& arguments) {
    const auto fail = [&](const char* reason) {
      Fail("invalid-file", "in `%s`, a call of `%s` %s", model_.file, caller.callee.name, reason);
    };
    const GraphRecord& body = frame.graph;
    if (arguments.size() > body.inputs.size()) fail("has too many inputs");
    if (caller.outputs.size() > body.outputs.size()) fail("has too many outputs");

    if (caller.name.empty()) frame.callers[0].function = "`" + caller.callee.name + "`";
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      frame.values[body.inputs[i].name] = i < arguments.size() ? arguments[i] : Value();
    }
    for (const InitializerRecord& initializer : body.initializers) {
      Define(frame, initializer.name,
             ConstantNode(initializer, DefinitionSite::Recorded(frame.callers)));
    }
    return AddNodes(frame);
  }

  const ModelRecord& model_;
  std::unordered_set<std::string> taken_ = {""};
  std::unordered_map<std::string, int64_t> last_suffix_;
  std::unordered_set<const GraphRecord*> added_graphs_;
  Graph graph_;
};

}  // namespace

Graph BuildGraph(const ModelRecord& model) {
  CheckInlinedSize(model);
  return GraphBuilder(model).Build();
}

}  // namespace sluice::onnx

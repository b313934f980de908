#include "core/io/json_text.h"
#include "core/io/model_folder.h"
#include "core/limits.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "frontend/saved/graph_file.h"
#include "frontend/saved/node_structure.h"
#include "frontend/saved/plain_data.h"

namespace sluice::saved {
namespace {

// A shape that no tensor can have is forgotten, so that nothing computes with its sizes.
std::optional<Diagnostic> ForgetImpossibleShapes(std::vector<TensorType>& types) {
  std::optional<Diagnostic> defect;
  for (TensorType& type : types) {
    try {
      ElementCount(type.shape.SizesOr(1));
    } catch (const Error& error) {
      defect = error.diagnostics().front();
      type.shape = Shape::UnknownRank();
    }
  }
  return defect;
}

class GraphReader {
 public:
  GraphReader(const InputFile& file, const std::vector<std::filesystem::path>& data)
      : name_(file.path()),
        file_(file),
        folder_(file.path(), data),
        unknown_site_(DefinitionSite::Recorded({{.file = name_}})) {}

  Graph Read() && {
    for (const schema::Site& site : saved_.sites()) sites_.push_back(Decode(site));
    for (const schema::Region& region : saved_.regions()) AddRegion(region);
    file_.ForEachNode([this](const schema::Node& node) { AddNode(node); });
    for (const schema::Signature& signature : saved_.signatures()) AddSignature(signature);
    if (saved_.has_signature_in_use()) store_.UseSignature(saved_.signature_in_use());
    store_.set_outputs(ValuesIn(nullptr, saved_.outputs()));
    NodeStore::Counters counters = {.seed = saved_.seed(),
                                    .random_streams = saved_.random_streams()};
    for (const schema::ScopeNumber& number : saved_.scope_numbers())
      counters.last_scope_number[number.stem()] = number.last();
    store_.set_counters(std::move(counters));
    return graph_;
  }

 private:
  void AddRegion(const schema::Region& saved) {
    Region* parent = saved.has_parent() ? At(regions_, saved.parent()) : nullptr;
    uint64_t depth = 1;
    for (const Region* outer = parent; outer != nullptr; outer = outer->parent) ++depth;
    if (depth > limits::kNesting.most)
      limits::kNesting.Refuse("the branches and loops of `" + name_ + "` nest");
    const ContextChange inside = InRegion(store_, parent);
    regions_.push_back(&store_.AddRegion());
  }

  void AddNode(const schema::Node& saved) {
    Node node = {.op = FindOp(saved.op()),
                 .name = saved.name(),
                 .site = saved.has_site() ? At(sites_, saved.site()) : unknown_site_,
                 .region = saved.has_region() ? At(regions_, saved.region()) : nullptr};
    for (const Region* outer = node.region; outer != nullptr; outer = outer->parent)
      file_.Require(outer->owner == nullptr, "a node comes after the end of its region");
    node.inputs = ValuesIn(node.region, saved.inputs());
    for (const uint32_t input : saved.control_inputs())
      node.control_inputs.push_back(At(nodes_, input));
    for (const schema::Attribute& attribute : saved.attributes())
      node.attributes.Set(attribute.name(), Decode(attribute, file_));
    for (const schema::Type& type : saved.types()) node.types.push_back(Decode(type, file_));
    for (const uint32_t region : saved.regions()) Adopt(region, node);
    if (std::optional<Diagnostic> defect = DefectOf(saved, node))
      node.defect = std::make_shared<Diagnostic>(*std::move(defect));
    nodes_.push_back(&store_.Insert(std::move(node)));
  }

  void Adopt(uint32_t number, Node& owner) {
    Region& region = *At(regions_, number);
    file_.Require(region.parent == owner.region && region.owner == nullptr &&
                      std::ranges::count(owner.regions, &region) == 0,
                  "a region is out of its place");
    const schema::Region& saved = saved_.regions(static_cast<int>(number));
    for (const schema::Value& argument : saved.arguments())
      region.arguments.push_back(ValueOrNone(argument));
    for (const schema::Value& result : saved.results())
      region.results.push_back(ValueOrNone(result));
    region.condition = ValueOrNone(saved.condition());
    owner.regions.push_back(&region);
  }

  // As in any model, a node that cannot run matters only to a run that needs it.
  std::optional<Diagnostic> DefectOf(const schema::Node& saved, Node& node) const {
    std::optional<Diagnostic> impossible = ForgetImpossibleShapes(node.types);
    if (node.op == nullptr) {
      node.op = &IdentityOp();
      node.attributes.Set(kUnknownOpAttr, saved.op());
      return Diagnostic{.code = "unsupported-op",
                        .message = "this Sluice has no op `" + saved.op() + "`",
                        .help = "a newer one saved the graph; upgrade Sluice"};
    }
    if (saved.has_defect()) {
      limits::kSyntaxNesting.Check(JsonDepth(saved.defect()),
                                   "a diagnostic in `" + name_ + "` nests");
      const std::vector<Diagnostic> defects = DiagnosticsFromJson(saved.defect());
      if (!defects.empty()) return defects.front();
      return Diagnostic{.code = "invalid-node", .message = "it was in error when it was saved"};
    }
    if (impossible) return impossible;
    try {
      CheckAttributes(*node.op, node.attributes);
      CheckStructure(node);
      CheckFiles(node);
      return std::nullopt;
    } catch (const Error& error) {
      return error.diagnostics().front();
    }
  }

  void CheckFiles(const Node& node) const {
    for (const std::string& file : FilesReadBy(node)) {
      if (folder_.Holds(file)) continue;
      throw Error(Diagnostic{
          .code = kOutsideFolder,
          .message = "the model reads `" + file + "`, which is outside its folder",
          .help =
              "to allow that, name the file or its folder with `--data` or `LoadOptions::data`"});
    }
  }

  void AddSignature(const schema::Signature& saved) {
    Signature signature = {.name = saved.name()};
    for (const schema::Signature::Port& input : saved.inputs())
      signature.inputs.push_back({input.key(), ValueIn(nullptr, input.value())});
    for (const schema::Signature::Port& output : saved.outputs())
      signature.outputs.push_back({output.key(), ValueIn(nullptr, output.value())});
    for (const Value target : ValuesIn(nullptr, saved.targets()))
      signature.targets.emplace_back(target);
    store_.AddSignature(std::move(signature));
  }

  Value ValueOrNone(const schema::Value& saved) const {
    if (!saved.has_node()) return {};
    const Node* node = At(nodes_, saved.node());
    file_.Require(saved.output() < node->types.size(), "it uses an output that a node lacks");
    return {node, static_cast<int>(saved.output())};
  }

  Value ValueIn(const Region* region, const schema::Value& saved) const {
    const Value value = ValueOrNone(saved);
    file_.Require(value.node() != nullptr && IsWithin(region, value.node()->region),
                  "it uses a value outside its region");
    return value;
  }

  std::vector<Value> ValuesIn(
      const Region* region, const google::protobuf::RepeatedPtrField<schema::Value>& saved) const {
    std::vector<Value> values;
    values.reserve(saved.size());
    for (const schema::Value& value : saved) values.push_back(ValueIn(region, value));
    return values;
  }

  template <typename T>
  const T& At(const std::vector<T>& earlier, uint32_t number) const {
    file_.Require(number < earlier.size(), "it uses something before defining it");
    return earlier[number];
  }

  std::string name_;
  ContainerReader file_;
  ModelFolder folder_;
  const schema::Graph& saved_ = file_.description();
  DefinitionSite unknown_site_;
  Graph graph_;
  NodeStore& store_ = NodeStore::Of(graph_);
  std::vector<DefinitionSite> sites_;
  std::vector<Region*> regions_;
  std::vector<const Node*> nodes_;
};

}  // namespace

std::vector<std::string> FilesReadBy(const Node& node) {
  const bool reads =
      node.op->role == Role::kHost &&
      std::ranges::any_of(node.attributes.entries(), [](const auto& entry) {
        return entry.name == kFilesAttr.name() && AttributeSpec(kFilesAttr).Accepts(entry.value);
      });
  return reads ? node.attributes.Get(kFilesAttr) : std::vector<std::string>();
}

Graph ReadGraph(const InputFile& file, const std::vector<std::filesystem::path>& data) {
  return GraphReader(file, data).Read();
}

}  // namespace sluice::saved

#include "compiler/aot/row_analysis.h"

#include "frontend/basic_ops.h"
#include "frontend/dependencies.h"
#include "ops/primitives/attributes.h"
#include "ops/primitives/type_rules.h"

namespace sluice::aot {
namespace {

// The result's axis that an operand's batch axis becomes, unless the op reads across it.
using AxisRule = std::optional<int> (*)(const Node& node, size_t operand, int axis);

std::optional<int> KeptIf(bool is_kept, int axis) {
  return is_kept ? std::optional(axis) : std::nullopt;
}

std::optional<int> Elementwise(const Node& node, size_t operand, int axis) {
  return axis + node.types[0].shape.rank() - node.inputs[operand].rank();
}

std::optional<int> UnlessNamed(const Node& node, size_t, int axis) {
  return KeptIf(axis != node.attributes.Get(kAxisAttr), axis);
}

std::optional<int> UnlessSecond(const Node&, size_t, int axis) { return KeptIf(axis != 1, axis); }

std::optional<int> ByExample(const Node&, size_t operand, int axis) {
  return KeptIf(operand == 0 && axis == 0, 0);
}

std::map<std::string_view, AxisRule> MakeAxisRules() {
  return {
      {"broadcast", Elementwise},
      {"concat", UnlessNamed},
      {"arg_reduce", UnlessNamed},
      {"cumulative", UnlessSecond},
      {"arg_sort", UnlessSecond},
      {"transpose",
       [](const Node& node, size_t, int axis) -> std::optional<int> {
         const Dims& permutation = node.attributes.Get(primitive::kPermutationAttr);
         return std::ranges::find(permutation, axis) - permutation.begin();
       }},
      {"slice",
       [](const Node& node, size_t, int axis) {
         return KeptIf(node.attributes.Get(primitive::kStartsAttr)[axis] == 0 &&
                           node.attributes.Get(primitive::kStridesAttr)[axis] == 1,
                       axis);
       }},
      {"pad",
       [](const Node& node, size_t, int axis) {
         return KeptIf(node.attributes.Get(primitive::kLowAttr)[axis] == 0 &&
                           node.attributes.Get(primitive::kHighAttr)[axis] == 0,
                       axis);
       }},
      {"windows",
       [](const Node& node, size_t, int axis) {
         const int64_t split = node.attributes.Get(kAxisAttr);
         return KeptIf(axis != split, axis < split ? axis : axis + 1);
       }},
      {"overlap_add",
       [](const Node& node, size_t, int axis) {
         const int64_t joined = node.attributes.Get(kAxisAttr);
         return KeptIf(axis != joined && axis != joined + 1, axis < joined ? axis : axis - 1);
       }},
      {"gather",
       [](const Node&, size_t operand, int axis) {
         return operand == 0 ? KeptIf(axis != 2, axis) : std::optional(2 * axis);
       }},
      {"scatter",
       [](const Node&, size_t operand, int axis) { return KeptIf(operand != 1 && axis == 1, 1); }},
      {"reduce",
       [](const Node& node, size_t, int axis) {
         return KeptIf(std::ranges::count(node.attributes.Get(primitive::kAxesAttr), axis) == 0,
                       axis);
       }},
      {"matmul", [](const Node&, size_t operand,
                    int axis) { return KeptIf(axis != (operand == 0 ? 2 : 1), axis); }},
      {"dequantize", [](const Node&, size_t, int axis) { return KeptIf(axis == 0, 0); }},
      {"tree_ensemble", ByExample},
      {"convolution", ByExample},
      {"convolution_input_gradient", ByExample},
  };
}

std::string HowItMixes(const Node& node) {
  const std::string& op = node.op->name;
  if (op == "reduce" || op == "arg_reduce" || op == "matmul" || op == "convolution_filter_gradient")
    return "reduces over the batch";
  if (op == "iota") return "depends on a row's position in the batch";
  return "moves data between the rows of the batch";
}

// What is known of a value. With neither field, it is the same for every batch.
struct Rows {
  // Its batch axis is [outer, batch, inner], flattened, and each row comes from that row alone.
  int64_t inner = 0;
  // It says whether something holds for all rows, as this node found. A check may use that: it
  // fails for the batch just when it fails for one of the chunks.
  const Node* all_rows = nullptr;

  bool operator==(const Rows&) const = default;
};

class Analysis {
 public:
  explicit Analysis(const BatchSizes& sizes)
      : sizes_(sizes), graph_(sizes.graph()), live_(graph_.Results(), graph_.effects) {}

  std::vector<RowLayout> Run() {
    for (const Value feed : graph_.feeds) rows_[KeyOf(feed)] = {BatchSizes::AxisOf(feed) ? 1 : 0};
    for (const Node* node : live_.nodes()) Visit(*node);
    std::vector<RowLayout> layouts;
    for (const Value feed : graph_.feeds) layouts.push_back(LayoutOf(feed));
    for (const Value fetch : graph_.fetches) layouts.push_back(LayoutOf(fetch));
    return layouts;
  }

 private:
  void Visit(const Node& node) {
    const Role role = node.op->role;
    if (role == Role::kBranch || role == Role::kLoop) return VisitOwner(node);
    if (node.op->name == "assert" || node.op->name == "print") return;
    Rows& rows = rows_[{&node, 0}];
    if (node.op == &PlaceholderOp()) return;
    if (role == Role::kArgument) {
      rows = DataOf(node.region->owner->inputs[node.attributes.Get(kIndexAttr)]);
    } else if (role == Role::kReroute || node.op->name == "recall") {
      rows = rows_.at(KeyOf(node.inputs[0]));
    } else if (const Node* all_rows = AllRowsOf(node)) {
      rows.all_rows = all_rows;
    } else {
      rows.inner = InnerOf(node);
    }
  }

  // Selectors and conditions are scalars, so only a test of all rows could bring rows into them.
  void VisitOwner(const Node& node) {
    const bool is_loop = node.op->role == Role::kLoop;
    DataOf(node.inputs.back());
    if (is_loop) DataOf(node.regions[0]->condition);
    for (int i = 0; i < std::ssize(node.types); ++i) {
      if (!live_.Contains(is_loop ? node.regions[0]->arguments[i] : Value(&node, i))) continue;
      const std::vector<Value> sources = SourcesOf({&node, i});
      for (const Value source : sources) {
        if (DataOf(source) != DataOf(sources[0])) RefuseBatch(node, HowItMixes(node));
      }
      rows_[{&node, i}] = DataOf(sources[0]);
    }
  }

  // Of a value that is used as data.
  Rows DataOf(Value value) const {
    const Rows rows = rows_.at(KeyOf(value));
    if (rows.all_rows != nullptr) RefuseBatch(*rows.all_rows, HowItMixes(*rows.all_rows));
    return rows;
  }

  const Node* AllRowsOf(const Node& node) const {
    if (node.types[0].dtype != kBool || BatchSizes::AxisOf({&node, 0})) return nullptr;
    const std::string& op = node.op->name;
    const bool is_all =
        op == "reduce" && node.attributes.Get(primitive::kCombinerAttr) == Combine::kMin;
    if (!is_all && op != "and" && op != "reshape") return nullptr;
    for (const Value input : node.inputs) {
      const Rows rows = rows_.at(KeyOf(input));
      if (rows.all_rows != nullptr) return rows.all_rows;
      if (is_all && rows.inner > 0) return &node;
    }
    return nullptr;
  }

  int64_t InnerOf(const Node& node) const {
    const std::optional<int> axis = BatchSizes::AxisOf({&node, 0});
    int64_t inner = 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (DataOf(node.inputs[i]).inner == 0) continue;
      const int64_t own = axis ? InnerThrough(node, i, *axis) : 0;
      if (own == 0 || (inner != 0 && own != inner)) RefuseBatch(node, HowItMixes(node));
      inner = own;
    }
    if (inner != 0 || !axis) return inner;
    // Only what is the same all along the axis may start one.
    if (node.op->name != "broadcast") RefuseBatch(node, "depends on a row's position in the batch");
    return sizes_.PerRow({&node, 0});
  }

  // Zero unless the operand's rows become those of the result.
  int64_t InnerThrough(const Node& node, size_t operand, int axis) const {
    const Value input = node.inputs[operand];
    const int64_t per_row = sizes_.PerRow({&node, 0});
    if (node.op->name == "reshape") {
      const int64_t row = LayoutOf(input).row_elements;
      const int64_t after = ElementsAfter({&node, 0}, axis);
      return row > 0 && row % after == 0 && per_row % (row / after) == 0 ? row / after : 0;
    }
    static const auto* const rules = new auto(MakeAxisRules());
    const auto own = rules->find(node.op->name);
    AxisRule rule = own != rules->end() ? own->second : nullptr;
    if (node.op->traits.kind == Kind::kElementwise) rule = Elementwise;
    const int from = BatchSizes::AxisOf(input).value();
    const bool is_kept = rule != nullptr && rule(node, operand, from) == axis;
    return is_kept && sizes_.PerRow(input) == per_row ? DataOf(input).inner : 0;
  }

  static int64_t ElementsAfter(Value value, int axis) {
    return Product(SizesOf(value), axis + 1, value.rank());
  }

  RowLayout LayoutOf(Value value) const {
    const int64_t inner = DataOf(value).inner;
    if (inner == 0) return {};
    const int axis = BatchSizes::AxisOf(value).value();
    const int64_t elements =
        Product(SizesOf(value), 0, axis) * sizes_.PerRow(value) * ElementsAfter(value, axis);
    if (elements == 0) return {.axis = axis};
    const int64_t row = inner * ElementsAfter(value, axis);
    return {axis, elements / row, row};
  }

  const BatchSizes& sizes_;
  const Specialization& graph_;
  Dependencies live_;
  std::map<ValueKey, Rows> rows_;
};

}  // namespace

std::vector<RowLayout> AnalyzeRows(const BatchSizes& sizes) { return Analysis(sizes).Run(); }

}  // namespace sluice::aot

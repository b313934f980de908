#include "ops/einsum.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "frontend/node.h"
#include "ops/array.h"
#include "ops/matmul.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

constexpr Attr<std::string> kEquationAttr("equation");

// A character for each axis. The axes of an ellipsis get the codes 1, 2, ..., from the last one
// back, which lines them up for broadcasting and stays below the letters.
using Labels = std::string;

bool Has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels EllipsisLabels(int64_t count) {
  Labels labels;
  for (; count > 0; --count) labels += static_cast<char>(count);
  return labels;
}

class Equation {
 public:
  // Every operand has a rank.
  Equation(std::string text, std::span<const TensorType> operands) : text_(std::move(text)) {
    std::string compact = text_;
    std::erase(compact, ' ');
    const size_t arrow = compact.find("->");
    const std::vector<std::string> terms = absl::StrSplit(compact.substr(0, arrow), ',');
    if (terms.size() != operands.size())
      Refuse("it needs " + CountOf(std::ssize(terms), "operand"));
    for (size_t i = 0; i < terms.size(); ++i) AddInput(terms[i], operands[i]);
    if (arrow == std::string::npos) {
      output_ = EllipsisLabels(ellipsis_rank_);
      for (const auto& [label, dim] : dims_) {
        if (absl::ascii_isalpha(label) && std::ranges::count(compact, label) == 1) output_ += label;
      }
    } else {
      SetOutput(compact.substr(arrow + 2));
    }
  }

  const std::vector<Labels>& inputs() const { return inputs_; }
  const Labels& output() const { return output_; }

  Shape ShapeOf(const Labels& labels) const {
    std::vector<Dim> dims;
    for (const char label : labels) dims.push_back(dims_.at(label));
    return dims;
  }

 private:
  [[noreturn]] void Refuse(const std::string& reason) const {
    Fail("invalid-argument", "cannot apply the equation \"%s\": %s", text_, reason);
  }

  Labels Parse(std::string term, int64_t ellipsis_rank) const {
    const size_t ellipsis = term.find("...");
    if (ellipsis != std::string::npos) term.erase(ellipsis, 3);
    if (!std::ranges::all_of(term, absl::ascii_isalpha)) {
      Refuse("a term may hold only letters and one ellipsis");
    }
    if (ellipsis != std::string::npos) term.insert(ellipsis, EllipsisLabels(ellipsis_rank));
    return term;
  }

  void AddInput(const std::string& term, const TensorType& type) {
    const int64_t unnamed = type.shape.rank() - std::ranges::count_if(term, absl::ascii_isalpha);
    const Labels& labels = inputs_.emplace_back(Parse(term, unnamed));
    if (std::ssize(labels) != type.shape.rank()) {
      Refuse("\"" + term + "\" does not fit " + ToString(type));
    }
    ellipsis_rank_ = std::max(ellipsis_rank_, unnamed);
    for (int axis = 0; axis < type.shape.rank(); ++axis) {
      const Dim given = type.shape[axis];
      Dim& dim = dims_.emplace(labels[axis], given).first->second;
      if (!absl::ascii_isalpha(labels[axis])) {
        dim = BroadcastShapes({dim}, {given})[0];
      } else if (const std::optional<Dim> both = Unify(dim, given)) {
        dim = *both;
      } else {
        Fail("shape-mismatch", "in the equation \"%s\", `%c` is both %d and %d", text_,
             labels[axis], dim.size(), given.size());
      }
    }
  }

  void SetOutput(const std::string& term) {
    output_ = Parse(term, ellipsis_rank_);
    if (ellipsis_rank_ > 0 && !Has(term, '.')) Refuse("the result needs an ellipsis too");
    for (const char label : output_) {
      if (!dims_.contains(label)) Refuse("each of the result's letters must be in an operand");
    }
  }

  std::string text_;
  std::vector<Labels> inputs_;
  Labels output_;
  std::map<char, Dim> dims_;
  int64_t ellipsis_rank_ = 0;
};

struct Term {
  Value value;
  Labels labels;
};

// The labels of `all` that are in `others`, or those that are not.
Labels Filter(Labels all, const Labels& others, bool inside) {
  std::erase_if(all, [&](char label) { return Has(others, label) != inside; });
  return all;
}

Value Arranged(const Term& term, const Labels& order) {
  Dims axes;
  for (const char label : order) axes.push_back(static_cast<int64_t>(term.labels.find(label)));
  return order == term.labels ? term.value : Transpose(term.value, axes);
}

// A diagonal is every (n + 1)th element of two axes laid end to end.
Term WithoutRepeats(Term term) {
  for (const char label : Labels(term.labels)) {
    while (term.labels.find(label) != term.labels.rfind(label)) {
      const auto first = static_cast<int64_t>(term.labels.find(label));
      const auto last = static_cast<int64_t>(term.labels.rfind(label));
      const Value adjacent = SwapAxes(term.value, first + 1, last);
      std::swap(term.labels[first + 1], term.labels[last]);
      Sizes sizes = SizesOf(adjacent);
      const int64_t n = sizes[first];
      sizes[first] *= n;
      sizes.erase(sizes.begin() + first + 1);
      term.labels.erase(first + 1, 1);
      term.value = Slice(primitive::Reshape(adjacent, sizes), first, {.step = n + 1});
    }
  }
  return term;
}

Term SummedTo(const Term& term, const Labels& needed) {
  Dims axes;
  for (int axis = 0; axis < std::ssize(term.labels); ++axis) {
    if (!Has(needed, term.labels[axis])) axes.push_back(axis);
  }
  return axes.empty() ? term : Term{Sum(term.value, axes), Filter(term.labels, needed, true)};
}

// One batched matrix product, which sums over the shared labels that are not `needed`.
Term Contract(const Equation& equation, const Term& a, const Term& b, const Labels& needed) {
  const Labels shared = Filter(a.labels, b.labels, true);
  const Labels batch = Filter(shared, needed, true);
  const Labels inner = Filter(shared, needed, false);
  const Labels rows = Filter(a.labels, shared, false);
  const Labels columns = Filter(b.labels, shared, false);
  const auto sizes = [&](const Labels& labels) {
    return equation.ShapeOf(labels).symbolic_sizes();
  };
  const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    return primitive::Reshape(
        Arranged(term, batch + down + across),
        {ElementCount(sizes(batch)), ElementCount(sizes(down)), ElementCount(sizes(across))});
  };
  const Value product = MatMul(matrices(a, rows, inner), matrices(b, inner, columns));
  return {primitive::Reshape(product, sizes(batch + rows + columns)), batch + rows + columns};
}

// The positions along one axis of `x`, in a shape that broadcasts with it.
Value Along(Value x, int64_t axis) {
  Sizes sizes(x.rank(), 1);
  sizes[axis] = SizesOf(x)[axis];
  return primitive::Reshape(primitive::Iota(*x.node()->store, sizes[axis]), sizes);
}

// A label that the result repeats lies along a diagonal, with zeros elsewhere.
Value AsResult(const Equation& equation, const Term& term) {
  const Labels& output = equation.output();
  Labels distinct;
  Sizes sizes = equation.ShapeOf(output).symbolic_sizes();
  for (size_t axis = 0; axis < output.size(); ++axis) {
    if (Has(distinct, output[axis])) {
      sizes[axis] = 1;
    } else {
      distinct += output[axis];
    }
  }
  Value result = Arranged(term, distinct);
  if (distinct == output) return result;
  result = primitive::Broadcast(primitive::Reshape(result, sizes),
                                equation.ShapeOf(output).symbolic_sizes());
  for (int64_t axis = 0; axis < std::ssize(output); ++axis) {
    const auto first = static_cast<int64_t>(output.find(output[axis]));
    if (first != axis) result = Where(Equal(Along(result, first), Along(result, axis)), result, 0);
  }
  return result;
}

TensorType InferEinsum(const Inference& op) {
  RequireSameDType(op.inputs);
  RequireDType(op[0], Accepts::kNumbers);
  for (const TensorType& operand : op.inputs) {
    if (!operand.shape.has_rank()) return {op[0].dtype};
  }
  const Equation equation(op.Get(kEquationAttr), op.inputs);
  return {op[0].dtype, equation.ShapeOf(equation.output())};
}

Value ExpandEinsum(const Expansion& op) {
  const std::vector<TensorType> types = TypesOf(op.inputs);
  const Equation equation(op.Get(kEquationAttr), types);
  Term total;
  for (size_t i = 0; i < types.size(); ++i) {
    Labels needed = equation.output();
    for (size_t later = i + 1; later < types.size(); ++later) needed += equation.inputs()[later];
    const Labels& labels = equation.inputs()[i];
    const Value whole = primitive::Broadcast(op[i], equation.ShapeOf(labels).symbolic_sizes());
    const Term term = SummedTo(WithoutRepeats({whole, labels}), needed + total.labels);
    total = i == 0 ? term : Contract(equation, total, term, needed);
  }
  return AsResult(equation, total);
}

const OpDef& kEinsum = RegisterComposite("Einsum", {kEquationAttr}, InferEinsum, ExpandEinsum);

}  // namespace

Value Einsum(std::string_view equation, const std::vector<Operand>& operands, Location location) {
  return Apply(kEinsum, operands, {{kEquationAttr, std::string(equation)}}, location);
}

}  // namespace sluice

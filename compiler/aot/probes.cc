#include "compiler/aot/probes.h"

#include "core/elements.h"
#include "frontend/basic_ops.h"
#include "ops/primitives/attributes.h"
#include "ops/primitives/strided.h"

namespace sluice::aot {
namespace {

constexpr const char* kDiffers = "does something else for each size of batch";

const Tensor& ValueOf(const Node& constant) { return constant.attributes.Get(kValueAttr); }

bool AreEqual(const Attribute& a, const Attribute& b) {
  const auto equals_b = [&]<typename T>(const T& value) {
    const T* other = std::get_if<T>(&b);
    if constexpr (std::is_same_v<T, Tensor>) {
      return other != nullptr && value.IdenticalTo(*other);
    } else {
      return other != nullptr && value == *other;
    }
  };
  return std::visit(equals_b, a);
}

// `shape` repeats the result's type, and constants are compared apart.
bool HaveSameSettings(const Node& a, const Node& b) {
  if (a.op == &ConstantOp() || !a.op->evaluate) return true;
  return std::ranges::equal(
      a.attributes.entries(), b.attributes.entries(),
      [](const Attributes::Entry& x, const Attributes::Entry& y) {
        return x.name == y.name &&
               (x.name == primitive::kResultSizesAttr.name() || AreEqual(x.value, y.value));
      });
}

bool AreSameValues(const std::vector<Value>& a, const std::vector<Value>& b) {
  return std::ranges::equal(a, b, [](Value x, Value y) {
    if (x.node() == nullptr || y.node() == nullptr) return x.node() == y.node();
    return x.node()->id == y.node()->id && x.index() == y.index();
  });
}

bool HaveSameLinks(const Node& a, const Node& b) {
  const auto same_results = [](const Region* x, const Region* y) {
    return AreSameValues(x->results, y->results) && AreSameValues({x->condition}, {y->condition});
  };
  return a.op == b.op && a.origin == b.origin && a.types.size() == b.types.size() &&
         AreSameValues(a.inputs, b.inputs) &&
         std::ranges::equal(a.regions, b.regions, same_results);
}

}  // namespace

void RefuseBatch(const Node& node, const std::string& reason) {
  throw Error(Diagnostic{
      .code = "rows-mix",
      .message = "the batch cannot be `?`, because a row's results may depend on the other rows",
      .subjects = {SubjectOf(*node.origin, reason)},
      .help = "list the sizes to compile for, as in `--batch-sizes 32,64`, or fix one with "
              "`--shape`"});
}

Probes::Probes(std::vector<Probe> probes) : probes_(std::move(probes)) {
  for (const Probe& other : std::span(probes_).subspan(1)) {
    for (const Node* node : first().nodes) Compare(*node, other);
    if (other.nodes.size() > first().nodes.size())
      RefuseBatch(*other.nodes[first().nodes.size()], kDiffers);
    for (size_t i = 0; i < other.graph.fetches.size(); ++i) {
      const Value fetch = first().graph.fetches[i];
      if (!AreSameValues({fetch}, {other.graph.fetches[i]})) RefuseBatch(*fetch.node(), kDiffers);
    }
  }
}

void Probes::Compare(const Node& node, const Probe& other) const {
  if (node.id >= std::ssize(other.nodes) || !HaveSameLinks(node, *other.nodes[node.id]))
    RefuseBatch(node, kDiffers);
  const Node& twin = *other.nodes[node.id];
  for (int i = 0; i < std::ssize(node.types); ++i) {
    if (twin.types[i].shape.rank() != node.types[i].shape.rank() ||
        twin.types[i] != TensorType{node.types[i].dtype, SizesAt({&node, i}, other.batch)}) {
      RefuseBatch(node, "has a result whose size is not in proportion to the batch");
    }
  }
  if (!HaveSameSettings(node, twin)) RefuseBatch(node, "works with positions in the batch");
  if (node.op != &ConstantOp()) return;
  // One that is not an integer keeps its value here, and the check of the arithmetic refuses it.
  if (!BatchAxis({&node, 0}) && !IsInteger(node.types[0].dtype)) return;
  for (const Probe* probe : {&first(), &other}) {
    if (!ConstantAt(node, probe->batch).IdenticalTo(ValueOf(*probe->nodes[node.id])))
      RefuseBatch(node, "works with positions in the batch");
  }
}

std::optional<int> Probes::BatchAxis(Value value) const {
  const Shape& other = probes_[1].nodes[value.node()->id]->types[value.index()].shape;
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (value.shape()[axis] != other[axis] && value.shape()[axis].size() % first().batch == 0)
      return axis;
  }
  return std::nullopt;
}

Dims Probes::SizesAt(Value value, int64_t batch) const {
  Dims sizes = value.shape().sizes();
  if (const std::optional<int> axis = BatchAxis(value))
    sizes[*axis] = sizes[*axis] / first().batch * batch;
  return sizes;
}

// One with a batch axis must be the same throughout. In any other, integers lie on lines.
Tensor Probes::ConstantAt(const Node& constant, int64_t batch) const {
  const Tensor& value = ValueOf(constant);
  if (BatchAxis({&constant, 0})) {
    const Dims sizes = SizesAt({&constant, 0}, batch);
    return ReadView(value, BroadcastView({}, sizes), sizes);
  }
  const Tensor& next = ValueOf(*probes_[1].nodes[constant.id]);
  if (!IsInteger(value.dtype()) || value.IdenticalTo(next)) return value;
  std::vector<int64_t> elements = Elements<int64_t>(value);
  const std::vector<int64_t> later = Elements<int64_t>(next);
  for (size_t i = 0; i < elements.size(); ++i) {
    const __int128 slope = (__int128{later[i]} - elements[i]) / (probes_[1].batch - first().batch);
    elements[i] = static_cast<int64_t>(elements[i] + (slope * (batch - first().batch)));
  }
  return Tensor::Of(value.dims(), elements).Cast(value.dtype());
}

}  // namespace sluice::aot

#include "importers/onnx/ops/signature.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_split.h"
#include "importers/onnx/ops/element_types.h"
#include "importers/onnx/ops/invocation.h"

namespace sluice::onnx {
namespace {

// Unknown if the attribute is not set. ONNX uses zero for that too.
DType TypeInAttribute(const Attributes& attributes, const std::string& name) {
  for (const auto& [key, value] : attributes.entries()) {
    if (key != name) continue;
    if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor->dtype();
    if (const auto* cast = std::get_if<std::string>(&value)) return ElementTypeCalled(*cast);
    if (std::holds_alternative<Dims>(value)) return kI64;
    if (std::holds_alternative<std::vector<double>>(value)) return kF32;
    if (std::holds_alternative<std::vector<std::string>>(value)) return kString;
    if (const int64_t number = attributes.Get<int64_t>(name)) return ElementType(number);
  }
  return DType::kUnknown;
}

// The importer numbers a node's inputs and outputs, but a saved graph may hold any numbers.
void CheckNumbering(const Inference& node) {
  constexpr int64_t kMostPorts = 1 << 24;
  const auto is_possible = [](int64_t number) { return number >= 0 && number < kMostPorts; };
  const auto& positions = node.Get<Dims>(kPositionsAttribute);
  if (positions.size() != node.inputs.size() || !std::ranges::all_of(positions, is_possible) ||
      std::ranges::adjacent_find(positions, std::greater_equal()) != positions.end() ||
      !is_possible(node.Get<int64_t>(kOutputsAttribute)))
    Fail("invalid-node", "its inputs or outputs are wrongly numbered");
}

}  // namespace

Signature::Signature(std::string op, const std::string& text) : op_(std::move(op)) {
  std::vector<Port>* ports = &inputs_;
  for (const absl::string_view part :
       absl::StrSplit(text, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    const std::string word(part);
    if (word == "->") {
      ports = &outputs_;
      continue;
    }
    const std::string types = word.substr(0, word.find_first_of("?."));
    ports->push_back({absl::StrSplit(types, '|'), word.ends_with('?'), word.ends_with("...")});
  }
}

const Signature::Port& Signature::PortAt(const std::vector<Port>& ports, size_t position,
                                         const char* kind) const {
  if (position < ports.size()) return ports[position];
  if (!ports.empty() && ports.back().repeats) return ports.back();
  Fail("invalid-node", "`%s` is supported with at most %s, not %d", op_,
       CountOf(std::ssize(ports), kind), position + 1);
}

Types Signature::Infer(const Inference& node) const {
  CheckNumbering(node);
  std::map<std::string, DType> bound = {{"bool", kBool}, {"u8", kU8},   {"i32", kI32},
                                        {"i64", kI64},   {"f32", kF32}, {"string", kString}};
  const auto& positions = node.Get<Dims>(kPositionsAttribute);
  for (int64_t i = 0; i < std::ssize(inputs_); ++i) {
    if (inputs_[i].is_optional || std::ranges::count(positions, i) > 0) continue;
    Fail("invalid-node", "`%s` needs its input %d", op_, i);
  }
  for (size_t i = 0; i < positions.size(); ++i) {
    const std::string& variable = PortAt(inputs_, positions[i], "input").alternatives.front();
    if (variable == "_") continue;
    DType& wanted = bound[variable];
    if (wanted == DType::kUnknown) wanted = node[i].dtype;
    if (node[i].dtype != DType::kUnknown && node[i].dtype != wanted) {
      Fail("type-mismatch", "input %d of `%s` must hold %s, not %s", positions[i], op_,
           ToString(wanted), ToString(node[i].dtype));
    }
  }
  if (bound.contains("T")) bound["flipped"] = bound["T"] == kString ? kI64 : kString;

  const auto settle = [&](const Port& port) {
    for (const std::string& name : port.alternatives) {
      if (const auto known = bound.find(name); known != bound.end()) return known->second;
      const DType dtype = TypeInAttribute(node.attributes, name);
      if (dtype != DType::kUnknown) return dtype;
    }
    Fail("invalid-node", "`%s` needs the attribute `%s`", op_, port.alternatives.front());
  };
  Types outputs;
  for (int64_t i = 0; i < node.Get<int64_t>(kOutputsAttribute); ++i) {
    outputs.push_back({settle(PortAt(outputs_, i, "output"))});
  }
  return outputs;
}

}  // namespace sluice::onnx

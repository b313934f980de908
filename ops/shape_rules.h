// What the composites share in working out shapes, beyond ops/primitives/type_rules.h.

#pragma once

#include "frontend/op_def.h"
#include "ops/primitives/primitives.h"

namespace sluice {

// `shape` has at least so many axes. An unknown rank stays so.
inline Shape WithoutLastAxes(const Shape& shape, int count) {
  return shape.has_rank() ? std::vector(shape.dims().begin(), shape.dims().end() - count) : shape;
}

// An op whose rule says it all: it expands to a reshape of its first input to that shape.
inline const OpDef& RegisterReshaping(const char* name, AttributeSpecs attributes,
                                      Shape (*rule)(const Inference&)) {
  const auto infer = [=](const Inference& op) { return TensorType{op[0].dtype, rule(op)}; };
  const auto expand = [=](const Expansion& op) {
    return primitive::Reshape(op[0], rule({TypesOf(op.inputs), op.attributes}).symbolic_sizes());
  };
  return RegisterComposite(name, std::move(attributes), infer, expand);
}

}  // namespace sluice

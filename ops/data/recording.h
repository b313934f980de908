// What the API's datasets, iterators and queues share in making their nodes.

#pragma once

#include <functional>
#include <vector>

#include "ops/data/data_ops.h"

namespace sluice::data {

// A request for a node that gives a token. What `check` throws is the node's defect.
Call TokenCall(Op op, std::vector<Value> inputs, Attributes attributes, Location location,
               std::function<void()> check = nullptr);

// Adds such a node outside all regions.
Value AddAtTopLevel(NodeStore& store, const Call& call);

// Throws unless the values are integer or bool scalars that `op` may take.
void CheckNumberInputs(Op op, std::span<const Value> numbers);

// Throws unless there is a part, and no name is there twice.
void CheckNames(const std::vector<FeatureType>& types);
// That, and each is of a type that tensors can have.
void CheckDeclared(const std::vector<FeatureType>& types);

// A dimension's name ties together the feeds of one run, which elements are not.
Shape WithoutNames(const Shape& shape);
Shape WithFirstAxis(const Dim& first, const Shape& shape);
// Of anything but a scalar.
Shape WithoutFirstAxis(const Shape& shape);

// The outputs of a node that gives an element, with the names of its parts.
Features AddElement(NodeStore& store, Call call, const std::vector<FeatureType>& types,
                    const std::function<void()>& check = nullptr);

uint64_t SeedFor(NodeStore& store, std::optional<uint64_t> given);

}  // namespace sluice::data

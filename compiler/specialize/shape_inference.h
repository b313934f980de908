#pragma once

#include <map>
#include <vector>

#include "compiler/check/request.h"

namespace sluice {

struct InferredShapes {
  // Of the tensors that could be expanded. A size that is one of a feed's has that one's name.
  std::map<ValueKey, Shape> shapes;
  std::vector<Diagnostic> errors;
  // Whether the sizes' expressions have decided all. Otherwise, a known size may hold only for the
  // sizes and values that the feeds had.
  bool is_general = false;
};

// `declared` has a shape for each feed, which says what is open. The request's sizes are examples.
InferredShapes InferShapes(Request request, const std::vector<Shape>& declared);

}  // namespace sluice

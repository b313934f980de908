#include "compiler/specialize/shape_inference.h"

#include "compiler/specialize/specializer.h"

namespace sluice {

InferredShapes InferShapes(Request request, const std::vector<Shape>& declared) {
  std::map<std::string, int> named;
  int symbols = 0;
  bool has_open_ones = true;
  for (size_t i = 0; i < declared.size(); ++i) {
    Request::Feed& feed = request.feeds[i];
    for (const Dim& dim : declared[i].dims()) {
      has_open_ones &= dim.is_known() || feed.type.dims[feed.symbols.size()] > 1;
      const int symbol =
          dim.name().empty() ? ++symbols : named.try_emplace(dim.name(), ++symbols).first->second;
      feed.symbols.push_back(dim.is_known() ? 0 : symbol);
    }
  }
  const auto space = std::make_shared<symbolic::SizeSpace>();
  const NeededNodes needed(request);
  Specializer::Progress progress = Specializer(request, needed, nullptr, space).Explore();

  std::map<int64_t, std::string> names;  // By the number of the expression.
  const auto number_of = [&](const Dim& dim) {
    return symbolic::SizeSpace::NumberOf(space->Resolve(dim.symbolic_size()));
  };
  for (size_t i = 0; i < declared.size(); ++i) {
    const Shape& fed = progress.expansions.at(KeyOf(request.feeds[i].value)).shape;
    for (int axis = 0; axis < std::min(fed.rank(), declared[i].rank()); ++axis) {
      if (!declared[i][axis].name().empty())
        names.emplace(number_of(fed[axis]), declared[i][axis].name());
    }
  }
  InferredShapes inferred = {
      .errors = std::move(progress.errors),
      .is_general = has_open_ones && space->first_to_pin() == nullptr && !progress.assumes_feeds};
  for (const auto& [key, expansion] : progress.expansions) {
    if (!expansion.is_tensor) continue;
    std::vector<Dim> dims;
    for (const Dim& dim : expansion.shape.dims()) {
      const int64_t number = number_of(dim);
      dims.push_back(number == 0 ? Dim(dim.symbolic_size().example()) : Dim(names[number]));
    }
    inferred.shapes.emplace(key, dims);
  }
  return inferred;
}

}  // namespace sluice

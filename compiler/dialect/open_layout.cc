#include "compiler/dialect/open_layout.h"

#include "compiler/dialect/dialect.h"

namespace sluice::ir {
namespace {

// A tensor type, as that can hold open sizes.
constexpr const char* kBytesAttribute = "sluice.open_bytes";
constexpr const char* kFirstsAttribute = "sluice.open_firsts";
constexpr const char* kEndsAttribute = "sluice.open_ends";

}  // namespace

void OpenLayout::WriteTo(mlir::Operation* function) const {
  if (bytes.empty()) return;
  mlir::Builder builder(function);
  function->setAttr(kBytesAttribute, mlir::TypeAttr::get(TensorOf(builder.getI8Type(), bytes)));
  function->setAttr(kFirstsAttribute, builder.getDenseI64ArrayAttr(firsts));
  function->setAttr(kEndsAttribute, builder.getDenseI64ArrayAttr(ends));
}

OpenLayout OpenLayout::Of(mlir::Operation* function) {
  const auto type = function->getAttrOfType<mlir::TypeAttr>(kBytesAttribute);
  if (!type) return {};
  const auto list = [&](const char* name) {
    return function->getAttrOfType<mlir::DenseI64ArrayAttr>(name).asArrayRef().vec();
  };
  return {SizesOf(mlir::cast<mlir::RankedTensorType>(type.getValue())), list(kFirstsAttribute),
          list(kEndsAttribute)};
}

// A buffer starts where the last of the tensors that must lie before it ends.
std::vector<int64_t> OpenLayout::EmitDistances(symbolic::SizeProgramBuilder& sizes) const {
  using Op = symbolic::SizeProgram::Op;
  if (firsts.empty()) return sizes.EntriesOf(bytes);
  const int64_t zero = sizes.EntryOf(Size(0));
  std::vector<int64_t> starts(firsts.back() + 2, zero);
  const auto raise = [&](int64_t buffer, int64_t least) {
    int64_t& start = starts[buffer];
    start = start == zero ? least : sizes.Append(Op::kLarger, start, least);
  };
  std::vector<int64_t> distances;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const int64_t buffer = firsts[i];
    raise(ends[i], sizes.Append(Op::kAdd, starts[buffer], sizes.EntryOf(bytes[i])));
    if (i + 1 < bytes.size() && firsts[i + 1] == buffer) continue;
    raise(buffer + 1, starts[buffer]);
    const int64_t negated = sizes.Append(Op::kMultiply, starts[buffer], sizes.EntryOf(Size(-1)));
    distances.push_back(sizes.Append(Op::kAdd, starts[buffer + 1], negated));
  }
  return distances;
}

}  // namespace sluice::ir

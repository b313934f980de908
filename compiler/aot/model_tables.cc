#include "compiler/aot/model_tables.h"

#include "compiler/aot/c_names.h"
#include "compiler/aot/table_writer.h"
#include "executor/cuda/schedule.h"
#include "executor/library/processor.h"
#include "executor/library/tables.h"
#include "frontend/hidden_variables.h"
#include "llvm/ADT/Sequence.h"

namespace sluice::aot {
namespace {

using Fields = TableWriter::Fields;

// Gives the offset of so many more bytes in a block. A GPU needs the greater alignment.
int64_t Reserve(int64_t& block_bytes, int64_t bytes) {
  return std::exchange(block_bytes,
                       block_bytes + static_cast<int64_t>(llvm::alignTo(bytes, cuda::kAlignment)));
}

class Tables {
 public:
  Tables(ModelCode& model, llvm::Module& module) : model_(model), out_(module) {
    for (const auto& [variable, value] : model.variables)
      variable_numbers_.emplace(variable, variable_numbers_.size());
  }

  llvm::Constant* Write() {
    LibraryDescription& description = model_.description;
    const Fields functions = out_.Array(llvm::seq(model_.functions.size()), [&](size_t i) {
      return Function(model_.functions[i], description.functions[i]);
    });
    const Fields variables = out_.Array(model_.variables, [&](const auto& variable) {
      return Variable(*variable.first, variable.second);
    });
    description.weight_bytes = out_.weight_bytes();
    uint64_t features = 0;
    for (size_t i = 0; i < std::size(support::kFeatures); ++i) {
      if (llvm::is_contained(description.features, support::kFeatures[i].name))
        features |= uint64_t{1} << i;
    }
    llvm::Constant* open = out_.Function(is_on_host() ? "SluiceOpenCpu" : "SluiceOpenGpu");
    return out_.AddressOf(out_.Record<support::Model>(open, description.cpu, features,
                                                      model_.is_threaded, functions, variables,
                                                      arena_bytes_, buffers_, tapes_, sizes_));
  }

 private:
  bool is_on_host() const { return model_.description.device == Device::kCpu; }

  Fields Variable(const Node& node, const Tensor& value) {
    const bool is_seed = IsFreshSeed(node);
    const bool is_zeros =
        is_seed || llvm::all_of(value.bytes(), [](std::byte x) { return x == std::byte{}; });
    return out_.Record<support::Variable>(node.name, ToString(value.type()), value.bytes().size(),
                                          is_zeros ? out_.Null() : out_.Weight(value), is_seed);
  }

  Fields Function(const CompiledFunction& code, const LibraryDescription::Function& function) {
    const size_t inputs = function.inputs.size();
    const Fields ports = out_.Array(llvm::seq(inputs + function.outputs.size()), [&](size_t i) {
      const auto& port = i < inputs ? function.inputs[i] : function.outputs[i - inputs];
      const RowLayout rows = code.layouts.empty() ? RowLayout() : code.layouts[i];
      return out_.Record<support::Port>(
          Printable(port.name), ToString(function.TypeOf(port)), SizeOf(CountedType(port.dtype)),
          rows.groups, rows.row_elements * SizeOf(CountedType(port.dtype)), port.sizes[0].size(),
          SizeOf(port.dtype) / SizeOf(CountedType(port.dtype)));
    });
    const Fields variants = out_.Array(llvm::seq(code.variants.size()), [&](size_t i) {
      return Variant(code.variants[function.has_open_sizes ? i : code.variants.size() - 1 - i],
                     code.layouts);
    });
    return out_.Record<support::Function>(
        Printable(function.name), ports, inputs, variants, function.largest_batch,
        out_.Array(code.bound_sizes),
        std::ranges::max_element(code.variants, {}, &aot::Variant::stage)->stage + 1);
  }

  Fields Variant(const aot::Variant& variant, const std::vector<RowLayout>& layouts) {
    int64_t arena_bytes = 0;
    if (is_on_host()) {
      Reserve(arena_bytes,
              std::max(variant.run.arena_bytes,
                       variant.precomputation ? variant.precomputation->arena_bytes : 0));
    }
    const Fields ports = out_.Array(llvm::seq(variant.ports.size()), [&](size_t i) {
      const int64_t bytes = variant.ports[i].bytes();
      const bool is_staged = !layouts.empty() && layouts[i].groups > 1;
      return out_.Record<support::Extent>(bytes, Reserve(arena_bytes, is_staged ? bytes : 0));
    });
    arena_bytes_ = std::max(arena_bytes_, arena_bytes);
    const Fields variables = out_.Array(variant.variables, [&](const auto& use) {
      return out_.Record<support::VariableUse>(variable_numbers_.at(use.first), use.second);
    });
    int64_t precomputed_bytes = 0;
    const Fields precomputed = out_.Array(variant.precomputed, [&](const BufferType& type) {
      return Reserve(precomputed_bytes, type.bytes());
    });
    const size_t buffers =
        1 + variant.ports.size() + variant.variables.size() + variant.precomputed.size();
    llvm::Constant* precomputation =
        variant.precomputation ? Code(*variant.precomputation, buffers) : out_.Null();
    llvm::Constant* run = Code(variant.run, buffers);
    return out_.Record<support::Variant>(
        variants_++, variant.batch, ports, variables, precomputed, precomputed_bytes,
        precomputation, run, variant.open ? OpenSizes(variant, *variant.open) : out_.Null());
  }

  llvm::Constant* OpenSizes(const aot::Variant& variant, const Program::OpenSizes& open) {
    // The next stage's count is put into the table before that stage has a variant.
    sizes_ = std::max(sizes_, open.program.inputs + std::ssize(open.program.instructions) + 2);
    const Fields instructions = out_.Array(open.program.instructions, [&](const auto& each) {
      return out_.Record<support::SizeInstruction>(static_cast<int64_t>(each.op), each.a, each.b);
    });
    const size_t first = variant.ports.size() - open.fetches.size();
    const Fields results = out_.Array(llvm::seq(open.fetches.size()), [&](size_t i) {
      return out_.Record<support::Result>(SizeOf(variant.ports[first + i].dtype),
                                          out_.Array(open.fetches[i]));
    });
    const StageEnd end = variant.stage_end.value_or(StageEnd{support::Selector::kNone, 0});
    return out_.AddressOf(out_.Record<support::OpenSizes>(
        variant.stage, instructions, variant.run.arena_bytes, out_.Array(variant.run.open_buffers),
        results, static_cast<int64_t>(end.selector), end.operands));
  }

  llvm::Constant* Code(const aot::Code& code, size_t buffers) {
    buffers_ = std::max(buffers_, buffers + code.open_buffers.size() + code.constants.size());
    tapes_ = std::max(tapes_, code.tapes);
    llvm::Constant* step = is_on_host() ? out_.Function(code.step) : out_.Null();
    const Fields kernels =
        out_.Array(code.kernels, [&](const std::string& symbol) { return out_.Function(symbol); });
    const Fields constants = out_.Array(code.constants, [&](const Tensor& constant) {
      return out_.Record<support::Array<char>>(out_.Weight(constant), constant.bytes().size());
    });
    const Fields checks =
        out_.Array(code.checks, [&](const Wording& check) { return Check(check); });
    const Fields lines = out_.Array(
        code.lines, [&](const Wording& line) { return Report(line, line.message, "", 0); });
    return out_.AddressOf(out_.Record<support::Code>(step, kernels, out_.Bytes(code.schedule),
                                                     constants, checks, lines));
  }

  // The operands go at the end of the headline.
  Fields Check(const Wording& check) {
    const std::string text =
        ToText({{.code = check.code, .message = check.message, .subjects = {check.subject}}});
    std::vector<Subject>& checks = model_.description.checks;
    const auto [entry, is_new] = check_numbers_.emplace(check.subject.node, checks.size());
    if (is_new) checks.push_back(check.subject);
    const size_t headline = text.find('\n');
    return Report(check, text.substr(0, headline), text.substr(headline), entry->second);
  }

  Fields Report(const Wording& wording, const std::string& before, const std::string& after,
                size_t number) {
    const auto operand = [&](const Wording::Operand& x) {
      const DType dtype = x.type.dtype;
      return out_.Record<support::Operand>(
          ToString(dtype), SizeOf(dtype),
          out_.Array(x.open_dims.empty() ? x.type.dims : x.open_dims), !x.open_dims.empty(),
          x.placement.buffer, x.placement.offset);
    };
    const Fields operands = out_.Array(wording.operands, operand);
    const Fields iterations = out_.Array(wording.iterations, [&](const auto& each) {
      return out_.Record<support::LoopIteration>(Printable(each.first), operand(each.second));
    });
    support::Shown shown = support::Shown::kValues;
    if (wording.code == "division-by-zero") shown = support::Shown::kZeroDivisor;
    if (wording.limit) shown = support::Shown::kIndexOutOfRange;
    return out_.Record<support::Report>(before, operands, static_cast<int64_t>(shown),
                                        wording.limit.value_or(0), after, iterations, number);
  }

  ModelCode& model_;
  TableWriter out_;
  std::map<const Node*, size_t> variable_numbers_;
  std::map<std::string, size_t> check_numbers_;  // By node.
  int64_t variants_ = 0;
  int64_t arena_bytes_ = 0;
  size_t buffers_ = 0;
  int64_t tapes_ = 0;
  int64_t sizes_ = 0;
};

}  // namespace

llvm::Constant* WriteTables(ModelCode& model, llvm::Module& module) {
  return Tables(model, module).Write();
}

}  // namespace sluice::aot

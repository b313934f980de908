#include "compiler/cuda/schedule_builder.h"

#include "compiler/cuda/count_loops.h"
#include "compiler/cuda/library_calls.h"
#include "compiler/dialect/segment_layout.h"
#include "core/diagnostics/error.h"
#include "llvm/ADT/TypeSwitch.h"

namespace sluice::cuda {
namespace {

// A check's operands go to the host in every run, unless they are more than this.
constexpr int64_t kMaxTestBytes = 64 << 10;

template <typename Description>
int64_t NumberIn(std::vector<Description>& distinct, const Description& description) {
  const int64_t number = std::ranges::find(distinct, description) - distinct.begin();
  if (number == std::ssize(distinct)) distinct.push_back(description);
  return number;
}

class ScheduleBuilder {
 public:
  ScheduleBuilder(mlir::func::FuncOp function, Segment& segment,
                  symbolic::SizeProgramBuilder* sizes, CallsOf calls_of)
      : function_(function),
        segment_(segment),
        sizes_(sizes),
        layout_(function, segment, sizes),
        calls_of_(calls_of) {}

  Schedule Build() {
    schedule_.arena_bytes = segment_.arena_bytes;
    for (const int64_t entry : segment_.open_buffers) schedule_.open_buffers.push_back(-entry - 1);
    schedule_.tapes = segment_.tapes;
    schedule_.commands = CommandsOf(function_.front());
    return std::move(schedule_);
  }

 private:
  std::vector<Command> CommandsOf(mlir::Block& block) {
    std::vector<Command> outer = std::exchange(commands_, {});
    Add(block);
    return std::exchange(commands_, std::move(outer));
  }

  void Add(mlir::Block& block, int64_t iteration = 0) {
    for (mlir::Operation& op : block) {
      llvm::TypeSwitch<mlir::Operation*>(&op)
          .Case<ir::FusionOp, ir::GemmOp, ir::LibraryConvolutionOp, ir::AssertOp, ir::BranchOp,
                ir::LoopOp>([&](auto known) { Add(known); })
          .Case([&](ir::EntryOp entry) {
            const Range table = At(entry.getTable());
            const int64_t bytes = ir::NumBytes(entry);
            entries_[entry] = {table.buffer, table.offset + (iteration * bytes), bytes};
          })
          .Case([&](ir::PrintOp print) {
            commands_.push_back({Print{std::ssize(segment_.lines), AtAll(print.getOperands())}});
            segment_.lines.push_back(layout_.Describe(print));
          })
          .Case([&](ir::AllReduceOp sum) {
            commands_.push_back({AllReduce{std::ssize(segment_.exchanges), ElementOf(sum),
                                           At(sum.getInput()), At(sum)}});
            segment_.exchanges.push_back(layout_.Describe(sum));
          })
          .Case([&](ir::CustomCallOp call) {
            throw Error(ir::SegmentLayout::DescribeLaunch(call).blame(
                {.code = "unsupported-op",
                 .message =
                     "the custom op `" + call.getCallee().str() + "` runs on the CPU alone"}));
          })
          .Case([&](ir::RecordOp record) {
            commands_.push_back({Record{record.getTapeAttr().getInt(), At(record.getValue())}});
          })
          .Case([&](ir::RecallOp recall) {
            const int64_t tape = recall.getTapeAttr().getInt();
            commands_.push_back({Recall{tape, At(recall.getIteration()), At(recall)}});
          });
    }
  }

  void Add(ir::FusionOp fusion) {
    const FusionCalls& calls = calls_of_(fusion);
    const int64_t launch = LaunchOf(fusion, calls.kind, calls.flops);
    for (const KernelCall& kernel : calls.kernels)
      Add({kernel, AtAll(fusion.getInputs()), AtAll(fusion.getResults()), launch});
  }

  void Add(ir::GemmOp op) {
    const Gemm gemm = Describe(op, [&](Size size) { return ToAmount(size, sizes_); });
    std::vector<Range> inputs = AtAll(op.getOperands());
    for (const auto [input, operand, start] : llvm::zip(inputs, op.getOperands(), StartsOf(op))) {
      input.offset = ToAmount(input.offset + start, sizes_);
      input.bytes = ToAmount(ir::TotalBytes(operand) - start, sizes_);
    }
    const int64_t flops = 2 * ir::TotalSize(op).example() * op.getDepthAttr().getInt();
    Add({GemmCall{NumberIn(schedule_.gemms, gemm)},
         inputs,
         {At(op)},
         LaunchOf(op, "cublas", flops)});
  }

  void Add(ir::LibraryConvolutionOp op) {
    const Convolution convolution = Describe(op, [&](Size size) { return ToAmount(size, sizes_); });
    const int64_t flops =
        2 * ir::Product(op.getOutput()) * ir::Product(op.getFilter().drop_front());
    Add({ConvolutionCall{NumberIn(schedule_.convolutions, convolution)},
         AtAll(op.getOperands()),
         {At(op)},
         LaunchOf(op, "cudnn", flops)});
  }

  // Kernels cannot fail, so the run goes on past a check until it would change a variable.
  void Add(ir::AssertOp op) {
    const auto [entry, is_new] = numbers_.try_emplace(op, std::ssize(segment_.checks));
    if (is_new) segment_.checks.push_back(layout_.Describe(op));
    const std::vector<Range> operands = AtAll(op.getOperands());
    Size bytes = 0;
    for (const mlir::Value operand : op.getOperands()) bytes += ir::TotalBytes(operand);
    if (bytes > kMaxTestBytes) {
      commands_.push_back({Check{entry->second, operands}});
      return;
    }
    Add({Test{entry->second}, operands});
    may_have_failed_ = true;
  }

  void Add(ir::BranchOp op) {
    Branch branch = {At(op.getSelector())};
    bool any_may_fail = false;
    for (mlir::Region& region : op.getBranches()) {
      may_have_failed_ = false;
      branch.branches.push_back(CommandsOf(region.front()));
      any_may_fail |= may_have_failed_;
    }
    commands_.push_back({std::move(branch)});
    may_have_failed_ = any_may_fail;
  }

  void Add(ir::LoopOp op) {
    if (const auto trips = op->getAttrOfType<mlir::IntegerAttr>(kTripsAttribute)) {
      for (int64_t i = 0; i < trips.getInt(); ++i) Add(*op.getBody(), i);
      return;
    }
    std::vector<Command> body = CommandsOf(*op.getBody());
    commands_.push_back({Loop{At(op.getEnter()), At(op.getBody()->getTerminator()->getOperand(0)),
                              std::move(body)}});
    may_have_failed_ = false;
  }

  void Add(Work work) {
    const auto is_variable = [&](const Range& output) {
      return output.buffer > 0 && std::cmp_less_equal(output.buffer, function_.getNumArguments());
    };
    if (std::ranges::any_of(work.outputs, is_variable) && std::exchange(may_have_failed_, false))
      commands_.emplace_back(Settle());
    if (commands_.empty() || !std::holds_alternative<Batch>(commands_.back().what))
      commands_.emplace_back(Batch());
    std::get<Batch>(commands_.back().what).works.push_back(std::move(work));
  }

  int64_t LaunchOf(mlir::Operation* op, const std::string& kind, int64_t flops) {
    const auto [entry, is_new] = numbers_.try_emplace(op, std::ssize(segment_.launches));
    if (is_new) {
      Launch& launch = segment_.launches.emplace_back(ir::SegmentLayout::DescribeLaunch(op));
      launch.kind = kind;
      launch.flops = flops;
    }
    return entry->second;
  }

  Range At(mlir::Value tensor) const {
    if (const auto entry = entries_.find(tensor); entry != entries_.end()) return entry->second;
    const auto [buffer, offset] = layout_.PlacementOf(tensor);
    return {buffer, offset, ToAmount(ir::TotalBytes(tensor), sizes_)};
  }

  std::vector<Range> AtAll(mlir::ValueRange tensors) const {
    std::vector<Range> ranges;
    for (const mlir::Value tensor : tensors) ranges.push_back(At(tensor));
    return ranges;
  }

  mlir::func::FuncOp function_;
  Segment& segment_;
  symbolic::SizeProgramBuilder* sizes_;
  ir::SegmentLayout layout_;
  CallsOf calls_of_;
  Schedule schedule_;
  std::vector<Command> commands_;  // Of the innermost open block.
  bool may_have_failed_ = false;
  llvm::DenseMap<mlir::Value, Range> entries_;  // In the iteration that is being written out.
  llvm::DenseMap<mlir::Operation*, int64_t> numbers_;  // Of launches and checks.
};

}  // namespace

Amount ToAmount(Size size, symbolic::SizeProgramBuilder* sizes) {
  return size.is_constant() ? size.example() : -sizes->EntryOf(size) - 1;
}

Schedule BuildSchedule(mlir::func::FuncOp function, Segment& segment,
                       symbolic::SizeProgramBuilder* sizes, CallsOf calls_of) {
  return ScheduleBuilder(function, segment, sizes, calls_of).Build();
}

}  // namespace sluice::cuda

#include "compiler/cpu/backend.h"

#include "compiler/codegen/fusion_numbering.h"
#include "compiler/codegen/translation.h"
#include "compiler/cpu/fusion_index.h"
#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/lower.h"
#include "compiler/cpu/machine_code.h"
#include "compiler/cpu/step_builder.h"
#include "compiler/dialect/segment_layout.h"
#include "compiler/passes/concurrent_loops.h"
#include "compiler/passes/parallel.h"
#include "compiler/passes/passes.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/SaveAndRestore.h"

namespace sluice::cpu {
namespace {

// Handing work to another thread and hearing back costs a microsecond or so.
constexpr int64_t kCyclesWorthSharing = 6000;
constexpr int64_t kCyclesPerGrain = 2000;
constexpr int64_t kBytesPerCycle = 32;
// Loops side by side wait for the longest, which their sizes do not show, so a tie is not enough.
constexpr double kGainWorthAThread = 1.03;
// Fewer launches in a row compile about as fast as the loop over their table.
constexpr size_t kLaunchesWorthATable = 12;

Size CyclesOf(ir::FusionOp fusion, const KernelWork& work, const Target& target) {
  return (work.flops / (2 * target.Lanes(kF32))) +
         (ir::SegmentLayout::BytesTouched(fusion) / kBytesPerCycle);
}

// How many tasks a thread should take at once, if the launch is worth sharing at all. Where only a
// run can tell that it is not, the grain is all its tasks.
std::optional<Size> GrainOf(Size cycles, Size tasks) {
  if (Same(tasks, 1) || AlwaysLess(cycles, kCyclesWorthSharing)) return std::nullopt;
  const Size grains = Smaller(cycles / kCyclesWorthSharing, 1) * (cycles / kCyclesPerGrain);
  return Larger(tasks / Larger(grains, 1), 1);
}

bool HasOpenSizes(ir::FusionOp fusion) { return ir::AnyOp(fusion, ir::HasOpenSizes); }

// Puts the ops of a planned function into its step, and their descriptions into the segment.
class StepEmitter {
 public:
  // `kernel_of` gives the number of a fusion's kernel, and how that is called.
  using KernelOf = llvm::function_ref<std::pair<size_t, const KernelWork*>(ir::FusionOp)>;

  StepEmitter(mlir::func::FuncOp function, Segment& segment, KernelOf kernel_of,
              const Target& target, int threads, bool profile, symbolic::SizeProgramBuilder* sizes)
      : segment_(segment),
        layout_(function, segment, sizes),
        step_(function.getContext(), sizes),
        kernel_of_(kernel_of),
        target_(target),
        threads_(threads),
        profile_(profile) {
    Emit(function.front());
  }

  mlir::OwningOpRef<mlir::ModuleOp> Finish() { return step_.Finish(); }

 private:
  void Emit(mlir::Block& block) {
    const auto at = [&](mlir::Value value) { return layout_.PlacementOf(value); };
    std::vector<KernelCall> calls;  // Those that wait to be emitted together.
    for (mlir::Operation& op : block) {
      if (ir::JoinsPreviousLoop(&op) || mlir::isa<ir::ConstantOp, ir::WeightOp>(op) ||
          ir::IsView(&op))
        continue;
      if (auto fusion = mlir::dyn_cast<ir::FusionOp>(op)) {
        calls.push_back(AddLaunch(fusion));
        if (profile_) {
          EmitLaunches(std::exchange(calls, {}), block);
          step_.TellHost(HostSlot::kLaunchDone, std::ssize(segment_.launches) - 1);
        }
        continue;
      }
      EmitLaunches(std::exchange(calls, {}), block);
      llvm::TypeSwitch<mlir::Operation*>(&op)
          .Case([&](ir::AssertOp assertion) {
            step_.Check(at(assertion.getCondition()), std::ssize(segment_.checks));
            segment_.checks.push_back(layout_.Describe(assertion));
          })
          .Case([&](ir::PrintOp print) {
            step_.TellHost(HostSlot::kPrint, std::ssize(segment_.lines));
            segment_.lines.push_back(layout_.Describe(print));
          })
          .Case([&](ir::AllReduceOp sum) {
            step_.AskHost(HostSlot::kAllReduce, std::ssize(segment_.exchanges));
            segment_.exchanges.push_back(layout_.Describe(sum));
          })
          .Case([&](ir::CustomCallOp call) {
            step_.AskHost(HostSlot::kCustomCall, std::ssize(segment_.custom_calls));
            segment_.custom_calls.push_back(layout_.Describe(call));
            if (!profile_) return;
            step_.TellHost(HostSlot::kLaunchDone, std::ssize(segment_.launches));
            segment_.launches.emplace_back(ir::SegmentLayout::DescribeLaunch(call)).kind = "custom";
          })
          .Case([&](ir::RecordOp record) {
            step_.Record(record.getTapeAttr().getInt(), at(record.getIteration()),
                         at(record.getValue()), ir::TotalBytes(record.getValue()));
          })
          .Case([&](ir::RecallOp recall) {
            step_.Recall(recall.getTapeAttr().getInt(), at(recall.getIteration()), at(recall),
                         ir::TotalBytes(recall));
          })
          .Case([&](ir::BranchOp branch) {
            step_.Branch(at(branch.getSelector()), ir::DTypeOf(branch.getSelector()),
                         branch.getNumRegions(),
                         [&](int64_t i) { Emit(branch.getBranches()[i].front()); });
          })
          .Case([&](ir::LoopOp loop) { EmitLoopsFrom(loop); });
    }
    EmitLaunches(calls, block);
  }

  // In a loop, each launch is code of its own, as its kernel may take only nanoseconds.
  void EmitLaunches(const std::vector<KernelCall>& calls, mlir::Block& block) {
    mlir::Operation* owner = block.getParentOp();
    const bool is_repeated = mlir::isa<ir::LoopOp>(owner) || owner->getParentOfType<ir::LoopOp>();
    if (calls.size() >= kLaunchesWorthATable && !is_repeated) return step_.LaunchFromTable(calls);
    for (const KernelCall& call : calls) step_.Launch(call);
  }

  void EmitLoopsFrom(ir::LoopOp first) {
    segment_.has_loops = true;
    std::vector<ir::LoopOp> loops = {first};
    while (ir::JoinsPreviousLoop(loops.back()->getNextNode()))
      loops.push_back(mlir::cast<ir::LoopOp>(loops.back()->getNextNode()));
    const auto emit = [&](int64_t i) {
      mlir::Block& body = *loops[i].getBody();
      step_.Loop(layout_.PlacementOf(loops[i].getEnter()),
                 layout_.PlacementOf(body.getTerminator()->getOperand(0)), [&] { Emit(body); });
    };
    // A profile times one launch after another.
    if (loops.size() > 1 && threads_ > 1 && !profile_ && AreFasterSideBySide(loops)) {
      const llvm::SaveAndRestore alone(threads_, 1);
      step_.SideBySide(std::ssize(loops), emit);
    } else {
      llvm::for_each(llvm::seq(std::ssize(loops)), emit);
    }
  }

  // Than with each of their kernels shared, for an iteration of each.
  bool AreFasterSideBySide(const std::vector<ir::LoopOp>& loops) const {
    int64_t shared = 0;
    std::vector<int64_t> busy(threads_);
    for (ir::LoopOp loop : loops) {
      int64_t& thread = *std::ranges::min_element(busy);
      loop.walk([&](ir::FusionOp fusion) {
        const KernelWork& work = *kernel_of_(fusion).second;
        const int64_t cycles = Estimate(CyclesOf(fusion, work, target_));
        const int64_t tasks = Estimate(work.tasks);
        thread += cycles;
        shared += GrainOf(cycles, tasks)
                      ? (cycles / std::min<int64_t>(threads_, tasks)) + kCyclesWorthSharing
                      : cycles;
      });
    }
    const int64_t longest = std::ranges::max(busy);
    return longest >= kCyclesPerGrain &&
           static_cast<double>(longest) * kGainWorthAThread < static_cast<double>(shared);
  }

  KernelCall AddLaunch(ir::FusionOp fusion) {
    const auto [kernel, work] = kernel_of_(fusion);
    Launch& launch = segment_.launches.emplace_back(ir::SegmentLayout::DescribeLaunch(fusion));
    launch.kind = work->kind;
    launch.flops = work->flops.example();
    std::vector<Placement> buffers;
    for (const mlir::Value input : fusion.getInputs())
      buffers.push_back(layout_.PlacementOf(input));
    for (const mlir::Value result : fusion.getResults())
      buffers.push_back(layout_.PlacementOf(result));
    return {static_cast<int64_t>(kernel), std::move(buffers), work,
            threads_ > 1 ? GrainOf(CyclesOf(fusion, *work, target_), work->tasks) : std::nullopt};
  }

  Segment& segment_;
  ir::SegmentLayout layout_;
  StepBuilder step_;
  KernelOf kernel_of_;
  const Target& target_;
  int threads_;
  bool profile_;
};

// "sluice.matmul.1f0c...", which a profiler shows, and no C name can equal.
std::string NameByContent(mlir::ModuleOp module, const std::string& kind) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream,
               mlir::OpPrintingFlags().assumeVerified().printGenericOpForm().useLocalScope());
  const auto digest = llvm::BLAKE3::hash<12>(llvm::arrayRefFromStringRef(text));
  return "sluice." + kind + "." + llvm::toHex(digest, /*LowerCase=*/true);
}

class CpuCode final : public codegen::Code {
 public:
  CpuCode(mlir::func::FuncOp function, const Target& target, int threads, bool profile,
          symbolic::SizeProgramBuilder* sizes)
      : function_(function), target_(target), threads_(threads), profile_(profile), sizes_(sizes) {
    codegen::LoadDialects(*function.getContext());
  }

  std::string Print(std::optional<CodeFormat> format) override;
  Segment Load() override;
  codegen::SavedSegment Save(codegen::Objects& objects) override;

 private:
  // Makes the modules, but for those of the kernels that `is_known`, whose work is set already.
  void Generate(llvm::function_ref<bool(size_t kernel)> is_known = nullptr);

  mlir::func::FuncOp function_;
  const Target& target_;
  int threads_;
  bool profile_;
  symbolic::SizeProgramBuilder* sizes_;  // Null unless some are open.
  codegen::FusionNumbering numbering_{function_};
  Segment segment_;
  std::vector<Kernel> kernels_{numbering_.distinct().size()};
  mlir::OwningOpRef<mlir::ModuleOp> step_;
  bool has_loops_ = ir::AnyOp(function_, llvm::IsaPred<ir::LoopOp>);
};

void CpuCode::Generate(llvm::function_ref<bool(size_t)> is_known) {
  ir::InParallel(function_.getContext(), kernels_.size(), [&](size_t i) {
    if (!is_known || !is_known(i))
      kernels_[i] = EmitKernel(numbering_.distinct()[i], target_, threads_);
  });
  const auto kernel_of = [&](ir::FusionOp fusion) {
    const size_t number = numbering_.NumberOf(fusion);
    return std::pair<size_t, const KernelWork*>(number, &kernels_[number].work);
  };
  step_ = StepEmitter(function_, segment_, kernel_of, target_, threads_, profile_, sizes_).Finish();
}

std::string CpuCode::Print(std::optional<CodeFormat> format) {
  Generate();
  const char* comment = format == CodeFormat::kLlvmIr ? "; " : "// ";
  std::vector<std::string> texts(kernels_.size() + 1);
  ir::InParallel(step_->getContext(), texts.size(), [&](size_t i) {
    const bool is_kernel = i < kernels_.size();
    mlir::ModuleOp module = is_kernel ? *kernels_[i].module : *step_;
    llvm::raw_string_ostream stream(texts[i]);
    stream << comment
           << (is_kernel ? "Kernel " + std::to_string(i) + ": " + kernels_[i].work.kind
                         : "The step")
           << "\n";
    if (format) {
      stream << Translate(module, target_, *format, /*optimize=*/is_kernel || has_loops_);
    } else {
      module.print(stream);
    }
  });
  return llvm::join(texts, "\n");
}

Segment CpuCode::Load() {
  std::vector<std::shared_ptr<const void>>& code = segment_.code;
  code.resize(kernels_.size() + 1);
  const FusionIndex index(target_, threads_);
  Generate([&](size_t i) {
    // The index has no room for the guards that a kernel with open sizes records.
    if (HasOpenSizes(numbering_.distinct()[i])) return false;
    std::optional<LoadedKernel> known = index.Find(numbering_.distinct()[i]);
    if (!known) return false;
    kernels_[i].work = std::move(known->work);
    code[i] = std::move(known->function);
    return true;
  });
  ir::InParallel(step_->getContext(), code.size(), [&](size_t i) {
    if (i == kernels_.size()) {
      code[i] = CompileAndLoad(*step_, kStepName, target_, /*optimize=*/has_loops_).function;
    } else if (code[i] == nullptr) {
      const LoadedCode loaded =
          CompileAndLoad(*kernels_[i].module, kKernelName, target_, /*optimize=*/true);
      if (!HasOpenSizes(numbering_.distinct()[i]))
        index.Add(numbering_.distinct()[i], kernels_[i].work, loaded.key);
      code[i] = loaded.function;
      kernels_[i].module = nullptr;
    }
  });
  const auto address = [&](size_t i) { return const_cast<void*>(code[i].get()); };
  for (size_t i = 0; i < kernels_.size(); ++i)
    segment_.kernels.push_back(reinterpret_cast<KernelFunction>(address(i)));
  segment_.step = reinterpret_cast<StepFunction>(address(kernels_.size()));
  return std::move(segment_);
}

codegen::SavedSegment CpuCode::Save(codegen::Objects& objects) {
  Generate();
  struct Missing {
    mlir::ModuleOp module;
    bool optimize;
    std::string* object;
  };
  std::vector<Missing> missing;
  const auto add = [&](mlir::ModuleOp module, const char* symbol, const std::string& kind,
                       bool optimize) {
    const auto [entry, is_new] = objects.try_emplace(NameByContent(module, kind));
    mlir::SymbolTable::setSymbolName(module.lookupSymbol(symbol), entry->first);
    if (is_new) missing.push_back({module, optimize, &entry->second});
    return entry->first;
  };
  codegen::SavedSegment named = {.segment = std::move(segment_),
                                 .step = add(*step_, kStepName, "step", /*optimize=*/has_loops_)};
  for (Kernel& kernel : kernels_)
    named.kernels.push_back(add(*kernel.module, kKernelName, kernel.work.kind, /*optimize=*/true));
  ir::InParallel(step_->getContext(), missing.size(), [&](size_t i) {
    *missing[i].object =
        Translate(missing[i].module, target_, CodeFormat::kObject, missing[i].optimize);
  });
  return named;
}

class CpuBackend final : public codegen::Backend {
 public:
  CpuBackend(Target target, Rounding rounding, int threads, bool profile)
      : target_(std::move(target)), rounding_(rounding), threads_(threads), profile_(profile) {}

  void Lower(mlir::func::FuncOp function) const override {
    LowerForCpu(function, target_, rounding_);
  }
  std::span<const DType> NarrowTypes() const override { return target_.NarrowTypes(); }
  void Plan(mlir::func::FuncOp function) const override {
    ir::GroupConcurrentLoops(function);
    ir::PlanMemory(function, {.overlaps_open_buffers = true});
  }
  std::unique_ptr<codegen::Code> Generate(mlir::func::FuncOp function,
                                          const codegen::CodeOptions& options) const override {
    return std::make_unique<CpuCode>(function, target_, threads_, profile_, options.sizes);
  }

 private:
  Target target_;
  Rounding rounding_;
  int threads_;
  bool profile_;
};

}  // namespace

std::unique_ptr<codegen::Backend> MakeBackend(Target target, Rounding rounding, int threads,
                                              bool profile) {
  return std::make_unique<CpuBackend>(std::move(target), rounding, threads, profile);
}

}  // namespace sluice::cpu

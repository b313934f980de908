#include "compiler/compilation.h"

#include "compiler/dialect/bridge.h"
#include "compiler/dialect/import.h"
#include "compiler/passes/parallel.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/ThreadPool.h"
#include "mlir/IR/Verifier.h"

namespace sluice {
namespace {

// A context is safe for several threads only if it has a pool, but LLVM's own aborts the process if
// it cannot start one. `InParallel` brings the threads.
class CallersThread final : public llvm::ThreadPoolInterface {
 public:
  void wait() override {}
  void wait(llvm::ThreadPoolTaskGroup&) override {}
  unsigned getMaxConcurrency() const override { return 1; }

 private:
  void asyncEnqueue(llvm::unique_function<void()> task, llvm::ThreadPoolTaskGroup*) override {
    task();
  }
};

// The last resort, for an allocation beyond the headroom. It may leak, where LLVM would abort.
void ThrowWhenLlvmLacksMemory() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
  });
}

}  // namespace

Compilation::Compilation(const Specialization& graph, const CompileOptions& options,
                         cpu::Target target)
    : backend_(BackendFor(options, std::move(target))), feeds_(graph.feeds.size()) {
  ThrowWhenLlvmLacksMemory();
  ir::CheckMayContinue();
  static auto* const pool = new CallersThread;
  if (options.threads > 1) context_.setThreadPool(*pool);
  if (graph.sizes && graph.sizes->is_open()) {
    space_ = graph.sizes.get();
    replacements_ = space_->replacements();
    sizes_.emplace(*space_);
    for (const Value fetch : graph.fetches)
      fetches_.push_back(sizes_->EntriesOf(PortSizesOf(fetch)));
  }
  module_ = ir::Import(context_, graph);
  context_.getLoadedDialect<ir::SluiceDialect>()->threads = options.threads;
}

bool Compilation::RunPasses(WeightCache& weights, std::string_view last) {
  for (const Stage& stage : PassStages().subspan(stages_done_)) {
    ir::CheckMayContinue();
    for (const mlir::func::FuncOp function : functions()) stage.run(function, {*backend_, weights});
    ++stages_done_;
    if (is_outdated()) return true;
    // Whoever asks for a stage has each one checked. A run checks only what becomes code.
    const bool checks = !last.empty() || &stage == &PassStages().back();
    if (checks && mlir::failed(mlir::verify(*module_)))
      Fail("internal", "the IR is not valid at the stage `%s`", stage.name);
    if (stage.name == last) return true;
  }
  return false;
}

std::optional<Program::OpenSizes> Compilation::FinishSizes() {
  if (!sizes_) return std::nullopt;
  return Program::OpenSizes{std::move(*sizes_).Finish(), std::move(fetches_)};
}

std::string Compilation::PrintIr() {
  std::map<int64_t, Size> open;
  module_->walk([&](mlir::Operation* op) {
    for (const mlir::Value tensor :
         llvm::concat<mlir::Value>(op->getOperands(), mlir::ValueRange(op->getResults()))) {
      for (const Size size : ir::SizesOf(tensor)) open[symbolic::SizeSpace::NumberOf(size)] = size;
    }
  });
  open.erase(0);
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (const auto& [number, size] : open)
    stream << "// Size " << number << " is " << ExpressionText(size) << ".\n";
  constexpr int64_t kMaxElementsShown = 16;
  module_->print(stream, mlir::OpPrintingFlags()
                             .elideLargeElementsAttrs(kMaxElementsShown)
                             .enableDebugInfo(true, true)
                             .useLocalScope());
  return text;
}

std::string Compilation::PrintWholeIr() {
  ir::InlineWeights(*module_);
  std::string text;
  llvm::raw_string_ostream stream(text);
  module_->print(stream);
  return text;
}

std::unique_ptr<codegen::Code> Compilation::GenerateCode(mlir::func::FuncOp function) {
  // What is precomputed from variables alone has no open sizes, and runs with no table of them.
  const bool is_run = function == functions().front();
  return backend_->Generate(function,
                            {feeds_, is_run, sizes_ && is_run ? &sizes_.value() : nullptr});
}

llvm::SmallVector<mlir::func::FuncOp> Compilation::functions() {
  return llvm::to_vector(module_->getOps<mlir::func::FuncOp>());
}

}  // namespace sluice

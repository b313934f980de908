#include "compiler/aot/model_object.h"

#include "compiler/aot/c_names.h"
#include "compiler/aot/description_format.h"
#include "compiler/aot/model_tables.h"
#include "compiler/cpu/machine_code.h"
#include "llvm/IR/IRBuilder.h"

namespace sluice::aot {
namespace {

// The functions that the header declares. Each calls one of support/entry_points.cc.
class EntryPoints {
 public:
  EntryPoints(llvm::Module& module, llvm::Constant* tables)
      : module_(module), tables_(tables), build_(module.getContext()) {}

  std::vector<std::string> Write(const LibraryDescription& library) && {
    const std::string& model = library.name;
    Forward(model + "_create", "SluiceCreate", int_, {pointer_, int_});
    Forward(model + "_destroy", "SluiceDestroy", build_.getVoidTy(), {pointer_});
    Forward(model + "_last_error", "SluiceLastError", pointer_, {});
    Forward(model + kCallSuffix, "SluiceCall", int_,
            {pointer_, size_, size_, pointer_, pointer_, pointer_});
    if (!library.variables.empty()) {
      Forward(model + "_get_variable", "SluiceGetVariable", int_,
              {pointer_, pointer_, pointer_, size_});
      Forward(model + "_set_variable", "SluiceSetVariable", int_,
              {pointer_, pointer_, pointer_, size_});
    }
    const std::vector<FunctionNames> names = NamesOf(library);
    for (size_t i = 0; i < names.size(); ++i) {
      const LibraryDescription::Function& function = library.functions[i];
      function.has_open_sizes ? WriteOpenFunction(i, names[i], function.inputs.size())
                              : WriteFunction(i, names[i], function.has_batch());
    }
    if (std::ranges::any_of(library.functions, &LibraryDescription::Function::has_open_sizes)) {
      Forward(model + kOpenCallSuffix, "SluiceCallOpen", int_,
              {pointer_, size_, pointer_, pointer_, pointer_, pointer_});
    }
    return std::move(exports_);
  }

 private:
  llvm::Function* Begin(const std::string& symbol, llvm::Type* result,
                        llvm::ArrayRef<llvm::Type*> parameters) {
    auto* function = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                            llvm::GlobalValue::ExternalLinkage, symbol, module_);
    build_.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", function));
    exports_.push_back(symbol);
    return function;
  }

  void End(const char* callee, std::vector<llvm::Value*> arguments) {
    arguments.insert(arguments.begin(), tables_);
    llvm::Type* result = build_.getCurrentFunctionReturnType();
    const auto types = llvm::map_to_vector(arguments, std::mem_fn(&llvm::Value::getType));
    llvm::Value* call = build_.CreateCall(
        module_.getOrInsertFunction(callee, llvm::FunctionType::get(result, types, false)),
        arguments);
    result->isVoidTy() ? build_.CreateRetVoid() : build_.CreateRet(call);
  }

  void Forward(const std::string& symbol, const char* callee, llvm::Type* result,
               llvm::ArrayRef<llvm::Type*> parameters) {
    std::vector<llvm::Value*> arguments;
    for (llvm::Argument& argument : Begin(symbol, result, parameters)->args())
      arguments.push_back(&argument);
    End(callee, arguments);
  }

  void WriteFunction(size_t number, const FunctionNames& names, bool has_batch) {
    std::vector<llvm::Type*> parameters = {pointer_};
    if (has_batch) parameters.push_back(size_);
    const size_t first = parameters.size();
    const size_t ports = names.ports.size();
    for (size_t i = 0; i < ports; ++i) parameters.insert(parameters.end(), {pointer_, size_});
    llvm::Function* function = Begin(names.symbol, int_, parameters);
    llvm::Value* buffers = build_.CreateAlloca(pointer_, build_.getInt64(ports));
    llvm::Value* counts = build_.CreateAlloca(size_, build_.getInt64(ports));
    llvm::Value* failed_check = build_.CreateAlloca(size_);
    for (size_t i = 0; i < ports; ++i) {
      llvm::Argument* buffer = function->getArg(first + (2 * i));
      build_.CreateStore(buffer, build_.CreateConstGEP1_64(pointer_, buffers, i));
      build_.CreateStore(std::next(buffer), build_.CreateConstGEP1_64(size_, counts, i));
    }
    llvm::Value* batch = build_.getInt64(1);
    if (has_batch) batch = function->getArg(1);
    End("SluiceCall",
        {function->getArg(0), build_.getInt64(number), batch, buffers, counts, failed_check});
  }

  void WriteOpenFunction(size_t number, const FunctionNames& names, size_t inputs) {
    std::vector<llvm::Type*> parameters = {pointer_};
    const size_t ports = names.ports.size();
    parameters.insert(parameters.end(), 2 * inputs, pointer_);
    for (size_t i = inputs; i < ports; ++i)
      parameters.insert(parameters.end(), {pointer_, size_, pointer_});
    llvm::Function* function = Begin(names.symbol, int_, parameters);
    llvm::Value* buffers = build_.CreateAlloca(pointer_, build_.getInt64(ports));
    llvm::Value* shapes = build_.CreateAlloca(pointer_, build_.getInt64(ports));
    llvm::Value* capacities = build_.CreateAlloca(size_, build_.getInt64(ports));
    llvm::Value* failed_check = build_.CreateAlloca(size_);
    llvm::Argument* next = function->arg_begin() + 1;
    for (size_t i = 0; i < ports; ++i) {
      build_.CreateStore(next++, build_.CreateConstGEP1_64(pointer_, buffers, i));
      if (i >= inputs) build_.CreateStore(next++, build_.CreateConstGEP1_64(size_, capacities, i));
      build_.CreateStore(next++, build_.CreateConstGEP1_64(pointer_, shapes, i));
    }
    End("SluiceCallOpen",
        {function->getArg(0), build_.getInt64(number), buffers, shapes, capacities, failed_check});
  }

  llvm::Module& module_;
  llvm::Constant* tables_;
  llvm::IRBuilder<> build_;
  llvm::Type* pointer_ = build_.getPtrTy();
  llvm::Type* size_ = build_.getInt64Ty();
  llvm::Type* int_ = build_.getInt32Ty();
  std::vector<std::string> exports_;
};

}  // namespace

ModelObject WriteModelObject(ModelCode& model) {
  // These functions run before the processor has been checked.
  const cpu::Target baseline = cpu::Target::Named(model.description.architecture);
  llvm::LLVMContext context;
  llvm::Module module("sluice", context);
  module.setTargetTriple(llvm::Triple(baseline.triple));
  module.setDataLayout(module.getTargetTriple().computeDataLayout());
  ModelObject object = {
      .exports = EntryPoints(module, WriteTables(model, module)).Write(model.description)};

  llvm::Constant* text = llvm::ConstantDataArray::getString(context, Encode(model.description));
  auto* description = new llvm::GlobalVariable(module, text->getType(), /*isConstant=*/true,
                                               llvm::GlobalValue::PrivateLinkage, text);
  description->setSection(kDescriptionSection);
  object.bytes = cpu::Translate(module, baseline, cpu::CodeFormat::kObject, /*optimize=*/true);
  return object;
}

}  // namespace sluice::aot

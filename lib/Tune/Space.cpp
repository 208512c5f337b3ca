#include "KGen/Tune/Space.h"

#include "../Compiler/Diagnostics.h"
#include "KGen/Compiler/Pipeline.h"
#include "KGen/Compiler/Registration.h"
#include "KGen/Schedule/Schedule.h"
#include "KGen/Tune/Records.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::kgen;
using llvm::Error;
using llvm::Expected;

namespace kgen {

static std::string print(Operation *op) {
  std::string text;
  llvm::raw_string_ostream os(text);
  op->print(os, OpPrintingFlags().useLocalScope());
  return text;
}

static Error runStages(ModuleOp module, const PipelineOptions &options) {
  DiagnosticCollector diagnostics(module.getContext(), nullptr);
  PassManager passes(module.getContext());
  buildPipeline(passes, options);
  return failed(passes.run(module)) ? diagnostics.takeError()
                                    : Error::success();
}

Expected<Space> Space::create(StringRef kernels, const Target &target) {
  DialectRegistry registry;
  registerDialects(registry);
  Space space;
  space.target = target;
  space.context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  space.context->loadAllAvailableDialects();
  {
    DiagnosticCollector diagnostics(space.context.get(), nullptr);
    space.payload = parseSourceString<ModuleOp>(kernels, space.context.get());
    if (!space.payload)
      return diagnostics.takeError();
  }
  space.digest = ::kgen::getDigest(print(*space.payload) + target.name.str());
  if (Error error = space.complete("").moveInto(space.heuristic))
    return error;
  return space;
}

std::string Space::abridgeKernels() const {
  std::pair<llvm::Regex, StringRef> cuts[] = {
      {llvm::Regex("indexing_maps = \\[[^]]*],? *"), ""},
      {llvm::Regex("tensor<([0-9?]+x)*([A-Za-z0-9]+), #kgen.over<([^>]*)>>"),
       "\\2<\\3>"},
      {llvm::Regex(" : [a-z0-9]+<[^>]*>(, [a-z0-9]+<[^>]*>)*([])])"), "\\2"}};
  std::string text;
  for (KernelOp kernel : payload.get().getOps<KernelOp>()) {
    std::string whole = print(kernel);
    for (StringRef original : llvm::split(whole, '\n')) {
      std::string line = original.trim().str();
      // An iota's type states the size of its dimension.
      for (auto &[pattern, replacement] : cuts)
        while (!original.contains("kgen.iota") && pattern.match(line))
          line = pattern.sub(replacement, line);
      if (!original.contains("tensor.empty"))
        text += line + "\n";
    }
  }
  return text;
}

std::vector<std::string> Space::getSteps() const {
  std::vector<std::string> steps;
  for (RegisteredOperationName name : context->getRegisteredOperations())
    if (name.getStringRef().starts_with(kStepPrefix))
      steps.emplace_back(name.getStringRef());
  return steps;
}

Expected<Space::Module> Space::choose(StringRef schedule) const {
  Module copy = payload.get().clone();
  if (Error error = runStages(*copy, {.target = target,
                                      .schedule = schedule.str(),
                                      .first = Stage::Schedule,
                                      .last = Stage::Schedule}))
    return error;
  auto chosen = copy->lookupSymbol<ModuleOp>(kScheduleModuleName);
  chosen->remove();
  return Module(chosen);
}

Expected<std::string> Space::complete(StringRef schedule) const {
  Expected<Module> chosen = choose(schedule);
  if (!chosen)
    return chosen.takeError();
  // The heuristic's sequences come last, wherever their kernels stand.
  Block &body = *chosen->get().getBody();
  auto sequences = llvm::to_vector(llvm::make_pointer_range(body));
  llvm::sort(sequences, [](Operation *a, Operation *b) {
    return SymbolTable::getSymbolName(a).getValue() <
           SymbolTable::getSymbolName(b).getValue();
  });
  for (Operation *sequence : sequences)
    sequence->moveBefore(&body, body.end());
  return printSchedule(**chosen);
}

Error Space::check(StringRef schedule) const {
  Module copy = payload.get().clone();
  return runStages(
      *copy,
      {.target = target, .schedule = schedule.str(), .first = Stage::Schedule});
}

Expected<Choices> Space::getChoices(StringRef schedule) const {
  Expected<Module> chosen = choose(schedule);
  if (!chosen)
    return chosen.takeError();
  return Choices(payload.get(), std::move(*chosen), target);
}

Changes Space::compare(StringRef from, StringRef to) const {
  auto read = [&](StringRef schedule) {
    Changes values;
    if (auto choices = llvm::expectedToOptional(getChoices(schedule)))
      for (const Choice &choice : choices->list())
        values[choice.name] = choice.value;
    return values;
  };
  Changes before = read(from), after = read(to);
  std::erase_if(after, [&](const auto &each) {
    return before[each.first] == each.second;
  });
  return after;
}

} // namespace kgen

#include "KGen/Schedule/Choices.h"

#include "KernelChoices.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using transform::NamedSequenceOp;

constexpr int64_t kMaxValue = 1 << 20;
/// How much a kernel of unknown size matters, beside the largest.
constexpr double kLeastWeight = 0.15;

std::string mlir::kgen::describe(const Changes &changes) {
  return llvm::join(llvm::map_range(changes,
                                    [](const auto &each) {
                                      return each.first + "=" + each.second;
                                    }),
                    ", ");
}

std::string mlir::kgen::printSchedule(ModuleOp schedule) {
  std::string text;
  llvm::raw_string_ostream os(text);
  // An invalid step would otherwise be reported here, and again when compiled.
  schedule.print(os, OpPrintingFlags().useLocalScope().assumeVerified());
  return StringRef(text).rtrim().str() + "\n";
}

Choices::Choices(ModuleOp payload, OwningOpRef<ModuleOp> sequences,
                 Target target)
    : schedule(std::move(sequences)), target(target) {
  bool isAlone = llvm::hasSingleElement(payload.getOps<KernelOp>());
  for (NamedSequenceOp sequence : schedule->getOps<NamedSequenceOp>()) {
    auto kernel = payload.lookupSymbol<KernelOp>(sequence.getName());
    kernels.emplace_back(sequence, kernel, target);
    if (!kernel || !isAlone)
      kernels.back().prefix = sequence.getName().str() + ":";
  }
}

Choices::Choices(Choices &&) = default;
Choices::~Choices() = default;

std::vector<Choice> Choices::list() const {
  std::vector<Choice> all;
  for (const KernelChoices &kernel : kernels)
    for (const Choice &choice : kernel.choices)
      all.push_back(
          {kernel.prefix + choice.name, choice.value, choice.alternatives});
  return all;
}

std::vector<Move> Choices::getMoves() const {
  double mostBytes = 1;
  for (const KernelChoices &kernel : kernels)
    mostBytes = std::max(mostBytes, kernel.bytes);
  std::vector<Move> all;
  for (const KernelChoices &kernel : kernels) {
    double weight = std::max(std::sqrt(kernel.bytes / mostBytes), kLeastWeight);
    for (const Move &move : findMoves(kernel, target)) {
      all.push_back({kernel.prefix + move.kind,
                     {},
                     weight * move.promise,
                     NamedSequenceOp(kernel.sequence).getName().str()});
      for (const auto &[name, value] : move.changes)
        all.back().changes[kernel.prefix + name] = value;
    }
  }
  return all;
}

static llvm::Error checkValue(const Choice &choice, StringRef value) {
  int64_t number = 0;
  if (!llvm::to_integer(choice.value, number, 10)) {
    if (value == choice.value || llvm::is_contained(choice.alternatives, value))
      return llvm::Error::success();
    return llvm::createStringError(choice.name + " cannot be '" + value + "'");
  }
  bool takesZero = number == 0 || llvm::is_contained(choice.alternatives, "0");
  if (llvm::to_integer(value, number, 10) && number >= !takesZero &&
      number <= kMaxValue)
    return llvm::Error::success();
  return llvm::createStringError(
      llvm::formatv("{0} must be a number from {1} to {2}, not '{3}'",
                    choice.name, takesZero ? 0 : 1, kMaxValue, value));
}

llvm::Expected<std::string> Choices::apply(const Changes &changes) const {
  std::vector<Changes> shares(kernels.size());
  for (const auto &[name, value] : changes) {
    const Choice *choice = nullptr;
    for (auto [kernel, share] : llvm::zip(kernels, shares))
      if (StringRef own = name;
          own.consume_front(kernel.prefix) && kernel.find(own)) {
        choice = kernel.find(own);
        share[own.str()] = value;
      }
    if (!choice)
      return llvm::createStringError("there is no choice '" + name + "'");
    if (llvm::Error error = checkValue(*choice, value))
      return error;
  }

  OwningOpRef<ModuleOp> copy = schedule.get().clone();
  auto getName = [](NamedSequenceOp sequence) { return sequence.getName(); };
  for (auto [kernel, share] : llvm::zip(kernels, shares)) {
    StringRef name = getName(kernel.sequence);
    auto sequence = copy->lookupSymbol<NamedSequenceOp>(name);
    if (share.empty() || !sequence)
      continue;
    kernel.write(sequence, share);
    if (kernel.altersAddedKernels(share))
      for (NamedSequenceOp other :
           llvm::make_early_inc_range(copy->getOps<NamedSequenceOp>()))
        if (other.getName().starts_with((name + "_merge").str()))
          other.erase();
  }
  return printSchedule(*copy);
}

std::optional<double> Choices::countBlocks(StringRef name) const {
  for (const KernelChoices &kernel : kernels)
    if (NamedSequenceOp(kernel.sequence).getName() == name && kernel.bytes > 0)
      return kernel.countItems() * static_cast<double>(kernel.get("team"));
  return std::nullopt;
}

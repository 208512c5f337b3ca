#include "Explanation.h"

#include "Diagnostics.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/Utils/Recurrence.h"
#include "KGen/Dialect/KGen/Utils/Scans.h"
#include "KGen/Schedule/Schedule.h"
#include "mlir/IR/Remarks.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::kgen;

class Explanation::Listener : public remark::detail::MLIRRemarkStreamerBase {
public:
  explicit Listener(Explanation &explanation) : explanation(explanation) {}

  void streamOptimizationRemark(const remark::detail::Remark &remark) override {
    explanation.refusals[remark.getFunction()].emplace_back(
        "no " + remark.getRemarkName().str(),
        describePlace(remark.getLocation()) + remark.getArgs().front().val);
  }

private:
  Explanation &explanation;
};

Explanation::Explanation(MLIRContext *context) : context(context) {
  remark::RemarkCategories categories;
  categories.missed = "kgen";
  (void)remark::enableOptimizationRemarks(
      *context, std::make_unique<Listener>(*this),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), categories);
}

Explanation::~Explanation() { context->setRemarkEngine(nullptr); }

static std::optional<int64_t> getKernelNumber(StatementOp statement) {
  auto number = statement->getAttrOfType<IntegerAttr>(kKernelAttrName);
  return number ? std::optional(number.getInt()) : std::nullopt;
}

/// The statements that a kernel evaluates, in the definition's order.
static SmallVector<StatementOp> findMembers(ArrayRef<StatementOp> all,
                                            int64_t kernel) {
  SetVector<Operation *> members;
  for (StatementOp statement : all)
    if (getKernelNumber(statement) == kernel)
      members.insert(statement);
  for (size_t next = 0; next < members.size(); ++next)
    members[next]->walk([&](LoadOp load) {
      if (auto source = load.getSource().getDefiningOp<StatementOp>();
          source && getKernelNumber(source).value_or(kernel) >= kernel)
        members.insert(source);
    });
  return llvm::filter_to_vector(
      all, [&](StatementOp statement) { return members.contains(statement); });
}

void Explanation::addStatements(ModuleOp module) {
  SmallVector<StatementOp> all;
  module.walk([&](StatementOp statement) { all.push_back(statement); });
  for (int64_t kernel = 0, plain = 0;; ++kernel) {
    Lines refused;
    SetVector<StringRef> stored, inlined, scans;
    bool isPlain = false;
    for (StatementOp member : findMembers(all, kernel)) {
      bool isStored = getKernelNumber(member) == kernel;
      (isStored ? stored : inlined).insert(member.getName());
      isPlain |= needsPlainLoops(member);
      if (matchScan(member) || hasRecurrence(member))
        scans.insert(member.getName());
      // Any but the last has joined a later kernel after all.
      if (isStored)
        refused = takeRefusals(member.getName());
    }
    if (stored.empty())
      return;
    // Plain loops make no kgen.kernel, and are numbered apart.
    if (isPlain) {
      std::string name = "plain_" + std::to_string(plain++);
      kernels[name] = {{"stores", llvm::join(stored, ", ")}};
      refusals[name] = refused;
      continue;
    }
    statements.push_back({{{"stores", llvm::join(stored, ", ")},
                           {"inlines", llvm::join(inlined, ", ")},
                           {"scans", llvm::join(scans, ", ")}},
                          refused});
  }
}

void Explanation::addKernels(ModuleOp module) {
  for (auto [kernel, own] : llvm::zip(module.getOps<KernelOp>(), statements)) {
    Lines &lines = kernels[kernel.getName()] = own.first;
    if (!kernel.getOps<CentreOp>().empty())
      lines.emplace_back("online", "sums share the loop of their maximum");
    llvm::append_range(refusals[kernel.getName()], own.second);
  }
}

void Explanation::addSchedules(ModuleOp module) {
  auto schedule = module.lookupSymbol<ModuleOp>(kScheduleModuleName);
  for (Operation &sequence : schedule.getOps()) {
    StringRef kernel = SymbolTable::getSymbolName(&sequence).getValue();
    Lines &lines = kernels[kernel];
    if (lines.empty() && !kernel.ends_with("_merge"))
      lines.emplace_back("prepares", "operands or masks for a later kernel");
    else if (lines.empty())
      lines.emplace_back("finishes", "the reductions that were split");
    for (Operation &step : sequence.getRegion(0).front().without_terminator()) {
      std::string text;
      llvm::raw_string_ostream os(text);
      step.print(os, OpPrintingFlags().useLocalScope());
      // The step's name and its choices, without the dialect and the handle.
      auto [name, rest] = StringRef(text).split(' ');
      lines.emplace_back(
          "schedule",
          (name.rsplit('.').second + " " + rest.split(' ').second).str());
    }
  }
}

/// The kinds of PTX instruction that decide a kernel's speed, by prefix.
constexpr std::pair<StringLiteral, StringLiteral> kInstructionKinds[] = {
    {"wgmma.mma_async", "tensor cores"},
    {"mma.sync", "tensor cores"},
    {"cp.async.bulk.tensor", "TMA"},
    {"ld.global", "loads"},
    {"st.global", "writes"},
    {"shfl", "exchanges"},
    {"ldmatrix", "exchanges"},
    {"stmatrix", "exchanges"},
    {"st.async", "exchanges"}};

void Explanation::addInstructions(StringRef ptx) {
  StringRef kernel;
  for (StringRef line : llvm::split(ptx, '\n')) {
    if (line.consume_front(".visible .entry "))
      kernel = line.split('(').first;
    auto [opcode, rest] = llvm::getToken(line);
    if (opcode.starts_with('@'))
      opcode = llvm::getToken(rest).first;
    for (auto [prefix, label] : kInstructionKinds)
      if (opcode.starts_with(prefix))
        ++instructions[kernel][label][opcode.str()];
  }
}

void Explanation::addInstructions(const llvm::Module &code) {
  for (const llvm::Function &kernel : code) {
    for (const llvm::Instruction &each : llvm::instructions(kernel)) {
      const auto *call = dyn_cast<llvm::IntrinsicInst>(&each);
      auto is = [&](llvm::Intrinsic::ID id) {
        return call && call->getIntrinsicID() == id;
      };
      auto count = [&](StringRef label, const llvm::Value *value) {
        ++instructions[kernel.getName()][label]
                      [(call ? "masked " : "") +
                       llvm::to_string(*value->getType())];
      };
      if (isa<llvm::LoadInst>(each) || is(llvm::Intrinsic::masked_load))
        count("loads", &each);
      if (isa<llvm::StoreInst>(each) || is(llvm::Intrinsic::masked_store))
        count("writes", each.getOperand(0));
    }
  }
}

static std::string describeGrid(const ::kgen::Grid &grid, bool isGpu) {
  std::string text = llvm::formatv("{0} block(s)", grid.blocks);
  if (isGpu)
    text += llvm::formatv(" of {0} threads, {1} bytes of shared memory",
                          grid.threads, grid.sharedBytes);
  if (grid.cluster > 1)
    text += llvm::formatv(", in clusters of {0}", grid.cluster);
  return text;
}

std::string Explanation::print(const Lines &lines) {
  std::string text;
  StringRef last;
  for (const auto &[label, line] : lines)
    if (!line.empty())
      text +=
          llvm::formatv("  {0,-17}{1}\n",
                        std::exchange(last, label) == label ? "" : label, line);
  return text;
}

std::string Explanation::print(const ::kgen::Plan &plan, bool isGpu) const {
  std::string text;
  llvm::raw_string_ostream os(text);
  for (const ::kgen::Launch &launch : plan.launches) {
    Lines lines = kernels.lookup(launch.kernel);
    lines.emplace_back("launch", describeGrid(launch.grid, isGpu));
    for (const auto &[label, counts] : instructions.lookup(launch.kernel))
      for (const auto &[opcode, count] : counts)
        lines.emplace_back(label, llvm::formatv("{0} x {1}", count, opcode));
    llvm::append_range(lines, refusals.lookup(launch.kernel));

    os << "kernel " << launch.kernel << '\n' << print(lines);
  }
  return text;
}

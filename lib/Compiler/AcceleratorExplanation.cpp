#include "AcceleratorExplanation.h"

#include "KGen/Dialect/Accel/IR/AccelOps.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/IR/KernelOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using llvm::formatv;
using Lines = Explanation::Lines;

static std::string describe(accel::ProductOp product) {
  ArrayRef<int64_t> free = product.getRanges().drop_back(product.getSums());
  ArrayRef<int64_t> summed = product.getRanges().take_back(product.getSums());
  std::string text = formatv("m = {0}, n = {1}, k = {2}", free.end()[-2],
                             free.back(), summed.back());
  if (summed.size() > 1)
    text += formatv(", summed {0} times", llvm::product_of(summed.drop_back()));
  if (free.size() > 2)
    text += formatv(", in a batch of {0}", llvm::product_of(free.drop_back(2)));
  return product.getAddend() ? text + ", from an addend" : text;
}

void AcceleratorExplanation::addProducts(ModuleOp module) {
  for (KernelOp kernel : module.getOps<KernelOp>()) {
    auto boxes = llvm::to_vector(kernel.getOps<accel::ProductOp>());
    if (boxes.empty())
      continue;
    std::string shape = describe(boxes.front());
    if (boxes.size() > 1)
      shape += formatv("; and {0} more at the borders", boxes.size() - 1);
    products[kernel.getName()] = {boxes.front().getName().str(), shape};
  }
}

/// How often an op runs, in loops of constant bounds.
static double countRuns(Operation *op) {
  auto loop = op->getParentOfType<scf::ForOp>();
  return loop ? countRuns(loop) * loop.getStaticTripCount()->roundToDouble()
              : 1;
}

static double countBytes(Value memory, ArrayRef<int64_t> extents) {
  return double(llvm::product_of(extents)) *
         llvm::divideCeil(getElementTypeOrSelf(memory).getIntOrFloatBitWidth(),
                          8);
}

static Lines describeWork(KernelOp kernel) {
  llvm::MapVector<StringRef, double> calls, moved;
  kernel.walk([&](Operation *op) {
    if (auto intrinsic = op->getAttrOfType<StringAttr>("intrinsic"))
      calls[intrinsic] += countRuns(op);
    if (auto valid = op->getAttrOfType<DenseI64ArrayAttr>("valid"))
      moved[isa<accel::LoadOp>(op)    ? "loaded"
            : isa<accel::StoreOp>(op) ? "stored"
                                      : "staged by the host"] +=
          countRuns(op) * countBytes(op->getOperand(0), valid);
  });
  Lines lines;
  for (auto [intrinsic, count] : calls)
    lines.emplace_back("calls", formatv("{0:F0} x {1}", count, intrinsic));
  for (auto [how, bytes] : moved)
    lines.emplace_back("bytes", formatv("{0:F0} {1}", bytes, how));
  return lines;
}

std::string AcceleratorExplanation::print(ModuleOp module) {
  std::string text;
  for (Operation &op : (*module.getOps<OperatorOp>().begin()).getOps()) {
    auto name = op.getAttrOfType<StringAttr>("name");
    if (auto launch = dyn_cast<LaunchOp>(op);
        launch && products.contains(launch.getKernel())) {
      const auto &[result, shape] = products[launch.getKernel()];
      Lines lines = {{"product", shape}};
      llvm::append_range(lines, describeWork(module.lookupSymbol<KernelOp>(
                                    launch.getKernel())));
      llvm::append_range(lines, remarks.takeRefusals(launch.getKernel()));
      text += result + " runs on the accelerator\n" + Explanation::print(lines);
    } else if (name && !isa<InputOp, ScalarOp, OutputOp>(op)) {
      Lines lines = remarks.takeRefusals(name);
      if (lines.empty())
        lines = {{"no accelerator", "it is no matrix product"}};
      text += name.str() + " runs on the host\n" + Explanation::print(lines);
    }
  }
  return text;
}

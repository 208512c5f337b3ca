#include "KernelFacts.h"

#include "KGen/Dialect/KGen/IR/ScanOps.h"
#include "KGen/Dialect/KGen/Transforms/Splitting.h"
#include "KGen/Dialect/KGen/Utils/Indices.h"
#include <numeric>

using namespace mlir;
using namespace mlir::kgen;

int64_t DimFacts::getVectorWidth(int64_t bytes) const {
  if (contiguousBytes == 0 || isDynamic)
    return 1;
  return std::gcd(size, std::max<int64_t>(bytes / elementBytes, 1));
}

/// In `128*h + d`, the index `d` if it runs through just those 128 positions.
/// It then walks rows, as if they were a dimension of the tensor.
static IotaOp findRowIndex(Value subscript) {
  constexpr int64_t kShortestRow = 32;
  std::optional<LinearForm> form = expandIndex(subscript);
  if (!form || form->terms.size() < 2)
    return {};
  for (auto [term, coefficient] : form->terms) {
    auto iota = term.getDefiningOp<IotaOp>();
    int64_t row = iota && !iota.getSize() ? iota.getExpectedSize() : 0;
    if (coefficient == 1 && row >= kShortestRow && form->constant % row == 0 &&
        llvm::all_of(form->terms, [&](auto other) {
          return other.first == iota || other.second % row == 0;
        }))
      return iota;
  }
  return {};
}

StringAttr mlir::kgen::getContiguousDim(Value memory, ValueRange subscripts) {
  ArrayRef<int64_t> shape = cast<MemRefType>(memory.getType()).getShape();
  for (size_t last = shape.size(); last-- > 0;) {
    if (shape[last] == 1)
      continue;
    if (IotaOp row = findRowIndex(subscripts[last]))
      return row.getDim();
    // A gather within a row also varies with the indices that choose the row.
    ArrayRef<StringAttr> dims = getDims(subscripts[last]);
    const StringAttr *own = llvm::find_if(dims, [&](StringAttr dim) {
      return llvm::none_of(subscripts.take_front(last), [&](Value earlier) {
        return earlier.getDefiningOp<IotaOp>() && hasDim(earlier, dim);
      });
    });
    return own != dims.end() ? *own
           : dims.empty()    ? StringAttr()
                             : dims.front();
  }
  return {};
}

KernelFacts::KernelFacts(KernelOp kernel) : kernel(kernel) {
  for (IotaOp iota : kernel.getOps<IotaOp>())
    dims.push_back({.name = iota.getDim(),
                    .size = std::max<int64_t>(iota.getExpectedSize(), 1),
                    .isDynamic = static_cast<bool>(iota.getSize()),
                    .isRow = true});

  for (Operation &op : kernel.getOps()) {
    Dims reduced = getReducedDims(&op);
    if (!reduced.empty() || llvm::any_of(op.getOperands(), [&](Value each) {
          return followsReduction(each);
        }))
      derived.insert_range(op.getResults());
    if (!reduced.empty())
      reductions.push_back(&op);
    if (auto contraction = dyn_cast<linalg::ContractOp>(op))
      contractions.push_back(contraction);

    auto write = dyn_cast<WriteOp>(op);
    for (DimFacts &dim : dims) {
      bool isWritten =
          write && llvm::any_of(write.getSubscripts(), [&](Value subscript) {
            return hasDim(subscript, dim.name);
          });
      dim.isOutput |= isWritten;
      dim.isReduced |= llvm::is_contained(reduced, dim.name);
      if (write ? !isWritten
                : !reduced.empty() && !hasDim(op.getResult(0), dim.name))
        dim.isRow = false;
    }
  }
  for (auto [iota, dim] : llvm::zip(kernel.getOps<IotaOp>(), dims))
    dim.isRow |= iota->hasAttr(kPartAttrName);
  for (ScanOp scan : kernel.getOps<ScanOp>())
    for (DimFacts &dim : dims)
      if (dim.name == scan.getDimAttr()) {
        dim.isScanned = true;
        dim.isRow = false;
      }
  findAccesses();
  findRevisits();
  findReuse();
}

/// The `j` of a subscript such as `128 * g + j`, which fills each group; or
/// null.
static StringAttr findGroupMember(Value subscript) {
  constexpr int64_t kShortest = 16;
  std::optional<LinearForm> form = expandIndex(subscript);
  if (!form || form->terms.size() != 2)
    return {};
  for (auto [term, coefficient] : form->terms)
    if (auto iota = term.getDefiningOp<IotaOp>();
        iota && coefficient == 1 && iota.getExpectedSize() >= kShortest &&
        llvm::is_contained(llvm::make_second_range(form->terms),
                           iota.getExpectedSize()))
      return iota.getDim();
  return {};
}

void KernelFacts::addAccess(Operation *op, Value elements, Value memory,
                            ValueRange subscripts) {
  AccessFacts &access = accesses.emplace_back();
  access.isRead = isa<ReadOp>(op);
  access.contiguous = getContiguousDim(memory, subscripts);
  if (StringAttr member =
          access.contiguous ? findGroupMember(subscripts.back()) : nullptr)
    access.contiguous = member;
  SetVector<StringAttr> order;
  if (access.contiguous)
    order.insert(access.contiguous);
  for (Value subscript : llvm::reverse(subscripts))
    order.insert_range(llvm::reverse(getDims(subscript)));
  access.dims.assign(order.begin(), order.end());
  access.elementBytes =
      std::max(getElementTypeOrSelf(elements).getIntOrFloatBitWidth() / 8, 1U);
  access.bytes = count(access.dims) * static_cast<double>(access.elementBytes);
  if (!access.contiguous)
    return;
  auto iota = subscripts.back().getDefiningOp<IotaOp>();
  access.hasWholeRows = iota && iota.getDim() == access.contiguous;
  access.hasWindow =
      !findRowIndex(subscripts.back()) &&
      llvm::any_of(getDims(subscripts.back()), [&](StringAttr dim) {
        return dim != access.contiguous && get(dim).isReduced;
      });
}

void KernelFacts::findAccesses() {
  for (Operation &op : kernel.getOps()) {
    if (auto read = dyn_cast<ReadOp>(op))
      addAccess(read, read, read.getSource(), read.getSubscripts());
    if (auto write = dyn_cast<WriteOp>(op))
      addAccess(write, write.getValue(), write.getDestination(),
                write.getSubscripts());
  }
  for (DimFacts &dim : dims) {
    for (const AccessFacts &access : accesses)
      if (access.contiguous == dim.name)
        dim.contiguousBytes += access.bytes;
    if (const AccessFacts *largest = getLargestAccess(dim.name))
      dim.elementBytes = largest->elementBytes;
  }
}

void KernelFacts::findRevisits() {
  for (DimFacts &dim : dims) {
    DenseSet<Value> late;
    for (Operation &op : kernel.getOps()) {
      // What is centred makes do with the maximum so far.
      auto centre = dyn_cast<CentreOp>(op);
      ValueRange needed =
          op.getOperands().take_front(centre ? 1 : op.getNumOperands());
      bool waits =
          llvm::any_of(needed, [&](Value each) { return late.contains(each); });
      dim.isRevisited |= waits && llvm::any_of(needed, [&](Value each) {
                           return hasDim(each, dim.name);
                         });
      if (waits || llvm::is_contained(getReducedDims(&op), dim.name))
        late.insert_range(op.getResults());
    }
  }
}

const AccessFacts *KernelFacts::getLargestAccess(StringAttr dim) const {
  const AccessFacts *largest = nullptr;
  for (const AccessFacts &access : accesses)
    if (access.contiguous == dim && (!largest || access.bytes > largest->bytes))
      largest = &access;
  return largest;
}

void KernelFacts::findReuse() {
  constexpr int64_t kWorthTiling = 8;
  // For each read under a reduction, the largest row dimension that it lacks.
  // But one that lies side by side in memory beats a longer batch.
  auto rank = [](const DimFacts &dim) {
    return std::pair(dim.contiguousBytes > 0 && dim.size >= 2 * kWorthTiling,
                     dim.size);
  };
  SetVector<const DimFacts *> lacking;
  for (ReadOp read : kernel.getOps<ReadOp>()) {
    const DimFacts *largest = nullptr;
    for (const DimFacts &dim : dims)
      if (dim.isRow && dim.size >= kWorthTiling && !hasDim(read, dim.name) &&
          (!largest || rank(dim) >= rank(*largest)))
        largest = &dim;
    if (largest && llvm::any_of(getDims(read), [&](StringAttr dim) {
          return get(dim).isReduced;
        }))
      lacking.insert(largest);
  }
  if (!lacking.empty())
    sharer = lacking.front()->name;
  if (lacking.size() >= 2)
    reuse = {std::min(lacking[0], lacking[1])->name,
             std::max(lacking[0], lacking[1])->name};
}

const DimFacts &KernelFacts::get(StringAttr dim) const {
  return *llvm::find_if(dims,
                        [&](const DimFacts &each) { return each.name == dim; });
}

double KernelFacts::count(ArrayRef<StringAttr> names) const {
  double product = 1;
  for (StringAttr name : names)
    product *= static_cast<double>(get(name).size);
  return product;
}

const DimFacts *KernelFacts::getInnermost() const {
  const DimFacts *best = nullptr;
  for (const DimFacts &dim : dims)
    if (dim.size > 1 && (!best || dim.contiguousBytes >= best->contiguousBytes))
      best = &dim;
  return best;
}

const DimFacts *
KernelFacts::findLargest(function_ref<bool(StringAttr)> accepts) const {
  const DimFacts *best = nullptr;
  for (const DimFacts &dim : dims)
    if (accepts(dim.name) && (!best || dim.size >= best->size))
      best = &dim;
  return best;
}

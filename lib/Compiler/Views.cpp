#include "KGen/Compiler/Views.h"

#include "KGen/Dialect/KGen/IR/CallOps.h"
#include "KGen/Dialect/KGen/IR/DefinitionOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Execute.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using ::kgen::badInput;
using ::kgen::Shape;
using llvm::Error;

namespace {

/// A view that has elements, in the order of its memory.
class Arrangement {
public:
  explicit Arrangement(const GivenView &view);

  bool isRowMajor() const { return llvm::is_sorted(order); }
  bool isDense() const;
  bool overlapsItself() const;

  /// A stride is left open if it steps over a dimension that `varies`.
  StridedLayoutAttr getLayout(MLIRContext *context, int64_t elementBytes,
                              function_ref<bool(int64_t)> varies,
                              std::vector<AxisSize> &open) const;

  Shape order, broadcast;

private:
  /// Whether a dimension has more than one element in memory.
  bool moves(int64_t dim) const {
    return view.shape[dim] > 1 && view.strides[dim] != 0;
  }
  int64_t findDonor(size_t position) const;

  const GivenView &view;
  /// The part of the order that moves.
  Shape moving;
};

} // namespace

/// The other dimensions keep their places if those that move do, and else come
/// first, where they are in nothing's way.
Arrangement::Arrangement(const GivenView &view)
    : order(llvm::to_vector(llvm::seq<int64_t>(std::ssize(view.shape)))),
      view(view) {
  for (int64_t dim : order)
    if (view.shape[dim] > 1)
      (moves(dim) ? moving : broadcast).push_back(dim);
  llvm::sort(moving, [&](int64_t a, int64_t b) {
    return std::pair(-std::abs(view.strides[a]), a) <
           std::pair(-std::abs(view.strides[b]), b);
  });
  if (llvm::is_sorted(moving))
    return;
  llvm::erase_if(order, [&](int64_t dim) { return moves(dim); });
  order.append(moving);
}

bool Arrangement::isDense() const {
  int64_t count = 1;
  for (int64_t dim : llvm::reverse(moving))
    if (view.strides[dim] != std::exchange(count, count * view.shape[dim]))
      return false;
  return true;
}

bool Arrangement::overlapsItself() const {
  int64_t reach = 0;
  for (int64_t dim : llvm::reverse(moving)) {
    if (std::abs(view.strides[dim]) <= reach)
      return true;
    reach += std::abs(view.strides[dim]) * (view.shape[dim] - 1);
  }
  return !broadcast.empty();
}

/// The dimension whose stride a position gets, or -1 for a stride of 1. Where
/// it could be any, a neighbour's spoils no alignment.
int64_t Arrangement::findDonor(size_t position) const {
  if (moving.empty() || (position + 1 == order.size() && !moves(order.back())))
    return -1;
  for (int64_t dim : llvm::reverse(ArrayRef(order).take_front(position + 1)))
    if (moves(dim))
      return dim;
  return moving.front();
}

StridedLayoutAttr Arrangement::getLayout(MLIRContext *context,
                                         int64_t elementBytes,
                                         function_ref<bool(int64_t)> varies,
                                         std::vector<AxisSize> &open) const {
  bool isAligned = view.isAligned;
  Shape strides;
  for (size_t position : llvm::seq(order.size())) {
    int64_t donor = findDonor(position);
    int64_t stride = donor < 0 ? 1 : view.strides[donor];
    if (donor >= 0 && stride > 0 &&
        std::any_of(llvm::find(moving, donor) + 1, moving.end(), varies)) {
      open.push_back({getStrideName(view.name, position), stride});
      isAligned &= stride * elementBytes % ::kgen::tensorAlignment == 0;
      stride = ShapedType::kDynamic;
    }
    strides.push_back(stride);
  }
  return StridedLayoutAttr::get(context, isAligned ? 0 : ShapedType::kDynamic,
                                strides);
}

/// The sizes that follow from dynamic axes.
static DenseSet<Value> findVarying(OperatorOp op) {
  DenseSet<Value> varying;
  for (Operation &each : *op.getBody())
    if (auto axis = dyn_cast<AxisOp>(each);
        axis ? axis.getDynamic()
             : llvm::any_of(each.getOperands(),
                            [&](Value size) { return varying.contains(size); }))
      varying.insert_range(each.getResults());
  return varying;
}

static const ::kgen::TensorSpec *findTensor(ArrayRef<::kgen::TensorSpec> specs,
                                            StringRef name) {
  const auto *found = llvm::find_if(specs, [&](const auto &spec) {
    return spec.name == name && !spec.isScalar;
  });
  return found == specs.end() ? nullptr : found;
}

static Error check(const GivenView &view, const ::kgen::TensorSpec &spec) {
  /// TMA's limit on a stride, and more than any device's memory.
  constexpr double kMostBytes = 0x1p40;
  Shape needed = llvm::cantFail(spec.getShape({}));
  if (view.shape != needed)
    return badInput(llvm::formatv("'{0}' has the shape [{1}], but needs [{2}]",
                                  view.name, llvm::iterator_range(view.shape),
                                  llvm::iterator_range(needed)));
  double reach = 0;
  for (auto [size, stride] : llvm::zip_equal(view.shape, view.strides))
    reach += static_cast<double>(std::max<int64_t>(size - 1, 0)) *
             std::abs(static_cast<double>(stride));
  if (reach * static_cast<double>(getByteSize(spec.type)) >= kMostBytes)
    return badInput("the strides of '" + view.name +
                    "' span 2^40 bytes or more");
  return Error::success();
}

llvm::Expected<std::vector<AxisSize>>
mlir::kgen::addViews(ModuleOp definition, const ::kgen::Signature &signature,
                     ArrayRef<GivenView> views) {
  OperatorOp op = *definition.getOps<OperatorOp>().begin();
  auto builder = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), op.getBody());
  DenseSet<Value> varying = findVarying(op);
  std::vector<AxisSize> open;
  llvm::StringSet<> seen;
  for (const GivenView &view : views) {
    const auto *output = findTensor(signature.outputs, view.name);
    const auto *spec =
        output ? output : findTensor(signature.inputs, view.name);
    if (!spec || !seen.insert(view.name).second)
      return badInput("the view '" + view.name +
                      "' is repeated, or names no input or output");
    if (Error error = check(view, *spec))
      return error;
    if (llvm::is_contained(view.shape, 0))
      continue;

    Arrangement memory(view);
    if (output && memory.overlapsItself())
      return badInput("'" + view.name +
                      "' is written, but its elements may share memory");
    bool needsLayout = !view.isAligned || !memory.isDense();
    if (!needsLayout && memory.isRowMajor() && memory.broadcast.empty())
      continue;
    auto added =
        ViewOp::create(builder, view.name, memory.order, /*layout=*/nullptr,
                       memory.broadcast.empty()
                           ? nullptr
                           : builder.getDenseI64ArrayAttr(memory.broadcast));
    ValueRange sizes = getTensorSizes(added.getTensors().front());
    if (needsLayout)
      added.setLayoutAttr(memory.getLayout(
          op.getContext(), getByteSize(spec->type),
          [&](int64_t dim) { return varying.contains(sizes[dim]); }, open));
  }
  return open;
}

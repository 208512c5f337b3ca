// Settles a definition's axes from its defaults and from what the user gives.

#include "KGen/Dialect/KGen/IR/ElementTypes.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/Transforms/SizeTable.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Runtime/Error.h"
#include "SourceFile.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen;
using frontend::quote;
using ::kgen::badInput;

namespace {

/// A size that the user gave, and where it was seen.
struct Claim {
  Value value;
  int64_t size;
  std::string origin;
};

using NamedValues = llvm::MapVector<StringRef, Value>;

} // namespace

template <typename... Ops>
static NamedValues getNamedValues(OperatorOp op) {
  NamedValues values;
  for (Operation &nested : *op.getBody())
    if (isa<Ops...>(nested))
      values[nested.getAttrOfType<StringAttr>("name")] = nested.getResult(0);
  return values;
}

static llvm::Error reportUnknown(StringRef what, StringRef name,
                                 const NamedValues &known) {
  auto names = llvm::to_vector(llvm::make_first_range(known));
  std::string hint = frontend::suggest(name, names);
  if (hint.empty() && !names.empty())
    hint = "; it has " + llvm::join(names, ", ");
  return badInput("the definition has no " + what + " " + quote(name) + hint);
}

/// Empty for a scalar.
static ValueRange getSizes(Value value) {
  return isa<TensorType>(value.getType()) ? getTensorSizes(value)
                                          : ValueRange();
}

static llvm::Expected<std::vector<Claim>> getClaims(OperatorOp op,
                                                    const GivenSizes &given) {
  std::vector<Claim> claims;
  NamedValues axes = getNamedValues<AxisOp, DerivedAxisOp>(op);
  for (const auto &[name, size] : given.axes) {
    if (!axes.contains(name))
      return reportUnknown("axis", name, axes);
    claims.push_back(
        {axes[name], size, llvm::formatv("{0}={1} was given", name, size)});
  }
  NamedValues inputs = getNamedValues<InputOp, ScalarOp>(op);
  for (const auto &[name, shape] : given.inputs) {
    if (!inputs.contains(name))
      return reportUnknown("input", name, inputs);
    ValueRange sizes = getSizes(inputs[name]);
    if (sizes.size() != shape.size())
      return badInput(
          llvm::formatv("input '{0}' has rank {1}, but the definition says {2}",
                        name, shape.size(), sizes.size()));
    for (auto [dimension, size] : llvm::enumerate(shape))
      claims.push_back({sizes[dimension], size,
                        llvm::formatv("dimension {0} of '{1}' is {2}",
                                      dimension, name, size)});
  }
  return claims;
}

/// The sizes of the plain axes that some claim sets.
static llvm::Expected<DenseMap<Value, int64_t>>
bindAxes(ArrayRef<Claim> claims) {
  DenseMap<Value, const Claim *> firstClaims;
  DenseMap<Value, int64_t> sizes;
  for (const Claim &claim : claims) {
    Value value = claim.value;
    while (auto alias = value.getDefiningOp<DerivedAxisOp>())
      value = alias.getSize();
    auto axis = value.getDefiningOp<AxisOp>();
    if (!axis)
      continue;
    const Claim *first = firstClaims.try_emplace(axis, &claim).first->second;
    if (first->size != claim.size)
      return badInput("axis " + quote(axis.getName()) + " has two sizes: " +
                      first->origin + ", but " + claim.origin);
    sizes[axis] = claim.size;
  }
  return sizes;
}

static llvm::Error checkClaim(const Claim &claim, const SizeTable &table) {
  int64_t size = *table.lookup(claim.value);
  if (size == claim.size)
    return llvm::Error::success();
  if (auto axis = claim.value.getDefiningOp<DerivedAxisOp>())
    return badInput(llvm::formatv("{0}, but axis '{1}' is {2}, which follows "
                                  "from the other axes; set those to change it",
                                  claim.origin, axis.getName(), size));
  return badInput(llvm::formatv("{0}, but the definition and its axes say {1}",
                                claim.origin, size));
}

static ::kgen::TensorSpec getSpec(StringRef name, Value value,
                                  const SizeTable &table) {
  ::kgen::TensorSpec spec{name.str(),
                          *getRuntimeType(getElementTypeOrSelf(value)),
                          {},
                          !isa<TensorType>(value.getType())};
  for (Value size : getSizes(value))
    spec.shape.emplace_back(*table.lookup(size));
  return spec;
}

static ResolvedSizes describe(OperatorOp op, const SizeTable &table) {
  ResolvedSizes resolved;
  resolved.name = op.getName();
  for (auto [name, value] : getNamedValues<AxisOp, DerivedAxisOp>(op))
    resolved.axes.push_back({name.str(), *table.lookup(value)});
  for (AxisOp axis : op.getOps<AxisOp>())
    if (axis.getDynamic())
      resolved.dynamicAxes.push_back(*table.lookup(axis));
  for (auto [name, value] : getNamedValues<InputOp, ScalarOp>(op))
    resolved.signature.inputs.push_back(getSpec(name, value, table));
  for (OutputOp output : op.getOps<OutputOp>())
    resolved.signature.outputs.push_back(
        getSpec(output.getName(), output.getValue(), table));
  for (::kgen::TensorSpec &output : resolved.signature.outputs)
    output.updates = resolved.signature.findInput(output.name);
  return resolved;
}

/// Like `SizeTable::compute`, with the diagnostic as an error.
static llvm::Expected<SizeTable>
computeSizes(OperatorOp op, const DenseMap<Value, int64_t> &axes) {
  std::string message;
  FailureOr<SizeTable> table =
      SizeTable::compute(op, axes, [&](Location loc, const Twine &text) {
        if (auto place = loc->findInstanceOf<FileLineColLoc>())
          message = llvm::formatv("{0}:{1}:{2}: ", place.getFilename().strref(),
                                  place.getLine(), place.getColumn());
        message += text.str();
      });
  if (failed(table))
    return badInput(message);
  return std::move(*table);
}

llvm::Expected<ResolvedSizes>
mlir::kgen::resolveSizes(ModuleOp definition, const GivenSizes &given) {
  OperatorOp op = *definition.getOps<OperatorOp>().begin();
  llvm::Expected<std::vector<Claim>> claims = getClaims(op, given);
  if (!claims)
    return claims.takeError();
  llvm::Expected<DenseMap<Value, int64_t>> axes = bindAxes(*claims);
  if (!axes)
    return axes.takeError();
  llvm::Expected<SizeTable> table = computeSizes(op, *axes);
  if (!table)
    return table.takeError();
  for (const Claim &claim : *claims)
    if (llvm::Error error = checkClaim(claim, *table))
      return error;
  for (AxisOp axis : op.getOps<AxisOp>())
    axis.setSize(*table->lookup(axis));
  return describe(op, *table);
}

llvm::Expected<AxisSize> mlir::kgen::parseAxisSize(StringRef text) {
  auto [name, digits] = text.split('=');
  int64_t size;
  if (name.trim().empty() || digits.trim().getAsInteger(10, size))
    return badInput("expected an axis and a whole number, such as 'M=1237', "
                    "but found " +
                    quote(text));
  return AxisSize{name.trim().str(), size};
}

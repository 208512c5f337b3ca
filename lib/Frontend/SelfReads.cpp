#include "SelfReads.h"

#include "KGen/Dialect/KGen/Utils/LinearForm.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;

namespace {
/// Whether a read lies earlier along an index, from the worst to the best.
enum class Earliness { Never, Unknown, IfPadded, Always };
} // namespace

SelfReads::SelfReads(Type element, size_t rank) : element(element) {
  Builder builder(element.getContext());
  for (size_t number = 0; number <= rank; ++number)
    standIns.addArgument(builder.getI64Type(), builder.getUnknownLoc());
}

Value SelfReads::emit(OpBuilder &builder, Location loc, StringRef place,
                      ValueRange subscripts, bool isGuarded) {
  auto read = EarlierOp::create(builder, loc, element, subscripts,
                                standIns.getArguments().back(), isGuarded);
  reads.emplace_back(place, read);
  return read;
}

static Earliness getEarliness(EarlierOp read, BlockArgument index) {
  LinearForm lag;
  lag.add(index, 1);
  lag.add(read.getSubscripts()[index.getArgNumber()], -1);
  // Sizes and the statement's own indices are never negative.
  auto hasSign = [&](int64_t sign) {
    return llvm::all_of(lag.terms, [&](auto term) {
      return term.second * sign > 0 &&
             (isa<BlockArgument>(term.first) ||
              isa<AxisOp, DerivedAxisOp>(term.first.getDefiningOp()));
    });
  };
  if (hasSign(-1) && lag.constant <= 0)
    return Earliness::Never;
  bool hasAxis = llvm::any_of(
      lag.terms, [](auto term) { return !isa<BlockArgument>(term.first); });
  if (hasSign(1) && lag.constant + hasAxis > 0)
    return Earliness::Always;
  return read.getGuarded() ? Earliness::IfPadded : Earliness::Unknown;
}

LogicalResult SelfReads::resolve(StatementOp statement, SourceFile &source) {
  if (reads.empty())
    return success();
  BlockArgument step;
  std::pair<Earliness, StringRef> best{Earliness::Never, reads.front().first};
  for (BlockArgument index : statement.getBody()->getArguments()) {
    std::pair<Earliness, StringRef> worst{Earliness::Always, ""};
    for (auto [place, read] : reads)
      if (Earliness own = getEarliness(read, index); own < worst.first)
        worst = {own, place};
    if (!step || worst.first > best.first)
      std::tie(step, best) = std::pair(index, worst);
  }

  std::string name = quote(statement.getName());
  if (best.first == Earliness::Never)
    return source.error(best.second,
                        name + " reads itself here, but a recurrence may read "
                               "only earlier positions, all of one index");
  if (best.first == Earliness::Unknown)
    return source.error(best.second,
                        "cannot tell that " + name +
                            " reads an earlier position of itself here; write "
                            "'pad(..., value)' to say what it gives otherwise");

  SmallVector<Value> bounds = statement.getSizes();
  bounds[step.getArgNumber()] = step;
  bounds.push_back(step);
  for (auto [standIn, bound] : llvm::zip_equal(standIns.getArguments(), bounds))
    standIn.replaceAllUsesWith(bound);
  return success();
}

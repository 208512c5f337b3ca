#include "RoundedStatements.h"

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Dialect/KGen/Utils/Statements.h"

using namespace mlir;
using namespace mlir::kgen;

/// More than one tile of a product covers, so attention keeps its weights.
constexpr double kLeastReuse = 512;
/// A reduction with fewer terms ends about as soon as a kernel could start.
constexpr double kTermsToStore = 1 << 20;

/// The op that widens a rounded statement's element again, or null.
static ConvertOp findWidening(StatementOp statement) {
  auto widening = statement.getBody()
                      ->getTerminator()
                      ->getOperand(0)
                      .getDefiningOp<ConvertOp>();
  bool isRounded =
      widening && widening.getType().isF32() &&
      isa<Float16Type, BFloat16Type>(widening.getValue().getType());
  return isRounded && !hasRecurrence(statement) &&
                 llvm::all_of(statement->getUsers(), llvm::IsaPred<LoadOp>)
             ? widening
             : ConvertOp();
}

bool mlir::kgen::isReusedOperand(StatementOp statement) {
  double least = std::max(kLeastReuse * getExpectedCount(statement.getSizes()),
                          kTermsToStore);
  return findWidening(statement) &&
         llvm::any_of(statement->getUsers(), [&](Operation *load) {
           auto reduction = load->getParentOfType<ReduceOp>();
           auto reader = load->getParentOfType<StatementOp>();
           return reduction && getExpectedCount(reader.getSizes()) *
                                       getExpectedCount(reduction.getSizes()) >=
                                   least;
         });
}

void mlir::kgen::storeNarrow(StatementOp statement) {
  ConvertOp widening = findWidening(statement);
  if (!widening)
    return;
  Type wide = widening.getType(), narrow = widening.getValue().getType();
  statement.getBody()->getTerminator()->setOperand(0, widening.getValue());
  statement->getResult(0).setType(statement.getType().clone(narrow));
  IRRewriter rewriter(statement);
  for (Operation *load : statement->getUsers()) {
    Value element = load->getResult(0);
    element.setType(narrow);
    rewriter.setInsertionPointAfter(load);
    auto widened = ConvertOp::create(rewriter, load->getLoc(), wide, element);
    rewriter.replaceAllUsesExcept(element, widened, widened);
  }
}

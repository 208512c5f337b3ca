// A value with one use is printed where it is used, and any other gets a
// variable. One that reads memory also gets one if a write would overtake it.

#include "Body.h"

#include "KGen/Conversion/Names.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::c;

constexpr size_t kLongestInlined = 72;

static bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

/// A literal or a name, which costs nothing to repeat.
static bool isAtom(const Expression &expression) {
  return expression.bits || llvm::all_of(expression.text, [](char c) {
           return isWordCharacter(c) || c == '.';
         });
}

static bool mentions(StringRef text, StringRef name) {
  while (!(text = text.drop_until(isWordCharacter)).empty()) {
    StringRef word = text.take_while(isWordCharacter);
    if (word == name)
      return true;
    text = text.drop_front(word.size());
  }
  return false;
}

static bool isChoice(scf::IfOp branch);

/// Whether it has no effect but, perhaps, an ordinary read.
static bool isMovable(Operation *op) {
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return isChoice(branch);
  if (auto load = dyn_cast<LLVM::LoadOp>(op))
    return load.getOrdering() == LLVM::AtomicOrdering::not_atomic;
  return op->getNumRegions() == 0 && isMemoryEffectFree(op);
}

/// Whether its one use is in no loop that it is outside of.
static bool canMoveToUse(Operation *op) {
  if (op->getNumResults() != 1 || !op->hasOneUse() || !isMovable(op) ||
      !getDescription(op->getResult(0)).name.empty())
    return false;
  Operation *user = *op->user_begin();
  while (user->getBlock() != op->getBlock())
    if (user = user->getParentOp(); !isa<scf::IfOp>(user))
      return false;
  return true;
}

/// Whether it can be printed as `a ? b : c`.
static bool isChoice(scf::IfOp branch) {
  return branch.getNumResults() == 1 &&
         llvm::all_of(branch->getRegions(), [](Region &arm) {
           return llvm::all_of(arm.front().without_terminator(),
                               [](Operation &op) {
                                 return op.hasTrait<OpTrait::ConstantLike>() ||
                                        canMoveToUse(&op);
                               });
         });
}

Body::Body(LLVM::LLVMFuncOp function, Unit &unit)
    : function(function), speller(unit), ranges(function) {
  for (auto symbol : function->getBlock()->getOps<SymbolOpInterface>())
    names.reserve(symbol.getName());
}

void Body::addLine(const Twine &line) {
  text.append(2 * static_cast<size_t>(depth), ' ');
  text += line.str() + "\n";
}

std::string Body::claimName(Value value) {
  StringRef name = getDescription(value).name;
  return names.claim(name.empty() ? "v" + llvm::itostr(++temporaries) : name);
}

SmallVector<std::string> Body::declareParameters() {
  SmallVector<std::string> declarations;
  for (BlockArgument argument : function.getArguments()) {
    Expression parameter = getParameter(function, argument.getArgNumber());
    parameter.text = claimName(argument);
    declarations.push_back(speller.declare(parameter, parameter.text));
    expressions[argument] = parameter;
  }
  return declarations;
}

Expression Body::take(Value value) {
  isReading |= unsettled.remove(value);
  return expressions.at(value);
}

/// Prints a constant that holds `expression`.
void Body::define(Value value, const Expression &expression) {
  Expression constant{.text = claimName(value),
                      .type = expression.type,
                      .target = expression.target,
                      .isConst = expression.isConst};
  if (constant.type.isInteger() && value.getType().isInteger())
    constant.type = value.getType();
  addLine((constant.isPointer() ? "" : "const ") +
          speller.declare(constant, constant.text) + " = " + expression.text +
          ";");
  expressions[value] = constant;
}

void Body::settleReads() {
  for (Value value : unsettled.takeVector())
    define(value, Expression(expressions.at(value)));
}

void Body::bind(Operation *op, const Expression &expression) {
  if (!isMovable(op)) {
    settleReads();
    if (op->use_empty())
      return addLine(expression.text + ";");
    return define(op->getResult(0), expression);
  }
  Value value = op->getResult(0);
  bool isInlined = canMoveToUse(op) &&
                   (choices > 0 || isa<LLVM::StoreOp>(*op->user_begin()) ||
                    expression.text.size() <= kLongestInlined);
  if (!isInlined && !op->hasTrait<OpTrait::ConstantLike>() &&
      (isReading || !isAtom(expression)))
    return define(value, expression);
  expressions[value] = expression;
  if (isReading)
    unsettled.insert(value);
}

Expression Body::declareVariable(Value value, const Expression *first) {
  Expression variable{claimName(value), value.getType()};
  std::string line = speller.declare(variable, variable.text);
  if (first)
    line += " = " + speller.reinterpret(*first, variable.type).text;
  addLine(line + ";");
  return expressions[value] = variable;
}

/// An inner loop goes on in the variables that its outer loop hands it.
SmallVector<Expression> Body::declareCarried(ValueRange carried,
                                             ValueRange firsts) {
  SmallVector<Expression> variables;
  for (auto [value, first] : llvm::zip_equal(carried, firsts)) {
    Expression start = take(first);
    auto argument = dyn_cast<BlockArgument>(first);
    auto outer = dyn_cast_if_present<scf::ForOp>(
        argument ? argument.getOwner()->getParentOp() : nullptr);
    if (outer && first != outer.getInductionVar() && first.hasOneUse() &&
        first.user_begin()->getParentOp() == outer)
      variables.push_back(expressions[value] = start);
    else
      variables.push_back(declareVariable(value, &start));
  }
  return variables;
}

/// All variables change at once.
void Body::assign(ArrayRef<Expression> variables, ValueRange values) {
  SmallVector<Expression> sources;
  for (auto [index, value] : llvm::enumerate(values)) {
    Expression source = take(value);
    if (llvm::any_of(variables.take_front(index), [&](const Expression &old) {
          return mentions(source.text, old.text);
        })) {
      std::string name = names.claim("next_" + variables[index].text);
      addLine(speller.declare(source, name) + " = " + source.text + ";");
      source = {name, source.type};
    }
    sources.push_back(speller.reinterpret(source, value.getType()));
  }
  for (auto [variable, source, value] :
       llvm::zip_equal(variables, sources, values)) {
    StringRef rest = source.text;
    auto sum = value.getDefiningOp<arith::AddFOp>();
    if (sum && expressions.at(sum.getLhs()).text == variable.text &&
        rest.consume_front(variable.text + " + "))
      addLine(variable.text + " += " + rest + ";");
    else if (source.text != variable.text)
      addLine(variable.text + " = " + source.text + ";");
  }
}

LogicalResult Body::printOps(Block &block) {
  for (Operation &op : block.without_terminator())
    if (!isOpTriviallyDead(&op) && failed(printOp(&op)))
      return failure();
  return success();
}

/// Prints a block in its own scope, and assigns what it yields.
LogicalResult Body::printNested(Block &block, ArrayRef<Expression> variables) {
  llvm::SaveAndRestore scope(names);
  llvm::SaveAndRestore indentation(depth, depth + 1);
  if (failed(printOps(block)))
    return failure();
  assign(variables, block.getTerminator()->getOperands());
  // What is left has only dead users.
  unsettled.clear();
  return success();
}

LogicalResult Body::printAlloca(LLVM::AllocaOp alloca) {
  std::optional<int64_t> count = getConstantIntValue(alloca.getArraySize());
  std::string type = speller.unit.spell(alloca.getElemType());
  if (!count || type.empty())
    return alloca.emitOpError("needs a constant count of numbers to be in C");
  std::string name = claimName(alloca);
  std::string alignment;
  if (alloca.getAlignment())
    alignment = llvm::formatv(speller.unit.isCuda() ? "alignas({0}) "
                                                    : "_Alignas({0}) ",
                              *alloca.getAlignment());
  Expression pointer{
      .text = name, .type = alloca.getType(), .target = alloca.getElemType()};
  if (*count == 1) {
    addLine(alignment + type + " " + name + ";");
    pointer.text = "&" + name;
    pointer.precedence = Precedence::Unary;
    pointer.element = name;
  } else {
    addLine(alignment + type + " " + name + "[" +
            Twine(std::max<int64_t>(*count, 1)) + "];");
  }
  expressions[alloca] = pointer;
  return success();
}

LogicalResult Body::printFor(scf::ForOp loop) {
  Value index = loop.getInductionVar();
  if (loop.getUnsignedCmp() || !index.getType().isInteger())
    return loop.emitOpError("needs to count in a signed integer to be in C");
  SmallVector<Expression> variables =
      declareCarried(loop.getRegionIterArgs(), loop.getInitArgs());
  settleReads();
  auto get = [&](Value bound) {
    return speller.reinterpret(take(bound), index.getType());
  };

  llvm::SaveAndRestore scope(names);
  Expression counter{getDescription(index).name.empty() ? names.claim("i")
                                                        : claimName(index),
                     index.getType()};
  expressions[index] = counter;
  if (loop->hasAttr("loop_annotation") && speller.unit.isCuda())
    addLine("#pragma unroll");
  addLine("for (" + speller.declare(counter, counter.text) + " = " +
          get(loop.getLowerBound()).text + "; " +
          infix(counter, "<", get(loop.getUpperBound()), {}).text + "; " +
          (isOneInteger(loop.getStep())
               ? "++" + counter.text
               : counter.text + " += " + get(loop.getStep()).text) +
          ") {");
  if (failed(printNested(*loop.getBody(), variables)))
    return failure();
  addLine("}");
  for (auto [result, variable] : llvm::zip_equal(loop.getResults(), variables))
    expressions[result] = variable;
  return success();
}

LogicalResult Body::printWhile(scf::WhileOp loop) {
  SmallVector<Expression> variables =
      declareCarried(loop.getBeforeArguments(), loop.getInits());
  settleReads();
  SmallVector<Expression> results;
  for (auto [result, argument] :
       llvm::zip_equal(loop.getResults(), loop.getAfterArguments())) {
    results.push_back(declareVariable(result, nullptr));
    expressions[argument] = results.back();
  }

  llvm::SaveAndRestore scope(names);
  std::string before = std::exchange(text, {});
  ++depth;
  if (failed(printOps(*loop.getBeforeBody())))
    return failure();
  assign(results, loop.getConditionOp().getArgs());
  Expression goesOn = take(loop.getConditionOp().getCondition());
  bool isSimple = text.empty();
  if (!isSimple) {
    addLine("if (" + prefix("!", goesOn).text + ")");
    addLine("  break;");
  }
  --depth;
  std::string test = std::exchange(text, std::move(before));
  addLine(isSimple ? "while (" + goesOn.text + ") {" : "for (;;) {");
  text += test;
  if (failed(printNested(*loop.getAfterBody(), variables)))
    return failure();
  addLine("}");
  return success();
}

LogicalResult Body::printChoice(scf::IfOp branch) {
  SmallVector<Expression> arms;
  bool reads = false;
  for (Region &arm : branch->getRegions()) {
    llvm::SaveAndRestore inside(choices, choices + 1);
    if (failed(printOps(arm.front())))
      return failure();
    arms.push_back(take(arm.front().getTerminator()->getOperand(0)));
    reads |= isReading;
  }
  Expression condition = take(branch.getCondition());
  isReading |= reads;
  bind(branch, speller.choose(condition, arms[0], arms[1], branch.getType(0)));
  return success();
}

LogicalResult Body::printIf(scf::IfOp branch) {
  if (isChoice(branch))
    return printChoice(branch);
  Expression condition = take(branch.getCondition());
  settleReads();
  SmallVector<Expression> variables;
  for (Value result : branch.getResults())
    variables.push_back(declareVariable(result, nullptr));
  addLine("if (" + condition.text + ") {");
  if (failed(printNested(*branch.thenBlock(), variables)))
    return failure();
  Block *otherwise = branch.elseBlock();
  if (otherwise &&
      (!variables.empty() || !llvm::hasSingleElement(*otherwise))) {
    addLine("} else {");
    if (failed(printNested(*otherwise, variables)))
      return failure();
  }
  addLine("}");
  return success();
}

LogicalResult Body::printOp(Operation *op) {
  isReading = isa<LLVM::LoadOp>(op);
  if (auto alloca = dyn_cast<LLVM::AllocaOp>(op))
    return printAlloca(alloca);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return printFor(loop);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return printWhile(loop);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return printIf(branch);

  SmallVector<Expression> operands;
  for (Value operand : op->getOperands())
    operands.push_back(take(operand));
  std::optional<Expression> expression =
      spellArithmetic(op, operands, speller, ranges);
  if (!expression)
    expression = spellAccess(op, operands, speller);
  if (!expression)
    return op->emitOpError()
           << "cannot be printed as " << (speller.unit.isCuda() ? "CUDA" : "C");
  bind(op, *expression);
  return success();
}

FailureOr<std::string> Body::print() {
  Block &block = function.getBody().front();
  if (!function.getBody().hasOneBlock())
    return function.emitOpError("needs structured control flow to be in C");
  if (failed(printOps(block)))
    return failure();
  for (Value result : block.getTerminator()->getOperands())
    addLine("return " +
            speller.reinterpret(take(result), result.getType()).text + ";");
  return text;
}

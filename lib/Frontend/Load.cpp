// Reads a definition, as JSON or as MLIR.

#include "KGen/Dialect/KGen/IR/DependentOps.h"
#include "KGen/Dialect/KGen/IR/ProgramOps.h"
#include "KGen/Dialect/KGen/IR/RandomOps.h"
#include "KGen/Dialect/KGen/IR/ScalarOps.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/Nesting.h"
#include "Limits.h"
#include "OperatorEmitter.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::frontend;
using ::kgen::badInput;

using Loaded = llvm::Expected<OwningOpRef<ModuleOp>>;

static Loaded parseJsonDefinition(SourceFile &source, MLIRContext &context) {
  ExprArena arena;
  FailureOr<Definition> definition = readDefinition(source, arena);
  if (succeeded(definition))
    if (auto module = emitOperator(*definition, source, context))
      return module;
  return source.takeError();
}

/// The verifiers accept every stage of compilation, but a file may hold only a
/// definition or a lowered program.
static LogicalResult checkAllowed(Operation *op) {
  bool isDeclaration =
      isa<AllocOp, ArgSortOp, AxisOp, DerivedAxisOp, InputOp, LaunchOp,
          OutputOp, SameSizeOp, ScalarOp, ScatterOp, StatementOp>(op);
  bool isTerm = isa<EarlierOp, LoadOp, ReduceOp, SendOp, YieldOp>(op);
  bool isArithmetic = (isa<ConvertOp, FloorDivOp, ModOp, UniformOp>(op) ||
                       isa_and_present<arith::ArithDialect, math::MathDialect>(
                           op->getDialect())) &&
                      llvm::all_of(op->getResultTypes(), [](Type type) {
                        return type.isIntOrFloat();
                      });
  bool isAtTop = isa<OperatorOp>(op->getParentOp());
  if (!isArithmetic && !(isAtTop ? isDeclaration : isTerm))
    return emitError(op->getLoc())
           << "'" << op->getName() << "' cannot stand here in a definition";
  if (auto output = dyn_cast<OutputOp>(op);
      output &&
      !isa<LaunchOp, ScatterOp, StatementOp>(output.getValue().getDefiningOp()))
    return emitError(
        op->getLoc(),
        "an output must be a statement, a scatter or the result of a launch");
  return success();
}

static LogicalResult checkOperator(ModuleOp module) {
  auto operators = module.getOps<OperatorOp>();
  if (!llvm::hasSingleElement(operators))
    return emitError(module.getLoc(), "expected exactly one 'kgen.operator'");
  Block *body = (*operators.begin()).getBody();
  return failure(body->walk<WalkOrder::PreOrder>([](Operation *op) {
                       return WalkResult(checkAllowed(op));
                     })
                     .wasInterrupted());
}

static Loaded parseModule(SourceFile &source, StringRef fileName,
                          MLIRContext &context) {
  if (StringRef bracket = findExcessNesting(source.getText(), kMaxNesting);
      !bracket.empty()) {
    (void)source.tooMany(bracket, "nested brackets", kMaxNesting);
    return source.takeError();
  }
  llvm::SourceMgr files;
  files.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(source.getText(), fileName),
      SMLoc());
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  SourceMgrDiagnosticHandler handler(files, &context, stream);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(files, &context);
  if (!module || failed(checkOperator(*module)))
    return badInput(StringRef(errors).rtrim());
  return module;
}

Loaded mlir::kgen::parseDefinition(StringRef text, StringRef fileName,
                                   MLIRContext &context) {
  if (text.size() > kMaxFileBytes)
    return badInput(fileName + ": too large for a definition; the limit is " +
                    Twine(kMaxFileBytes) + " bytes");
  text.consume_front("\xEF\xBB\xBF");
  if (text.trim().empty())
    return badInput(fileName + ": the definition is empty");
  context.loadDialect<KGenDialect>();
  SourceFile source(text, fileName);
  return fileName.ends_with_insensitive(".mlir")
             ? parseModule(source, fileName, context)
             : parseJsonDefinition(source, context);
}

/// Reads up to `limit` bytes, so that an endless stream ends too.
static llvm::Expected<std::string> readStart(StringRef path, size_t limit) {
  namespace fs = llvm::sys::fs;
  llvm::Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  llvm::scope_exit close([&] { (void)fs::closeFile(*file); });
  std::string text(limit, '\0');
  MutableArrayRef<char> rest(text.data(), limit);
  while (true) {
    llvm::Expected<size_t> count = fs::readNativeFile(*file, rest);
    if (!count)
      return count.takeError();
    if (*count == 0)
      return text.substr(0, limit - rest.size());
    rest = rest.drop_front(*count);
  }
}

Loaded mlir::kgen::loadDefinition(StringRef path, MLIRContext &context) {
  llvm::Expected<std::string> text = readStart(path, kMaxFileBytes + 1);
  if (!text)
    return ::kgen::withContext("cannot read " + path, text.takeError());
  return parseDefinition(*text, path, context);
}

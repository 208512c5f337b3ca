#include "Instructions.h"
#include "KGen/Runtime/Error.h"
#include "Machine.h"

using namespace kgen;
using namespace kgen::emulator;

Semantics emulator::decodeNoOp(const Statement &) {
  return [](Thread &, const Operands &) {};
}

static Semantics findSemantics(const Statement &statement) {
  std::string name = statement.mnemonic + ".";
  std::ranges::replace(name, '_', '.');
  for (llvm::ArrayRef<Family> families :
       {getScalarFamilies(), getWarpFamilies(), getBarrierFamilies(),
        getCopyFamilies(), getMatrixFamilies()})
    for (const Family &family : families)
      if (name.starts_with(family.prefix) && name[family.prefix.size()] == '.')
        return family.decode(statement);
  return nullptr;
}

llvm::Error emulator::decode(Snippet &snippet) {
  for (Statement &statement : snippet.statements) {
    if (statement.target)
      continue;
    statement.semantics = findSemantics(statement);
    if (!statement.semantics)
      return badInput(llvm::formatv(
          "the emulator does not know the instruction {0} with {1} operands{2}",
          statement.mnemonic, statement.operands.size(),
          statement.symbol.empty() ? "" : ", one of them " + statement.symbol));
  }
  return llvm::Error::success();
}

void emulator::execute(Thread &thread, const Snippet &snippet,
                       uint64_t *frame) {
  for (size_t next = 0; next < snippet.statements.size();) {
    const Statement &statement = snippet.statements[next++];
    frame[zeroSlot] = 0;
    Operands operands(statement, frame);
    if (bool(operands.read(statement.guard)) == statement.isGuardNegated)
      continue;
    thread.statement = &statement;
    if (statement.target) {
      next = *statement.target;
      thread.countIteration();
    } else {
      statement.semantics(thread, operands);
    }
  }
  thread.statement = nullptr;
}

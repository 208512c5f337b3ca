// Inline PTX as data. Every GPU instruction reaches the emulator in this form,
// since intrinsics are first spelled as the PTX that they stand for.

#ifndef KGEN_EMULATOR_PTX_H
#define KGEN_EMULATOR_PTX_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace kgen::emulator {

class Operands;
struct Thread;

/// What an instruction does when one thread executes it.
using Semantics = std::function<void(Thread &, const Operands &)>;

/// A snippet's registers are the 64-bit slots of a frame: one that holds zero,
/// then its results, its inputs and its local registers.
constexpr unsigned zeroSlot = 0;
constexpr unsigned firstResultSlot = 1;

/// A register plus a constant, which covers `$1`, `16` and `[$1 + 16]`.
struct Term {
  unsigned slot = zeroSlot;
  uint64_t addend = 0;
};

struct Statement {
  std::string mnemonic;
  /// The statement is skipped if this is zero, or if negated and it is not.
  Term guard = {zeroSlot, 1};
  bool isGuardNegated = false;
  /// `{a, b}`, `a|b` and `[a, {b, c}]` are each one operand of several terms.
  std::vector<llvm::SmallVector<Term, 1>> operands;
  /// An operand that is no register: a label, or a name such as `%tid.x`.
  std::string symbol;
  /// For a branch, the position of the statement that it goes to.
  std::optional<size_t> target;
  /// How many results the whole snippet has.
  unsigned snippetResults = 0;
  Semantics semantics;

  /// Whether `word` stands between the mnemonic's dots.
  bool has(llvm::StringRef word) const;

  /// Whether the leading operands have so many terms each, 0 meaning any.
  bool hasShape(llvm::ArrayRef<size_t> terms) const;
};

struct Snippet {
  std::vector<Statement> statements;
  unsigned slots = 0;
};

/// Parses `text`, in which `$i` stands for `bindings[i]`. The statements get no
/// semantics yet.
llvm::Expected<Snippet>
parsePtx(llvm::StringRef text, llvm::ArrayRef<Term> bindings, unsigned results);

/// One thread's values for the operands of one statement.
class Operands {
public:
  Operands(const Statement &statement, uint64_t *frame)
      : statement(statement), frame(frame) {}

  template <typename T = uint32_t>
  T read(Term term) const {
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    Bits bits;
    std::memcpy(&bits, frame + term.slot, sizeof bits);
    bits += term.addend;
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }

  template <typename T>
  void write(Term term, T value) const {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    frame[term.slot] = bits;
  }

  template <typename T = uint32_t>
  T get(size_t operand, size_t term = 0) const {
    return read<T>(statement.operands[operand][term]);
  }

  template <typename T>
  void set(size_t operand, size_t term, T value) const {
    write(statement.operands[operand][term], value);
  }

  size_t size() const { return statement.operands.size(); }
  size_t countTerms(size_t operand) const {
    return statement.operands[operand].size();
  }

  const Statement &statement;

private:
  uint64_t *frame;
};

} // namespace kgen::emulator

#endif // KGEN_EMULATOR_PTX_H

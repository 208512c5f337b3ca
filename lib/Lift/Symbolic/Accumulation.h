// Solves what a loop carries from one iteration to the next, as reductions.

#ifndef KGEN_LIFT_SYMBOLIC_ACCUMULATION_H
#define KGEN_LIFT_SYMBOLIC_ACCUMULATION_H

#include "../Algebra/Builders.h"

namespace kgen::lift {

struct Carry {
  /// A `Carried` term: the value at the start of an iteration.
  Term start;
  /// The value before the loop, and at the end of an iteration.
  Term initial, next;
};

/// Whether a carry is a sum or product that each step rounds to 16 bits. The
/// reduction that replaces it does not.
bool isRoundedEachStep(const Carry &carry);

class Accumulations {
public:
  /// `makeUnknown` stands in for a value that is no reduction.
  Accumulations(std::vector<Carry> carries, Range range,
                llvm::function_ref<Term(Sort)> makeUnknown)
      : carries(std::move(carries)), range(std::move(range)),
        makeUnknown(makeUnknown) {}

  /// The value after the loop.
  Term getFinal(size_t position);

  /// Writes a term of one iteration without `Carried` values, which become
  /// reductions over the iterations so far.
  Term resolve(const Term &term);

private:
  /// The value once the index has reached `end`.
  Term solve(const Carry &carry, const Term &end);
  Term solveChoice(const Carry &carry, const Term &end);
  Term solveRescaled(const Carry &carry, const Term &end);
  Term reduce(llvm::StringRef combiner, Term term, Term filter,
              const Term &end);
  Term combine(llvm::StringRef combiner, const Term &initial, const Term &term,
               const Term &filter, const Term &end);

  std::vector<Carry> carries;
  Range range;
  llvm::function_ref<Term(Sort)> makeUnknown;
  int64_t depth = 0;
};

} // namespace kgen::lift

#endif // KGEN_LIFT_SYMBOLIC_ACCUMULATION_H

#include "Windows.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kgen::lift {

constexpr int64_t mostTaps = 25;

/// The terms of nested reductions, or more than `mostTaps` unless all are
/// short.
static int64_t countTaps(const Term &term) {
  if (!term.is(Op::Reduce))
    return contains(term, Op::Reduce) ? mostTaps + 1 : 1;
  int64_t count = term[2].getInteger().value_or(0);
  bool isShort = term[1] == Term(0) && 0 < count && count <= mostTaps &&
                 term[4].isTrue() &&
                 is_contained({"sum", "max", "min"}, term->name);
  return isShort ? std::min(count * countTaps(term[3]), mostTaps + 1)
                 : mostTaps + 1;
}

static bool isBent(const Term &reduction) {
  for (const Term &load : collect(reduction[3], Op::Load))
    for (const Term &subscript : load->operands)
      for (const Term &atom : Polynomial(subscript).getAtoms())
        if (!atom.is(Op::Index) && !contains(atom, Op::Load) &&
            contains(atom, reduction[0]))
          return true;
  return false;
}

/// Adds the taps of `term` to `total`, which is null at first.
static void addTaps(const Term &term, StringRef combiner, Term &total) {
  if (term.is(Op::Reduce) && term->name == combiner) {
    for (int64_t tap : seq(term[2]->integer))
      addTaps(substitute(term[3], {{term[0], tap}}), combiner, total);
  } else if (!total) {
    total = term;
  } else {
    total = combiner == "sum" ? total + term
                              : makeCall(combiner, term->sort, {total, term});
  }
}

Term unrollWindows(const Term &term) {
  return rewrite(term, [](const Term &part) {
    Term total;
    if (part.is(Op::Reduce) && countTaps(part) <= mostTaps && isBent(part))
      addTaps(part, part->name, total);
    return total && !contains(total, Op::Unknown) ? total : Term();
  });
}

} // namespace kgen::lift

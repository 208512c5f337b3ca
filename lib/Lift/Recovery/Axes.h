// The sizes of a lifted kernel: what is known of them, and which values to give
// them.

#ifndef KGEN_LIFT_RECOVERY_AXES_H
#define KGEN_LIFT_RECOVERY_AXES_H

#include "../Algebra/Builders.h"
#include "../Kernel.h"
#include "llvm/Support/Error.h"

#include <set>

namespace kgen::lift {

class Axes {
public:
  /// What a size does decides how large it usually is.
  enum class Role { Extent, Window, Step, Offset, Pitch };

  /// `unused` are the integer parameters that the kernel never looks at.
  Axes(const Kernel &kernel, Sizes given, std::vector<std::string> unused);

  /// A size that the kernel does not state: an unused parameter, which must be
  /// what that is for, or else a new axis.
  Term invent(llvm::StringRef name);
  bool hasUnused() const { return !unused.empty(); }

  /// Makes the parameter `whole` a multiple of `part`, and gives the factor.
  Term factor(const Term &whole, const Term &part);

  /// Makes the parameters of a term axes, and not scalars.
  void use(const Term &term);
  void suggest(const Term &term, Role role);
  /// One parameter is divided by another, as channels are into groups.
  void suggestDivisor(const Term &whole, const Term &divisor);
  /// Gives an axis one size in all trials.
  void fix(const Term &axis, int64_t value) { fixed[axis->name] = value; }

  /// Notes that the kernel works only if `condition` holds.
  void require(const Term &condition);
  void requireMultiple(const Term &term, int64_t divisor);
  /// Whether the sizes that the user gave rule a condition out.
  bool contradicts(const Term &condition) const;

  /// The parameters that are axes, in order, then the other axes.
  std::vector<std::string> getNames() const;
  /// Null for an axis that is not derived.
  Term getDerivation(const std::string &name) const;
  std::vector<std::string> describeAssumptions() const;

  /// What bounds the sizes that are picked.
  Terms elementCounts, workCounts;

  /// The user's sizes, and for the others ones that are worth timing.
  llvm::Expected<Sizes> pickSizes() const;
  /// Small sizes that differ from each other, and from any block's.
  std::vector<Sizes> pickTrialSizes() const;
  /// The same for a kernel whose tiles may grow, and that may need whole ones
  /// without showing it.
  std::vector<Sizes> pickTrialSizesForTiles() const;

private:
  Role getRole(const std::string &name) const;
  int64_t evaluate(const Term &term, const Sizes &sizes) const;
  int64_t findLargest(llvm::ArrayRef<Term> terms, const Sizes &sizes) const;
  Sizes pick(int64_t side, std::optional<size_t> trial) const;
  void satisfy(const Term &need, Sizes &sizes, const Sizes &kept) const;
  Term findUnmet(const Sizes &sizes) const;

  std::vector<std::string> names, unused;
  std::set<std::string> used, taken;
  Sizes given, fixed, multiples;
  std::map<std::string, Role> roles;
  std::map<std::string, std::string> divisors;
  std::map<std::string, Term> derivations;
  /// The axis that `factor` invented for each derived one.
  std::map<std::string, std::string> factors;
  /// Each is a `Holds`.
  Terms needs;
};

} // namespace kgen::lift

#endif // KGEN_LIFT_RECOVERY_AXES_H

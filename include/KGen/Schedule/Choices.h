// The space of schedules around one schedule, as named values that a search or
// a model can change. Steps that it does not know are carried along.

#ifndef KGEN_SCHEDULE_CHOICES_H
#define KGEN_SCHEDULE_CHOICES_H

#include "KGen/Target/Target.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

#include <map>

namespace mlir::kgen {

/// A schedule may hold the ops whose names start with this.
constexpr StringLiteral kStepPrefix = "transform.kgen.";

struct Choice {
  /// Such as "tile.m". Where there are several kernels, it starts with the
  /// kernel's name and a colon.
  std::string name;
  /// A number or a dimension.
  std::string value;
  /// The other values that are likely to be legal.
  std::vector<std::string> alternatives;

  /// The name without a kernel or a dimension, such as "tile".
  StringRef getFamily() const {
    return StringRef(name).substr(name.rfind(':') + 1).split('.').first;
  }
};

/// New values, by the choices' names.
using Changes = std::map<std::string, std::string>;

/// Changes that belong together, as twice the threads and twice the tile do.
struct Move {
  /// The same for like moves from other schedules.
  std::string kind;
  Changes changes;
  /// A guess at the logarithm of the speedup, on the hopeful side.
  double promise;
  std::string kernel = {};
};

struct KernelChoices;

class Choices {
public:
  /// `payload` is at the Linalg stage, and `schedule` has a valid sequence for
  /// each of its kernels.
  Choices(ModuleOp payload, OwningOpRef<ModuleOp> schedule, Target target);
  Choices(Choices &&);
  ~Choices();

  std::vector<Choice> list() const;
  std::vector<Move> getMoves() const;

  /// The changed schedule, which only the compiler can prove legal. Tiles are
  /// rounded up to what their threads cover. A kernel that a changed step adds
  /// is left to the heuristic.
  llvm::Expected<std::string> apply(const Changes &changes) const;

  /// How many blocks a kernel needs if each takes one work item, if known.
  std::optional<double> countBlocks(StringRef kernel) const;

private:
  OwningOpRef<ModuleOp> schedule;
  Target target;
  std::vector<KernelChoices> kernels;
};

/// "tile.m=128, stages=4"
std::string describe(const Changes &changes);

/// Prints a schedule as `--emit schedule` does.
std::string printSchedule(ModuleOp schedule);

} // namespace mlir::kgen

#endif // KGEN_SCHEDULE_CHOICES_H

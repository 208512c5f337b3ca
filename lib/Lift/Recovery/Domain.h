// Which values a thread's indices take: their guards become extents, and a flat
// index that is divided into a row and a column becomes two.

#ifndef KGEN_LIFT_RECOVERY_DOMAIN_H
#define KGEN_LIFT_RECOVERY_DOMAIN_H

#include "../Symbolic/Trace.h"
#include "Axes.h"

namespace kgen::lift {

/// The least extent that holds every `index` for which `condition` holds, or
/// null if it sets no limit.
Term findExtent(const Term &index, const Term &condition);

/// A cell whose indices all have extents.
struct Piece : Cell {
  /// The variable that held each index, by the index's own name.
  std::map<std::string, std::string> names;
};

/// `coordinates` replaces a thread's coordinates by indices with extents.
llvm::Expected<Piece> makePiece(const Cell &cell,
                                const Substitution &coordinates,
                                const Names &names, Axes &axes);

} // namespace kgen::lift

#endif // KGEN_LIFT_RECOVERY_DOMAIN_H

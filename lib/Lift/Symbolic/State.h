// What one thread has computed so far, for all the ways that it may have come.

#ifndef KGEN_LIFT_SYMBOLIC_STATE_H
#define KGEN_LIFT_SYMBOLIC_STATE_H

#include "../Algebra/Builders.h"

namespace kgen::lift {

/// An element that the thread has written. After a loop, a cell stands for all
/// that the loop wrote, and its subscript has an index of `makeSweep`.
struct Cell {
  std::string array;
  Term subscript, value;
  /// When it was written, given the state's path.
  Term condition;
};

struct State {
  /// The conditions under which the thread gets here.
  Terms path;
  /// False after a return, a break or a continue.
  bool isLive = true;
  std::map<std::string, Term> variables;
  /// A later cell hides an earlier one.
  std::vector<Cell> cells;

  const Cell *find(llvm::StringRef array, const Term &subscript) const;
  /// Adds a cell. Where its condition fails, one of its subscript shows
  /// through.
  void write(Cell cell);
  /// Null if it cannot be told whether the thread has written that element.
  Term read(llvm::StringRef array, const Term &subscript,
            const Term &unwritten) const;

  void restrict(const Term &condition);
};

/// Joins two states, of which a thread reaches at most one.
State merge(State first, State second);

/// The index with which loops step through an array by `stride`. Since all have
/// the same one, their cells have the same subscript.
Term makeSweep(const Term &stride);
bool isSweep(const Term &index);

} // namespace kgen::lift

#endif // KGEN_LIFT_SYMBOLIC_STATE_H

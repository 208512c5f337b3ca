// The interpreter behind `trace`. Each part of it has a file of its own.

#ifndef KGEN_LIFT_SYMBOLIC_EXECUTOR_H
#define KGEN_LIFT_SYMBOLIC_EXECUTOR_H

#include "Accumulation.h"
#include "Trace.h"

namespace kgen::lift {

class Executor {
public:
  explicit Executor(const ParsedKernel &parsed) : parsed(parsed) {}

  Trace run();

private:
  /// All that running changes, so that an attempt can be taken back.
  struct Progress : Trace {
    State state;
    /// The threads that have left the innermost function, and loop.
    std::vector<State> returned, broken, continued;
    /// How often a value could not be modelled.
    int64_t losses = 0;
  };

  /// A loop's variables that change, each with its step if that is constant.
  using Steps = std::map<std::string, Term>;

  /// A loop as a range of one index.
  struct Iteration {
    Range range;
    /// The conditions that the range implies, and the loop's others.
    Term isInRange, filter;
    /// Each variable that has a step, at `range.index`.
    std::map<std::string, Term> counters;
    /// Whether threads share the iterations out among them.
    bool isShared = false;
  };

  // Statements.cpp
  void execute(const Node &node);
  void executeBlock(const Node &node);
  void declare(const Node &node);
  void fillArray(const std::string &array, int64_t offset, const Node &list);
  void leave(std::vector<State> &exits);
  void rejoin(std::vector<State> &exits);
  Term branch(const Term &condition, llvm::function_ref<Term()> yes,
              llvm::function_ref<Term()> no);
  Term callFunction(const Node &node, const Function &function);
  void obstruct(const llvm::Twine &reason);
  Term makeUnknown(Sort sort, const llvm::Twine &reason);
  Term lose(Sort sort, const llvm::Twine &reason);

  // Expressions.cpp
  Term evaluate(const Node &node);
  Term evaluateAs(const Node &node, Sort sort);
  Term evaluateBare(const Node &node);
  Term evaluateBuiltin(llvm::StringRef name);
  Term evaluateUnary(const Node &node);
  Term evaluateBinary(const Node &node);
  Term evaluateCall(const Node &node);
  Term cast(const Term &value, const Type &from, const Type &to);
  Term apply(llvm::StringRef name, Term lhs, Term rhs, const Type &pointer);
  Term divide(llvm::StringRef name, const Term &lhs, const Term &rhs) const;
  Term fuseCoordinates(Term value);
  Term update(const Node &target, llvm::StringRef name, const Term &operand,
              bool givesOld);

  // Memory.cpp
  Term locate(const Node &node);
  Term advance(const Term &pointer, const Term &steps, const Type &type);
  void record(const Term &place, const Type &type, bool isStore);
  Term makeTemporary(const Type &type);
  void copyLanes(const Term &to, const Term &from, const Type &type);
  Term readArray(const std::string &array, const Term &subscript);
  Term load(const Term &place, const Type &type);
  void store(const Term &place, const Term &value, const Type &type);
  void setVariable(const std::string &name, const Term &value);

  // Iteration.cpp
  Term shareOut(const Term &start, const Term &step);
  std::optional<Iteration> findIteration(const Node &loop, const Steps &steps);

  // Loops.cpp
  void executeLoop(const Node &loop);
  void executeIteration(const Node &loop);
  Steps findSteps(const Node &loop);
  void forget(const Steps &steps, const llvm::Twine &reason);
  bool unroll(const Node &loop);
  void summarize(const Node &loop, const Steps &steps,
                 const Iteration &iteration);
  void resumeBreaks(const Term &index, const State &start);
  void executeOnce(const Node &loop, const Iteration &iteration);
  std::vector<Cell> findCarriedCells(const Node &loop, const Iteration &each);
  void sweepCells(const Iteration &iteration);

  struct Array {
    ElementType type;
    enum { Tensor, Local, Zeroed, Shared } kind;
  };

  const ParsedKernel &parsed;
  Progress now;
  std::map<std::string, Array> arrays;
  /// Of the latest node in the user's code.
  std::string place;
  Term repeats = 1;
  /// While set, only which variables change is of interest.
  bool isProbing = false;
  int64_t callDepth = 0, nodesRun = 0, symbols = 0;
};

Sort getSort(const Type &type);

/// What a loop can change of a value: of a pointer, only its offset.
Term getNumber(const Term &value);
Term withNumber(const Term &value, const Term &number);

} // namespace kgen::lift

#endif // KGEN_LIFT_SYMBOLIC_EXECUTOR_H

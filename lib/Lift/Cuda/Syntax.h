// A kernel as a small tree that needs no libclang, with macros and templates
// expanded and constants evaluated.

#ifndef KGEN_LIFT_CUDA_SYNTAX_H
#define KGEN_LIFT_CUDA_SYNTAX_H

#include "KGen/Runtime/ElementType.h"

#include <map>
#include <string>
#include <vector>

namespace kgen::lift {

struct Type {
  enum class Kind { Other, Number, Pointer, Array, Reference };
  Kind kind = Kind::Other;
  /// Of the number, or of the numbers that are pointed to in the end. An
  /// unsigned type that tensors lack stands as the signed one.
  std::optional<ElementType> element;
  int64_t bytes = 0;
  /// The size of what a pointer points to, or of an array's element.
  int64_t stepBytes = 0;
  /// Whether that is const.
  bool isReadOnly = false;
  /// A struct of numbers of one type, such as `float4`, counts as an array.
  bool isVector = false;
  bool isUnsigned = false;
};

struct Node {
  enum class Kind {
    /// A construct that is not modelled, which `name` describes.
    Other,
    Constant,
    /// `name` is unique. The variable may be a parameter, or a global.
    Variable,
    /// `name` is such as "threadIdx.x".
    Builtin,
    /// `name` is the operator. A postfix one is "x++" or "x--".
    Unary,
    Binary,
    Subscript,
    Cast,
    /// `name` is a key of `Unit::functions`, unless the function has no body.
    Call,
    /// An initialiser in braces.
    List,
    /// A variable, with its initialiser if it has one.
    Declaration,
    /// A block is a scope, and a sequence is not.
    Block,
    Sequence,
    /// A statement or an expression; it always has three children.
    If,
    /// A condition, a body and a step.
    Loop,
    Return,
    Break,
    Continue,
  };
  Kind kind = Kind::Sequence;
  std::string name = {};
  std::vector<Node> children = {};
  Type type = {};
  int64_t integer = 0;
  double real = 0;
  bool isShared = false;
  /// "file:line:column", or empty inside KGen's own declarations.
  std::string place = {};
};

/// A variable's name as it was written.
inline llvm::StringRef getSpelling(llvm::StringRef unique) {
  return unique.split('#').first;
}

struct Function {
  /// Declarations.
  std::vector<Node> parameters;
  Node body;
};

/// A kernel and all that it uses.
struct Unit {
  Function kernel;
  std::map<std::string, Function> functions;
  /// Declarations.
  std::vector<Node> globals;
};

} // namespace kgen::lift

#endif // KGEN_LIFT_CUDA_SYNTAX_H

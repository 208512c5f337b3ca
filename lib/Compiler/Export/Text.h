// What the printers of launchers share.

#ifndef KGEN_COMPILER_EXPORT_TEXT_H
#define KGEN_COMPILER_EXPORT_TEXT_H

#include "KGen/Runtime/Plan.h"

#include <map>

namespace mlir::kgen {

using Blanks = std::map<llvm::StringRef, std::string>;

/// Replaces each `${key}` of `form`. What it puts in is not searched again.
std::string fillIn(llvm::StringRef form, const Blanks &blanks);

/// C has no narrow floats, so they are given as their bits.
std::string getCType(::kgen::ElementType type);

/// Says how to apply an operation to the texts of its operands.
using SizeSyntax = llvm::function_ref<std::string(
    ::kgen::Size::Op op, const std::string &lhs, const std::string &rhs)>;
std::string printSize(const ::kgen::Size &size,
                      llvm::ArrayRef<std::string> axes, SizeSyntax syntax);

/// A comment such as "x: float16[M, 768]", on a line of its own.
std::string describeTensor(llvm::StringRef identifier,
                           const ::kgen::TensorSpec &spec,
                           llvm::ArrayRef<std::string> axes = {});

} // namespace mlir::kgen

#endif // KGEN_COMPILER_EXPORT_TEXT_H

// From a definition's text to a module whose sizes are known.
//
// Every error is bad input, and its text names the cause and the place.

#ifndef KGEN_FRONTEND_FRONTEND_H
#define KGEN_FRONTEND_FRONTEND_H

#include "KGen/Runtime/Plan.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace mlir::kgen {

/// Reads a definition into a verified module with one `kgen.operator`. The text
/// is MLIR if `fileName` ends in ".mlir", and JSON otherwise.
llvm::Expected<OwningOpRef<ModuleOp>>
parseDefinition(StringRef text, StringRef fileName, MLIRContext &context);

/// Like `parseDefinition`, for the file at `path`.
llvm::Expected<OwningOpRef<ModuleOp>> loadDefinition(StringRef path,
                                                     MLIRContext &context);

struct AxisSize {
  std::string name;
  int64_t size;
};

struct InputShape {
  std::string name;
  ::kgen::Shape shape;
};

/// What replaces a definition's default sizes.
struct GivenSizes {
  std::vector<AxisSize> axes;
  /// Any of the inputs. A scalar's shape is empty.
  std::vector<InputShape> inputs;
};

/// Reads "M=1237".
llvm::Expected<AxisSize> parseAxisSize(StringRef text);

/// A definition at one set of sizes.
struct ResolvedSizes {
  /// The operator's name.
  std::string name;
  /// Every axis, derived ones included.
  std::vector<AxisSize> axes;
  /// The sizes of the axes that are `dynamic`, in the order of their ops.
  std::vector<int64_t> dynamicAxes;
  /// Every size is a constant, and no tensor's bytes overflow.
  ::kgen::Signature signature;
};

/// Settles every axis, checks that all sizes agree, and writes them into the
/// `kgen.axis` ops, where `kgen-specialize` finds them. They are the defaults
/// of a later call. On failure the module is unchanged.
llvm::Expected<ResolvedSizes> resolveSizes(ModuleOp definition,
                                           const GivenSizes &given = {});

} // namespace mlir::kgen

#endif // KGEN_FRONTEND_FRONTEND_H

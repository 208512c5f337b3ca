#ifndef KGEN_DIALECT_ACCEL_TRANSFORMS_PASSES_H
#define KGEN_DIALECT_ACCEL_TRANSFORMS_PASSES_H

#include "KGen/Dialect/Accel/IR/AccelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::kgen::accel {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "KGen/Dialect/Accel/Transforms/Passes.h.inc"

} // namespace mlir::kgen::accel

#endif // KGEN_DIALECT_ACCEL_TRANSFORMS_PASSES_H

#include "KGen/Compiler/Registration.h"

#include "KGen/Compiler/Pipeline.h"
#include "KGen/Conversion/Passes.h"
#include "KGen/Dialect/Accel/Transforms/Passes.h"
#include "KGen/Dialect/KGen/IR/KGenDialect.h"
#include "KGen/Dialect/KGen/Transforms/CallPasses.h"
#include "KGen/Dialect/KGen/Transforms/Expansions.h"
#include "KGen/Dialect/KGen/Transforms/Passes.h"
#include "KGen/Dialect/Ring/Transforms/Passes.h"
#include "KGen/Dialect/Tile/IR/TileDialect.h"
#include "KGen/Dialect/Tile/Transforms/Passes.h"
#include "KGen/Schedule/Passes.h"
#include "KGen/Schedule/ScheduleOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/Passes.h"

void mlir::kgen::registerDialects(DialectRegistry &registry) {
  registry.insert<KGenDialect, tile::TileDialect, ring::RingDialect,
                  accel::AccelDialect, arith::ArithDialect, func::FuncDialect,
                  linalg::LinalgDialect, LLVM::LLVMDialect, math::MathDialect,
                  memref::MemRefDialect, NVVM::NVVMDialect, scf::SCFDialect,
                  tensor::TensorDialect, transform::TransformDialect,
                  vector::VectorDialect>();
  registerScheduleOps(registry);
}

void mlir::kgen::registerPasses() {
  registerTransformsPasses();
  registerKGenPasses();
  registerKGenExpansionPasses();
  registerKGenCallPasses();
  tile::registerTilePasses();
  ring::registerRingPasses();
  accel::registerAccelPasses();
  registerKGenSchedulePasses();
  registerKGenConversionPasses();
  registerPipeline();
}

// kgen-opt: mlir-opt with KGen's dialects and passes.

#include "KGen/CAPI/Tools.h"
#include "KGen/Compiler/Registration.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int kgen_opt_main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::kgen::registerDialects(registry);
  mlir::kgen::registerPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "KGen's pass driver\n", registry));
}

#include "Lowerings.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

/// The swizzle keeps a line's pieces within the line.
static void clearLine(SharedType type, Integer line, Thread &thread) {
  ImplicitLocOpBuilder &builder = thread.builder;
  Value zeros = arith::ConstantOp::create(
      builder, builder.getZeroAttr(VectorType::get(4, builder.getI32Type())));
  for (int64_t panel = 0; panel < type.getBytes();
       panel += type.getPanelBytes())
    for (int64_t byte = 0; byte < type.getLineBytes(); byte += kPieceBytes)
      LLVM::StoreOp::create(builder, zeros,
                            thread.getSharedPointer(line + (panel + byte)),
                            kPieceBytes);
}

/// Each warp sees all the flags, so the whole team takes the branch or none of
/// it does.
void tile::lower(ClearLinesOp clear, Thread &thread) {
  SharedType type = clear.getType();
  LayoutAttr layout = getLayout(clear.getLive().getType());
  ArrayRef<Digit> digits = layout.getSpreads().front().getDigits();
  Registers live = thread.get(clear.getLive());
  Integer all(thread.builder, -1, /*width=*/1);
  for (Value flag : live)
    all = all & flag;
  Value needsClearing = NVVM::VoteSyncOp::create(
      thread.builder, thread.builder.getI1Type(), thread.i32(-1), all.equals(0),
      NVVM::VoteSyncKind::any);

  Integer matrix = thread.getScalar(clear.getMatrix());
  thread.when(needsClearing, [&] {
    thread.when(isFirstCopy(layout, thread), [&] {
      for (auto [number, flag] : llvm::enumerate(live)) {
        Integer line = thread.getPosition(digits) +
                       getPosition(digits, 0, static_cast<int64_t>(number));
        thread.when(thread.wrap(flag).equals(0), [&] {
          clearLine(type, matrix + line * type.getLineBytes(), thread);
        });
      }
    });
    fenceAsyncProxy(thread);
    thread.syncTeam();
  });
  thread.set(clear, {matrix});
}

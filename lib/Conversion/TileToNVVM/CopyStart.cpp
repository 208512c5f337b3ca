// In im2col mode TMA takes the place of the first pixel's window, and apart
// from it the tap. See "im2col mode" in the PTX manual.

#include "Lowerings.h"

using namespace mlir;
using namespace mlir::kgen;
using namespace mlir::kgen::tile;

CopyStart tile::locateCopy(CopyAsyncOp copy, Value line, Value column,
                           Thread &thread) {
  auto outer = static_cast<int64_t>(copy.getOuter());
  PixelWalkAttr walk = copy.getWalkAttr();
  CopyStart start{getCoordinates(copy.getOrigin(), outer,
                                 walk ? thread.i32(0) : line, column, thread),
                  {}};
  if (!walk)
    return start;

  Integer first = thread.getScalar(copy.getPixel()).to(32);
  Integer own = first + line;
  Value *place = start.coordinates.begin() + 1;
  for (auto [count, step, lowest] : llvm::reverse(
           llvm::zip(walk.getCounts(), walk.getSteps(), walk.getLowest()))) {
    start.taps.push_back(
        (thread.wrap(*place) - first % count * step - lowest).to(16));
    *place++ = own % count * step + lowest;
    first = first / count;
    own = own / count;
  }
  *place = thread.wrap(*place) + (own - first);
  return start;
}

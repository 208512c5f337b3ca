#include "Launch.h"

#include "../Algebra/Bounds.h"
#include "Domain.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

using namespace llvm;

namespace kgen::lift {

constexpr int64_t largestBlock = 1024;
/// By the number of the block's dimensions.
constexpr int64_t usualBlocks[3][3] = {{256, 256, 64}, {16, 16, 16}, {8, 8, 4}};

namespace {
class Inference {
public:
  Inference(const Trace &trace, Axes &axes) : trace(trace), axes(axes) {}

  Launch run();

private:
  bool isUsed(const Dimension &dimension, const Term &coordinate) const;
  bool hasThreads(const Dimension &dimension) const;
  Term findGuardedExtent(const Dimension &dimension,
                         const Term &coordinate) const;
  Term findUnguardedExtent(const Term &coordinate);
  std::optional<int64_t> findSharedRoom(const Term &thread) const;
  void inferDimension(size_t position, int64_t usual);
  void bind(const Term &coordinate, const Term &extent);
  Term countSharedElements() const;

  const Trace &trace;
  Axes &axes;
  Launch launch;
};
} // namespace

bool Inference::isUsed(const Dimension &dimension,
                       const Term &coordinate) const {
  auto uses = [&](const Term &term) { return contains(term, coordinate); };
  return dimension.strided.contains(coordinate) ||
         any_of(trace.cells, [&](auto &cell) { return uses(cell.value); }) ||
         any_of(concat<const Access>(trace.accesses, trace.localAccesses),
                [&](const Access &access) {
                  return uses(access.subscript) || any_of(access.facts, uses);
                });
}

bool Inference::hasThreads(const Dimension &dimension) const {
  return isUsed(dimension, dimension.thread) ||
         isUsed(dimension, dimension.global);
}

Term Inference::findGuardedExtent(const Dimension &dimension,
                                  const Term &coordinate) const {
  Term extent;
  if (dimension.strided.contains(coordinate) &&
      dimension.strided.at(coordinate).isFixed())
    extent = dimension.strided.at(coordinate);
  for (const Access &access : trace.accesses)
    if (Term own = findExtent(coordinate, makeAnd(access.facts));
        own && own != Term(1) && contains(access.subscript, coordinate))
      extent = getLarger(extent, own);
  return extent;
}

/// How many steps of `index` fit into the next stride of a subscript, or null.
static Term findRoom(const Term &subscript, const Term &index) {
  Term stride = getCoefficient(subscript, index), room;
  for (const Term &atom : Polynomial(subscript).getAtoms())
    if (Term ratio = divideExactly(getCoefficient(subscript, atom), stride);
        !atom.isFixed() && ratio && ratio != Term(1) && ratio.isFixed() &&
        getSign(ratio) > 0 && (!room || isFinerStride(ratio, room)))
      room = ratio;
  return room;
}

Term Inference::findUnguardedExtent(const Term &coordinate) {
  for (const Access &access : reverse(trace.accesses))
    if (Term room = findRoom(access.subscript, coordinate))
      return room;
  // With no size of its own, a matrix whose rows threads walk is square.
  const auto &[x, y, z] = trace.dimensions;
  if (!axes.hasUnused() && isUsed(x, x.global) && isUsed(y, y.global) &&
      !isUsed(z, z.global) && !isUsed(z, z.block))
    for (const Access &access : reverse(trace.accesses))
      if (Term stride = getCoefficient(access.subscript, coordinate);
          stride.isFixed() && stride != Term(0) && stride != Term(1))
        return stride;
  for (const auto &[name, value] : trace.names)
    if (value == coordinate)
      return axes.invent(name + "_count");
  return axes.invent("count");
}

/// The most threads that the shared arrays which they subscript have room for.
std::optional<int64_t> Inference::findSharedRoom(const Term &thread) const {
  std::optional<int64_t> least;
  for (const Access &access : trace.localAccesses) {
    std::optional<int64_t> stride =
        getCoefficient(access.subscript, thread).getInteger();
    if (stride <= 0 || !trace.arraySizes.contains(access.array) ||
        findExtent(thread, makeAnd(access.facts)))
      continue;
    Term room = findRoom(access.subscript, thread);
    int64_t steps = room ? room.getInteger().value_or(largestBlock)
                         : trace.arraySizes.at(access.array) / *stride;
    least = std::min<int64_t>(least.value_or(largestBlock),
                              bit_floor<uint64_t>(steps));
  }
  return least;
}

void Inference::bind(const Term &coordinate, const Term &extent) {
  axes.use(extent);
  launch.coordinates[coordinate] = makeIndex(coordinate->name, group(extent));
  launch.threads = launch.threads * extent;
}

void Inference::inferDimension(size_t position, int64_t usual) {
  const Dimension &own = trace.dimensions[position];
  Term threads = own.assumedThreads, blocks = 1;
  bool isFused = isUsed(own, own.global);
  if (!hasThreads(own)) {
    threads = 1;
  } else if (!threads && !isFused && !own.strided.contains(own.thread) &&
             !findSharedRoom(own.thread) && !trace.dynamicElementBytes) {
    threads = findGuardedExtent(own, own.thread);
    if (!threads)
      threads = findUnguardedExtent(own.thread);
    if (threads == own.threads || contains(threads, own.threads))
      threads = {};
    else
      axes.require(makeAtMost(threads, largestBlock));
  }
  launch.isBlockFree[position] = !threads;
  int64_t size = findSharedRoom(own.thread).value_or(usual);
  axes.fix(own.threads, size);
  launch.geometry.block[position] = (threads ? threads : size).getText();
  if (!threads)
    threads = own.threads;

  const Term &spread = isFused ? own.global : own.block;
  if (isUsed(own, spread)) {
    Term extent = findGuardedExtent(own, spread);
    if (!extent && own.strided.contains(spread))
      launch.fault = "the length of a grid-stride loop depends on data";
    if (!extent && launch.fault.empty()) {
      extent = findUnguardedExtent(spread);
      if (isFused)
        axes.requireMultiple(extent, threads.getInteger().value_or(size));
    }
    if (!extent)
      return;
    blocks = isFused ? makeQuotient(extent + threads - 1, threads) : extent;
    // The loop's own index counts these.
    if (!own.strided.contains(spread))
      bind(spread, extent);
  }
  launch.geometry.grid[position] = ungroup(blocks).getText();
  if (!isFused) {
    launch.coordinates[own.thread] =
        makeIndex(own.thread->name, group(threads));
    if (!own.strided.contains(own.thread))
      launch.threads = launch.threads * threads.getInteger().value_or(size);
  } else if (launch.coordinates.contains(own.global)) {
    Term global = launch.coordinates.at(own.global);
    launch.coordinates[own.thread] = makeRemainder(global, threads);
    launch.coordinates[own.block] = makeQuotient(global, threads);
  } else {
    launch.coordinates[own.thread] = makeIndex(own.thread->name, threads);
    launch.coordinates[own.block] = makeIndex(own.block->name, group(blocks));
  }
}

/// At least one for each thread.
Term Inference::countSharedElements() const {
  const auto &[x, y, z] = trace.dimensions;
  Term count = x.threads * y.threads * z.threads;
  for (const Access &access : trace.localAccesses)
    if (Term last = findUpperBound(
            substitute(access.subscript, launch.coordinates), access.facts);
        last && !trace.arraySizes.contains(access.array))
      count = getLarger(count, last + 1);
  return count;
}

Launch Inference::run() {
  int64_t rank = count_if(trace.dimensions, [&](const Dimension &each) {
    return hasThreads(each);
  });
  for (size_t position : {2, 1, 0})
    inferDimension(position,
                   usualBlocks[std::max<int64_t>(rank, 1) - 1][position]);
  if (trace.dynamicElementBytes)
    launch.geometry.sharedBytes =
        ungroup(countSharedElements() * trace.dynamicElementBytes).getText();
  return launch;
}

Launch inferLaunch(const Trace &trace, Axes &axes) {
  return Inference(trace, axes).run();
}

} // namespace kgen::lift

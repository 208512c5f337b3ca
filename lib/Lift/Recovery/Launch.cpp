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

  Launch run(ArrayRef<int64_t> preferred);

private:
  bool isUsed(const Dimension &dimension, const Term &coordinate) const;
  bool hasThreads(const Dimension &dimension) const;
  Term findGuardedExtent(const Dimension &dimension, const Term &coordinate,
                         bool ofStores) const;
  Term findExtentOf(const Dimension &dimension, const Term &coordinate,
                    bool &isExact);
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

/// A guard on a window around a coordinate counts for the window's centre.
static Term centreWindows(const Term &condition) {
  Substitution centres;
  for (const Term &index : collect(condition, Op::Index))
    if (Term extent = getExtent(index))
      centres[index] = makeQuotient(ungroup(extent), 2);
  return substitute(condition, centres);
}

Term Inference::findGuardedExtent(const Dimension &dimension,
                                  const Term &coordinate, bool ofStores) const {
  Term extent;
  if (dimension.strided.contains(coordinate) &&
      dimension.strided.at(coordinate).isFixed())
    extent = dimension.strided.at(coordinate);
  for (const Access &access : trace.accesses) {
    if (access.isStore != ofStores || !contains(access.subscript, coordinate))
      continue;
    Terms guards = access.facts;
    // A guard that a block's position is part of says nothing of its size.
    if (coordinate == dimension.thread)
      erase_if(guards, [](const Term &guard) {
        return collect(guard, Op::Index).size() > 1;
      });
    Term guard = ofStores ? makeAnd(guards) : centreWindows(makeAnd(guards));
    if (Term own = findExtent(coordinate, guard); own && own != Term(1))
      extent = getLarger(extent, own);
  }
  return extent;
}

/// `isExact` tells that a thread beyond the extent would write.
Term Inference::findExtentOf(const Dimension &dimension, const Term &coordinate,
                             bool &isExact) {
  isExact = false;
  if (Term extent = findGuardedExtent(dimension, coordinate, /*ofStores=*/true))
    return extent;
  auto subscripts = [&](const Access &access) {
    return contains(access.subscript, coordinate);
  };
  isExact = any_of(trace.accesses, [&](auto &access) {
    return access.isStore && subscripts(access);
  });
  if (Term extent =
          findGuardedExtent(dimension, coordinate, /*ofStores=*/false))
    return extent;
  if (none_of(trace.accesses, subscripts) ||
      dimension.strided.contains(coordinate))
    return {};
  isExact = true;
  return findUnguardedExtent(coordinate);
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
  for (const Access &access : trace.accesses)
    for (const Term &share : collect(access.subscript, Op::Quotient))
      if (Term room = findRoom(access.subscript, share);
          room && share[0] == coordinate)
        return room * share[1];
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
  bool isFused = isUsed(own, own.global), isExact = false;
  if (!hasThreads(own)) {
    threads = 1;
  } else if (!threads && !isFused && !own.strided.contains(own.thread) &&
             !findSharedRoom(own.thread) && !trace.dynamicElementBytes) {
    threads = findExtentOf(own, own.thread, isExact);
    if (!threads || contains(threads, own.threads))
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
    Term extent = findExtentOf(own, spread, isExact);
    if (!extent && own.strided.contains(spread))
      launch.fault = "the length of a grid-stride loop depends on data";
    if (!extent)
      extent = 1;
    if (isFused && isExact)
      axes.requireMultiple(extent, threads.getInteger().value_or(size));
    blocks = isFused ? makeQuotient(extent + threads - 1, threads) : extent;
    // The loop's own index counts these.
    if (!own.strided.contains(spread))
      bind(spread, extent);
  }
  launch.geometry.grid[position] = blocks.getText();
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

Launch Inference::run(ArrayRef<int64_t> preferred) {
  int64_t rank = count_if(trace.dimensions, [&](const Dimension &each) {
    return hasThreads(each);
  });
  for (size_t position : {2, 1, 0})
    inferDimension(position,
                   position < preferred.size() && preferred[position] > 0
                       ? preferred[position]
                       : usualBlocks[std::max<int64_t>(rank, 1) - 1][position]);
  if (trace.dynamicElementBytes)
    launch.geometry.sharedBytes =
        ungroup(countSharedElements() * trace.dynamicElementBytes).getText();
  return launch;
}

Launch inferLaunch(const Trace &trace, ArrayRef<int64_t> preferred,
                   Axes &axes) {
  return Inference(trace, axes).run(preferred);
}

} // namespace kgen::lift

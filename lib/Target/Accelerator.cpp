#include "KGen/Target/Accelerator.h"

#include "KGen/Runtime/Error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <cmath>
#include <numeric>

using namespace llvm;
using namespace mlir::kgen;
using namespace mlir::kgen::accel;

std::array<Dim, 2> MatrixIntrinsic::getDims(Role role) const {
  std::array<Dim, 2> dims = {role == B ? K : M, role == A ? K : N};
  if (operands[role].isTransposed)
    std::swap(dims[0], dims[1]);
  return dims;
}

Extents MatrixIntrinsic::getTile(Role role) const {
  auto [rows, columns] = getDims(role);
  return {shape[rows], shape[columns]};
}

Extents DmaIntrinsic::getReach(ElementType element) const {
  int64_t columns = type ? most[1] : most[1] / getByteSize(element);
  return transposes ? Extents{columns, most[0]} : Extents{most[0], columns};
}

template <typename T>
static const T *findFirst(const std::vector<T> &list, auto matches) {
  auto found = find_if(list, matches);
  return found == list.end() ? nullptr : &*found;
}

const ChipMemory *Accelerator::findMemory(StringRef memory) const {
  return findFirst(memories, [&](auto &each) { return each.name == memory; });
}

const MatrixIntrinsic *Accelerator::findMatrix(StringRef intrinsic) const {
  return findFirst(matrices,
                   [&](auto &each) { return each.name == intrinsic; });
}

const ClearIntrinsic *Accelerator::findClear(StringRef memory) const {
  return findFirst(
      clears, [&](auto &each) { return is_contained(each.memories, memory); });
}

/// Whether calls can lie side by side in `memory`, each at an aligned address.
static bool canTile(const DmaIntrinsic &dma, const ChipMemory &memory,
                    ElementType type) {
  int64_t rowBytes = dma.getReach(type)[1] * getByteSize(type);
  if (dma.takesExtents)
    return rowBytes >= memory.alignment;
  bool splitsElements = !dma.type && dma.most[1] % getByteSize(type) != 0;
  return !splitsElements && rowBytes % memory.alignment == 0;
}

SmallVector<const DmaIntrinsic *>
Accelerator::findDmas(Direction direction, const ChipMemory &memory,
                      ElementType type) const {
  SmallVector<const DmaIntrinsic *> found;
  for (const DmaIntrinsic &dma : getDmas(direction))
    if (is_contained(dma.memories, memory.name) &&
        dma.type.value_or(type) == type && canTile(dma, memory, type))
      found.push_back(&dma);
  return found;
}

std::optional<Extents> Accelerator::findUnit(const MatrixIntrinsic &matrix,
                                             Role role,
                                             Direction direction) const {
  const MatrixIntrinsic::Operand &operand = matrix.operands[role];
  auto dmas = findDmas(direction, *findMemory(operand.memory), operand.type);
  if (any_of(dmas, [](const DmaIntrinsic *dma) { return dma->takesExtents; }))
    return Extents{1, 1};
  for (const DmaIntrinsic *dma : dmas) {
    Extents reach = dma->getReach(operand.type);
    if (matrix.takesStrides || matrix.getTile(role)[1] % reach[1] == 0)
      return reach;
  }
  return std::nullopt;
}

Extents Accelerator::getUnit(const MatrixIntrinsic &matrix, Role role) const {
  Extents unit = matrix.getTile(role);
  auto include = [&](Direction direction) {
    Extents moved = findUnit(matrix, role, direction).value_or(unit);
    unit = {std::lcm(unit[0], moved[0]), std::lcm(unit[1], moved[1])};
  };
  if (role != C || matrix.start == Start::Load)
    include(Direction::Load);
  if (role == C)
    include(Direction::Store);
  return unit;
}

ProductShape Accelerator::getLeastBlock(const MatrixIntrinsic &matrix) const {
  ProductShape block = matrix.shape;
  for (Role role : kRoles)
    for (auto [dim, unit] : zip(matrix.getDims(role), getUnit(matrix, role)))
      block[dim] = std::lcm(block[dim], unit);
  return block;
}

Accelerator::Layout Accelerator::layOut(const MatrixIntrinsic &matrix,
                                        const ProductShape &block) const {
  Layout layout;
  for (const ChipMemory &memory : memories) {
    // A block that is far too large may overflow an integer.
    double used = 0;
    for (Role role : kRoles) {
      if (matrix.operands[role].memory != memory.name)
        continue;
      auto element = double(getByteSize(matrix.operands[role].type));
      used = std::ceil(used / element) * element;
      if (used <= double(memory.bytes))
        layout.addresses[role] = memory.base + int64_t(used);
      auto [rows, columns] = matrix.getDims(role);
      used += double(block[rows]) * double(block[columns]) * element;
    }
    if (used > double(memory.bytes))
      return {.tooSmall = &memory, .needed = used};
  }
  return layout;
}

static void addParameters(const MatrixIntrinsic &matrix, Prototype &prototype) {
  prototype.parameters = {"c", "a", "b"};
  if (matrix.takesStrides)
    prototype.parameters.append({"c_stride", "a_stride", "b_stride"});
  if (matrix.start == Start::Flag)
    prototype.parameters.push_back("accumulate");
}

static void addExtents(const DmaIntrinsic &dma, Prototype &prototype) {
  if (dma.takesExtents)
    prototype.parameters.append({"rows", "columns"});
  if (dma.fills)
    prototype.parameters.append({"valid_rows", "valid_columns"});
}

std::vector<Prototype> Accelerator::getPrototypes() const {
  constexpr StringRef host = Prototype::kPointer;
  std::vector<Prototype> all;
  auto add = [&](StringRef key, size_t position, StringRef function,
                 ArrayRef<StringRef> parameters) -> Prototype & {
    return all.emplace_back(
        function, (key + "[" + Twine(position) + "].name").str(),
        SmallVector<StringRef, 8>(parameters), key == "store");
  };
  for (auto [at, matrix] : enumerate(matrices))
    addParameters(matrix, add("matrix", at, matrix.name, {}));
  for (auto [at, dma] : enumerate(loads))
    addExtents(dma, add("load", at, dma.name,
                        {"chip", "chip_stride", host, "host_stride"}));
  for (auto [at, dma] : enumerate(stores))
    addExtents(dma, add("store", at, dma.name,
                        {host, "host_stride", "chip", "chip_stride"}));
  for (auto [at, clear] : enumerate(clears))
    add("clear", at, clear.name, {"chip", "bytes"});
  if (!map.empty())
    all.push_back({map, "map", {host, "bytes"}});
  if (!unmap.empty())
    all.push_back({unmap, "unmap", {host, "bytes"}});
  return all;
}

int64_t Accelerator::getHostAlignment() const {
  int64_t alignment = sizeof(int64_t);
  for (const DmaIntrinsic &dma : concat<const DmaIntrinsic>(loads, stores))
    alignment = std::max(alignment, dma.alignment);
  return alignment;
}

Expected<Target> mlir::kgen::accel::findTargetOrFile(StringRef name) {
  if (std::optional<Target> builtIn = findTarget(name))
    return *builtIn;
  if (!name.contains('/') && !name.contains('.') && !sys::fs::exists(name))
    return ::kgen::badInput(
        "there is no target '" + name + "'; the choices are " +
        join(map_range(getTargets(),
                       [](const Target &known) { return known.name; }),
             ", ") +
        ", or an accelerator's target file");
  if (Error error = loadAccelerator(name).takeError())
    return error;
  return Target{.name = "accelerator", .file = name.str()};
}

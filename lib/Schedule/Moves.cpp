// The neighbours of a kernel's schedule, and how hopeful each is. Most choices
// are legal or useful only together with others, so a move changes several.

#include "Dealer.h"
#include "KernelChoices.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::kgen;

namespace {

/// Promises, by how often such a move has been seen to pay.
constexpr double kLikely = 0.06, kFair = 0.04, kSlim = 0.02, kRemote = 0.005;

/// More terms than these a thread, or a core, spill and take long to compile.
constexpr int64_t kMostTerms = 128, kMostProductTerms = 1024;

class Mover {
public:
  Mover(const KernelChoices &kernel, const Target &target)
      : kernel(kernel), target(target) {}

  std::vector<Move> find();

private:
  /// A choice's name, and the power of two to scale it by.
  using Scaling = std::pair<std::string, int>;

  void add(const Twine &kind, double promise, Changes changes);
  void scale(double promise, ArrayRef<Scaling> scalings);
  void set(StringRef name, int64_t value, double promise);
  bool isSensible(const Changes &changes) const;
  double getUse(const Changes &changes) const;

  void addThreadMoves(const DimFacts &dim, int way);
  void addWarpMoves(const DimFacts &dim, int way);
  void addCpuMoves(const DimFacts &dim, int way);
  void addTensorCoreShapes(const DimFacts &rows, const DimFacts &columns);
  void addTensorCoreMoves();
  void addSplitMoves(const DimFacts &dim);
  void addWorkMoves();

  const KernelChoices &kernel;
  const Target &target;
  std::vector<Move> moves;
};

} // namespace

static std::string name(StringRef family, const DimFacts &dim) {
  return (family + "." + dim.name.getValue()).str();
}

bool Mover::isSensible(const Changes &changes) const {
  auto countTerms = [&](const Changes &own) {
    int64_t terms = 1;
    for (const DimFacts &dim : kernel.dims)
      terms *= std::max<int64_t>(
          kernel.get("tile", dim, own) / kernel.get("threads", dim, own), 1);
    return terms;
  };
  int64_t before = 1, threads = 1;
  for (const DimFacts &dim : kernel.dims) {
    int64_t tile = kernel.get("tile", dim, changes);
    if (tile > kernel.get("tile", dim) && tile >= 2 * dim.size &&
        !kernel.usesTensorCores)
      return false;
    before *= kernel.get("threads", dim);
    threads *= kernel.get("threads", dim, changes);
  }
  if (kernel.get("team", changes) > 1 &&
      llvm::none_of(kernel.dims, [&](const DimFacts &dim) {
        return kernel.get("threads", dim, changes) == threads;
      }))
    return false;
  int64_t perBlock = threads / kernel.get("team", changes);
  if (kernel.usesThreads &&
      (perBlock > kMaxThreads || perBlock < std::min(kWarp, before)))
    return false;
  return kernel.usesTensorCores || kernel.usesWarps ||
         countTerms(changes) <=
             std::max(kernel.isProduct ? kMostProductTerms : kMostTerms,
                      countTerms({}));
}

/// The share of the work that is neither padding nor an idle multiprocessor.
double Mover::getUse(const Changes &changes) const {
  auto getShare = [](double count, double unit) {
    return count / (std::ceil(count / unit) * unit);
  };
  double use = 1;
  for (const DimFacts &dim : kernel.dims)
    use *= getShare(static_cast<double>(dim.size),
                    static_cast<double>(kernel.get("tile", dim, changes)));
  double blocks = kernel.countItems(changes) *
                  static_cast<double>(kernel.get("team", changes));
  return use * getShare(blocks, static_cast<double>(target.multiprocessors));
}

void Mover::add(const Twine &kind, double promise, Changes changes) {
  if (!llvm::all_of(changes,
                    [&](const auto &each) { return kernel.find(each.first); }))
    return;
  std::erase_if(changes, [&](const auto &each) {
    return kernel.find(each.first)->value == each.second;
  });
  if (changes.empty() || !isSensible(changes))
    return;
  // Padding is sure to cost time where the arithmetic is the limit.
  double weight = kernel.usesTensorCores ? 0.5 : 0.1;
  if (kernel.bytes > 0)
    promise += weight * std::log(getUse(changes) / getUse({}));
  moves.push_back({kind.str(), std::move(changes), promise});
}

void Mover::scale(double promise, ArrayRef<Scaling> scalings) {
  Changes changes;
  std::string kind;
  for (const auto &[choice, power] : scalings) {
    int64_t value = kernel.get(choice);
    if (power < 0 && value >> -power == 0)
      return;
    changes[choice] =
        std::to_string(power > 0 ? value << power : value >> -power);
    kind += choice + " by 2^" + std::to_string(power) + " ";
  }
  add(kind, promise, std::move(changes));
}

void Mover::set(StringRef choice, int64_t value, double promise) {
  Changes changes{{choice.str(), std::to_string(value)}};
  add(describe(changes), promise, changes);
}

void Mover::addThreadMoves(const DimFacts &dim, int way) {
  std::string tile = name("tile", dim), threads = name("threads", dim),
              vectors = name("vectors", dim);
  bool repeats = kernel.get(tile) > kernel.get(threads) * kernel.get(vectors);
  // A row that is kept in registers would be read twice if it were cut.
  bool isKept = dim.isRevisited && kernel.get(tile) >= dim.size;
  double resizing = isKept ? kRemote : kLikely;
  if (way > 0 || repeats) {
    scale(resizing, {{tile, way}});
    scale(kLikely, {{threads, -way}});
    scale(way > 0 ? kFair : kRemote, {{vectors, -way}});
  }
  if (way > 0)
    scale(resizing / 2, {{tile, 2}});
  scale(resizing, {{tile, way}, {threads, way}});
  scale(resizing / 2, {{tile, 2 * way}, {threads, 2 * way}});
  scale(kRemote, {{tile, way}, {vectors, way}});
  if (dim.isReduced) {
    double teaming = kernel.get("team") > 1 ? kLikely : kRemote;
    scale(teaming, {{"team", way}});
    scale(teaming, {{"team", way}, {threads, way}});
    scale(teaming, {{"team", way}, {threads, way}, {tile, way}});
  }
  // The same block, in another shape.
  for (const DimFacts &other : kernel.dims)
    if (way > 0 && &other != &dim) {
      Scaling fewer{name("threads", other), -1};
      scale(std::min(resizing, kFair),
            {{tile, 1}, {threads, 1}, {name("tile", other), -1}, fewer});
      scale(kSlim, {{tile, 1}, {threads, 1}, fewer});
    }
}

void Mover::addWarpMoves(const DimFacts &dim, int way) {
  std::string tile = name("tile", dim), warps = name("warps", dim);
  if (!kernel.find(warps))
    return;
  scale(kLikely, {{tile, way}});
  scale(kLikely, {{tile, way}, {warps, way}});
  scale(kFair, {{warps, way}});
}

void Mover::addCpuMoves(const DimFacts &dim, int way) {
  std::string tile = name("tile", dim);
  scale(kLikely, {{tile, way}});
  scale(kSlim, {{tile, 2 * way}});
  if (kernel.isProduct && kernel.get(tile) + way <= 8)
    set(tile, std::max<int64_t>(kernel.get(tile) + way, 1), kFair);
  for (const DimFacts &other : kernel.dims)
    if (way > 0 && &other != &dim)
      scale(kFair, {{tile, 1}, {name("tile", other), -1}});
}

void Mover::addTensorCoreShapes(const DimFacts &rows, const DimFacts &columns) {
  struct Shape {
    int64_t rows, warpgroups, pingPong;
    double promise;
  };
  int64_t width = kernel.get("tile", columns);
  int64_t area = kernel.get("tile", rows) * width;
  for (Shape shape : {Shape{128, 2, 0, kLikely}, Shape{128, 2, 1, kLikely},
                      Shape{192, 3, 0, kLikely}, Shape{256, 2, 0, kFair},
                      Shape{64, 2, 1, kFair}, Shape{64, 1, 0, kSlim}}) {
    for (int64_t other : {width, width / 2, width * 2}) {
      // Beyond this, the accumulator alone fills a thread's registers.
      int64_t sharing = shape.pingPong ? 1 : shape.warpgroups;
      if (other % 8 != 0 || other > 256 ||
          shape.rows * other > (sharing == 3 ? 96 : 192) * 128 * sharing)
        continue;
      Changes changes{{name("tile", rows), std::to_string(shape.rows)},
                      {name("tile", columns), std::to_string(other)},
                      {"warpgroups", std::to_string(shape.warpgroups)},
                      {"ping_pong", std::to_string(shape.pingPong)}};
      double change = std::abs(std::log2(
          static_cast<double>(shape.rows * other) / static_cast<double>(area)));
      add(describe(changes), shape.promise - kSlim * change, changes);
    }
  }
}

void Mover::addTensorCoreMoves() {
  const Choice *rowsChoice = kernel.find("rows");
  if (!rowsChoice)
    return;
  auto findDim = [&](StringRef dim) {
    return llvm::find_if(
        kernel.dims, [&](const DimFacts &each) { return each.name == dim; });
  };
  const DimFacts *rows = findDim(rowsChoice->value), *columns = nullptr;
  // The columns are the other tiled output or, as attention's keys are, the
  // longest tiled dimension.
  for (const DimFacts &dim : kernel.dims)
    if (&dim != rows && kernel.find(name("tile", dim)) &&
        (!columns || std::pair(dim.isRow, dim.size) >
                         std::pair(columns->isRow, columns->size)))
      columns = &dim;
  if (!columns || !kernel.find("tile." + rowsChoice->value))
    return;

  addTensorCoreShapes(*rows, *columns);
  for (const DimFacts &dim : kernel.dims) {
    const Choice *tile = kernel.find(name("tile", dim));
    if (!tile || &dim == rows)
      continue;
    for (StringRef size : tile->alternatives) {
      Changes changes{{tile->name, size.str()}};
      double distance = std::abs(
          std::log2(static_cast<double>(kernel.get(tile->name, changes)) /
                    static_cast<double>(kernel.get(tile->name))));
      add(describe(changes),
          (&dim == columns ? kLikely : kRemote) - 1.5 * kSlim * distance,
          changes);
    }
  }
  add("swap the rows", kSlim,
      {{"rows", columns->name.str()},
       {"along", columns->name.str()},
       {name("tile", *rows), kernel.find(name("tile", *columns))->value},
       {name("tile", *columns), kernel.find(name("tile", *rows))->value}});
  for (int64_t stages : {0, 2, 3, 4, 6})
    set("stages", stages, stages == 2 || stages == 3 ? kFair : kRemote);
  set("cluster", kernel.get("cluster") == 1 ? 2 : 1, kLikely);
  set("cluster", 4, kRemote);
  set("stream", !kernel.get("stream"), kernel.get("stream") ? kFair : kSlim);
}

void Mover::addSplitMoves(const DimFacts &dim) {
  std::string split = name("split", dim);
  bool isSplit = kernel.get(split) > 1;
  bool isIdle =
      kernel.countItems() < 2 * static_cast<double>(target.multiprocessors);
  scale(isSplit ? kLikely : isIdle ? kSlim : -kLikely, {{split, 1}});
  if (!isSplit)
    return;
  scale(kLikely, {{split, -1}});
  scale(kSlim, {{split, 2}});
  // Smaller tiles make more items, which then need fewer parts.
  for (const DimFacts &other : kernel.dims)
    for (int way : {1, -1})
      if (other.isRow && kernel.usesTensorCores) {
        scale(kLikely, {{split, way}, {name("tile", other), way}});
      } else if (other.isRow) {
        scale(kFair, {{split, way},
                      {name("tile", other), way},
                      {name("threads", other), way}});
      }
}

void Mover::addWorkMoves() {
  bool reuses = kernel.usesTensorCores || kernel.isProduct;
  int64_t processors = target.multiprocessors;
  set("blocks", 0, kSlim);
  for (int64_t each : {1, 2, 4, 8, 16})
    if (each == 1 || !kernel.usesTensorCores)
      set("blocks", each * processors, each == 8 ? kSlim : kRemote);
  double ordering = reuses ? kSlim : kRemote;
  for (int64_t band : {1, 4, 16, 64})
    set("band", band, band == 64 ? kRemote : ordering);
  set("descending", !kernel.get("descending"), kRemote);
  if (const Choice *along = kernel.find("along"))
    for (const std::string &dim : along->alternatives) {
      Changes changes{{"along", dim}};
      if (kernel.get("band") == 1 && kernel.get("cluster") == 1)
        changes["band"] = "8";
      add("along " + dim, ordering, changes);
    }
}

std::vector<Move> Mover::find() {
  if (kernel.usesTensorCores)
    addTensorCoreMoves();
  for (const DimFacts &dim : kernel.dims) {
    for (int way : {1, -1}) {
      if (kernel.usesThreads)
        addThreadMoves(dim, way);
      else if (kernel.usesWarps)
        addWarpMoves(dim, way);
      else if (!kernel.usesTensorCores)
        addCpuMoves(dim, way);
    }
    addSplitMoves(dim);
    std::string serial = name("serial", dim);
    set(serial, !kernel.get(serial), target.isGpu ? -kSlim : kSlim);
  }
  addWorkMoves();

  // What no move above has touched, such as a newer step's choices.
  for (const Choice &choice : kernel.choices)
    if (llvm::none_of(moves, [&](const Move &move) {
          return move.changes.contains(choice.name);
        }))
      for (const std::string &value : choice.alternatives)
        add(choice.name + "=" + value, kRemote, {{choice.name, value}});
  return moves;
}

std::vector<Move> mlir::kgen::findMoves(const KernelChoices &kernel,
                                        const Target &target) {
  return Mover(kernel, target).find();
}

// Most NVVM intrinsics are named after their instruction and take its operands
// in order. This file lists the others.

#include "Intrinsics.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"

using namespace kgen;
using namespace llvm;

namespace {
struct Spelling {
  /// A regular expression for the name after "llvm.nvvm.".
  const char *name;
  const char *ptx;
};
} // namespace

static constexpr Spelling spellings[] = {
    {"read.ptx.sreg.cluster\\.(.*)", "mov.u32 $0, %cluster_\\1"},
    {"read.ptx.sreg.globaltimer", "mov.u64 $0, %globaltimer"},
    {"read.ptx.sreg.(.*)", "mov.u32 $0, %\\1"},
    {"shfl.sync.(.*).[if]32", "shfl.sync.\\1.b32 $0, $2, $3, $4, $1"},
    {"shfl.sync.(.*).[if]32p", "shfl.sync.\\1.b32 $0|$1, $3, $4, $5, $2"},
    {"vote.(.*).sync", "vote.sync.\\1 $0, $2, $1"},
    {"elect.sync", "elect.sync $0|$1, $2"},
    {"ff2(b?f16x2).(.*)", "cvt.\\2.\\1.f32 $0, $1, $2"},
    {"ff.to.(.*x2).(.*)", "cvt.\\2.satfinite.\\1.f32 $0, $1, $2"},
    {"f16x2.to.(.*x2).(.*)", "cvt.\\2.satfinite.\\1.f16x2 $0, $1"},
    {"(.*x2).to.f16x2.(.*)", "cvt.\\2.f16x2.\\1 $0, $1"},
    {"f2tf32.(.*)", "cvt.\\1.tf32.f32 $0, $1"},
    {"mbarrier.arrive.(.*)space.cluster", "mbarrier.arrive.\\1b64 _, [$0], $1"},
    {"cp.async.(c[ag]).shared.global.([0-9]+)",
     "cp.async.\\1.shared.global [$0], [$1], \\2"},
    {"cp.async.(c[ag]).shared.global.([0-9]+).s",
     "cp.async.\\1.shared.global [$0], [$1], \\2, $2"},
    {"mma.m16n8k16.row.col.bf16",
     "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {$0, $1, $2, $3}, "
     "{$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13}"},
    {"mma.m16n8k16.row.col.f32.f32",
     "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {$0, $1, $2, $3}, "
     "{$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13}"},
};

static std::string listRegisters(unsigned first, unsigned count) {
  return join(map_range(seq(first, first + count),
                        [](unsigned i) { return "$" + utostr(i); }),
              ", ");
}

/// The arguments end in a cache hint and flags that say which are in use.
static std::optional<std::string> spellTensorCopy(StringRef name) {
  StringRef rankWord = name.take_back(2);
  if (!name.consume_front("cp.async.bulk.tensor.") || !isDigit(rankWord[0]))
    return std::nullopt;
  unsigned rank = rankWord[0] - '0';
  std::string copy = "cp.async.bulk.tensor." + rankWord.str();
  if (name.starts_with("s2g.tile"))
    return copy + ".global.shared::cta [$1, " + listRegisters(2, rank) +
           "], [$0]";
  std::string operands = " [$0], [$2, " + listRegisters(3, rank) + "], [$1]";
  if (name.starts_with("g2s.cta.tile"))
    return copy + ".shared::cta.global" + operands;
  unsigned taps = name.starts_with("g2s.im2col") ? rank - 2 : 0;
  if (taps)
    operands =
        ".im2col" + operands + ", {" + listRegisters(3 + rank, taps) + "}";
  if (name.starts_with("g2s.tile") || taps)
    return formatv("@${0} {1}.multicast::cluster{2}, ${3}; @!${0} {1}{2}",
                   rank + taps + 5, copy + ".shared::cluster.global", operands,
                   rank + taps + 3);
  if (name.starts_with("prefetch"))
    return "cp.async.bulk.prefetch.tensor";
  return std::nullopt;
}

unsigned emulator::countResults(Type *type) {
  return type->isStructTy() ? type->getStructNumElements() : !type->isVoidTy();
}

std::string emulator::spellAsPtx(const Function &intrinsic) {
  StringRef name = intrinsic.getName().drop_front(strlen("llvm.nvvm."));
  for (const Spelling &spelling : spellings) {
    Regex pattern(("^" + Twine(spelling.name) + "$").str());
    if (pattern.match(name))
      return pattern.sub(spelling.ptx, name);
  }
  if (std::optional<std::string> copy = spellTensorCopy(name))
    return *copy;

  unsigned results = countResults(intrinsic.getReturnType());
  unsigned arguments = intrinsic.arg_size();
  if (name.starts_with("stmatrix"))
    return name.str() + " [$0], {" + listRegisters(1, arguments - 1) + "}";
  std::string ptx = name.str() + (name.ends_with(".f") ? "32 " : " ");
  if (results)
    ptx += "{" + listRegisters(0, results) + (arguments ? "}, " : "}");
  return ptx + listRegisters(results, arguments);
}

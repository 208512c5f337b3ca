// Small kernels on the emulator: what they compute, and which are caught.

#include "KGen/Emulator/Emulator.h"
#include "KGen/Runtime/Error.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"
#include "gtest/gtest.h"

#include <bit>
#include <cmath>
#include <set>

using namespace kgen;
using llvm::formatv;
using llvm::seq;
using std::string;

#define EXPECT_SAYS(report, part)                                              \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, report)

namespace {

constexpr ElementType bf16 = ElementType::BFloat16, f16 = ElementType::Float16;
constexpr int side = 64, registerCount = 32, sharedStart = 1024;

uint64_t bits(float value) { return std::bit_cast<uint32_t>(value); }
float asFloat(uint64_t word) { return std::bit_cast<float>(uint32_t(word)); }

uint32_t pack(ElementType type, double low, double high) {
  uint32_t pair = 0;
  storeDouble(type, low, &pair, 0);
  storeDouble(type, high, &pair, 1);
  return pair;
}

string repeat(int count, llvm::function_ref<string(int)> make,
              llvm::StringRef separator = ",") {
  return llvm::join(llvm::map_range(seq(count), make), separator);
}

/// Runs a kernel on a 64x64 matrix of 16-bit elements and a table that holds
/// each thread's registers.
class EmulatorTest : public testing::Test {
protected:
  EmulatorTest() : registers(1024) {
    for (int i : seq(side * side))
      matrix[i] = i;
  }

  uint64_t addressOf(int row, int column) const {
    return reinterpret_cast<uint64_t>(&matrix[row * side + column]);
  }

  /// Runs LLVM IR, which may use %tid, %own (its row of the table), %matrix,
  /// %map and @shared. Returns the report, if there is one.
  string runIr(const string &body) {
    string text = R"(
      @shared = external addrspace(3) global [0 x i8], align 1024
      declare float @__nv_erff(float)
      declare float @__nv_unheard_of(float)
      define ptx_kernel void @test(ptr addrspace(1) %table,
          ptr addrspace(1) %matrix, ptr byval([128 x i8]) align 64 %map) {
        %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %threads = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
        %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
        %before = mul i32 %block, %threads
        %index = add i32 %before, %tid
        %own = getelementptr [32 x i64], ptr addrspace(1) %table, i32 %index
    )" + body + "\nret void }";
    llvm::LLVMContext context;
    llvm::SMDiagnostic diagnostic;
    auto module = llvm::parseAssemblyString(text, diagnostic, context);
    if (!module || llvm::verifyModule(*module, &llvm::errs()))
      return "invalid IR: " + diagnostic.getMessage().str();
    string bitcode;
    llvm::raw_string_ostream os(bitcode);
    WriteBitcodeToFile(*module, os);

    Emulator emulator(options);
    auto code = emulator.load(bitcode);
    if (!code)
      return toString(code.takeError());
    auto table = reinterpret_cast<Address>(registers.data());
    return toString((*code)->launch(
        {"test",
         grid,
         {table, addressOf(0, 0), map},
         {{table, int64_t(registers.size() * sizeof registers[0])},
          {addressOf(0, 0), sizeof matrix}}},
        nullptr));
  }

  /// Runs PTX on the thread's registers $0 to $31. It may also use `map`,
  /// `shared`, `tid` and the predicates `leader`, `first` (of block 0) and `p`.
  string run(const string &ptx) {
    string types = repeat(registerCount, [](int) { return "i64"; });
    auto each = [](const char *format, const char *separator = "\n") {
      return repeat(
          registerCount, [&](int i) { return formatv(format, i).str(); },
          separator);
    };
    return runIr(
        each("%at{0} = getelementptr i64, ptr addrspace(1) %own, i32 {0}\n"
             "%in{0} = load i64, ptr addrspace(1) %at{0}") +
        "\n%all = call {" + types + R"(} asm sideeffect "
          .reg .b64 map, shared, tid, leader, first, p;
          mov.b64 map, $64; mov.b64 shared, $65; mov.u32 tid, %tid.x;
          mov.u32 first, %ctaid.x;
          setp.eq.u32 leader, tid, 0; setp.eq.u32 first, first, 0;)" +
        ptx + "\", \"" + repeat(registerCount, [](int) { return "=l"; }) + "," +
        each("{0}", ",") + ",l,r\"(" + each("i64 %in{0}", ",") +
        ", ptr %map, ptr addrspace(3) @shared)\n" +
        repeat(
            registerCount,
            [&](int i) {
              return formatv("%out{0} = extractvalue {{{1}} %all, {0}\n"
                             "store i64 %out{0}, ptr addrspace(1) %at{0}",
                             i, types)
                  .str();
            },
            "\n"));
  }

  /// Has the leader fetch boxes with `copies`, which bring `bytes` to the
  /// mbarrier at shared+8192.
  static string fetch(const string &copies, int bytes) {
    return formatv(R"(
      @leader mbarrier.init.shared.b64 [shared+8192], 1;
      bar.sync 0;
      @leader mbarrier.arrive.expect_tx.shared.b64 _, [shared+8192], {0};
      {1})",
                   bytes, copies);
  }
  static string loadBox(int offset, int column, int row) {
    return formatv("@leader cp.async.bulk.tensor.2d.shared::cluster.global"
                   " [shared+{0}], [map, {{{1}, {2}}], [shared+8192];",
                   offset, column, row);
  }
  static string await(int parity) {
    return formatv("again: mbarrier.try_wait.parity.shared.b64 p, "
                   "[shared+8192], {0}; @!p bra again;",
                   parity);
  }

  alignas(16) uint16_t matrix[side * side];
  std::vector<std::array<uint64_t, registerCount>> registers;
  Grid grid{.threads = 32, .sharedBytes = 8208};
  TensorMap map{addressOf(0, 0), 2,  {side, side}, {2 * side},
                {side, side},    128};
  EmulatorOptions options;
};

//===----------------------------------------------------------------------===//
// One thread
//===----------------------------------------------------------------------===//

TEST_F(EmulatorTest, SpecialRegistersPlaceEachThread) {
  grid = {.blocks = 6, .threads = 40, .cluster = 2};
  ASSERT_EQ(run("mov.u32 $0, %laneid; mov.u32 $1, %cluster_ctarank;"
                "mov.u32 $2, %clusterid.x; mov.u32 $3, %nctaid.x;"),
            "");
  for (uint64_t i : seq(240))
    EXPECT_EQ(llvm::ArrayRef(registers[i]).take_front(4).vec(),
              (std::vector<uint64_t>{i % 40 % 32, i / 40 % 2, i / 80, 6}));
}

TEST_F(EmulatorTest, ScalarInstructionsGiveTheirValues) {
  grid.threads = 1;
  auto &r = registers[0];
  r[20] = bits(4), r[21] = bits(1000), r[22] = bits(-140);
  ASSERT_EQ(run(R"(
    ex2.approx.f32 $0, $22;  ex2.approx.ftz.f32 $1, $22;
    rsqrt.approx.f32 $2, $20;  div.full.f32 $3, $21, $20;
    prmt.b32 $4, 0x33221180, 0x77665544, 0x8071;
    cvt.rn.bf16x2.f32 $5, $20, $21;
    cvt.rn.satfinite.e4m3x2.f32 $6, $21, $20;  cvt.rn.f16x2.e4m3x2 $7, $6;
    cvt.rna.tf32.f32 $8, 0f3F801000;  cvt.rn.tf32.f32 $9, 0f3F801000;
    setp.lt.s32 p, -1, 0;  selp.b32 $10, 5, 6, p;)"),
            "");
  EXPECT_EQ(
      llvm::ArrayRef(r).take_front(11).vec(),
      (std::vector<uint64_t>{bits(0x1p-140f), 0, bits(0.5), bits(250),
                             0xff807711, pack(bf16, 1000, 4), 0x7e48,
                             pack(f16, 4, 448), 0x3f802000, 0x3f800000, 5}));
}

TEST_F(EmulatorTest, LibdeviceAndNarrowFloatsRunOnTheHost) {
  grid.threads = 1;
  registers[0][0] = bits(0.5);
  ASSERT_EQ(runIr(R"(
    %x = load float, ptr addrspace(1) %own
    %erf = call float @__nv_erff(float %x)
    %wide = fpext float %erf to double
    %half = fptrunc double %wide to half
    %narrow = fptrunc float %erf to bfloat
    store half %half, ptr addrspace(1) %matrix
    store bfloat %narrow, ptr addrspace(1) %own)"),
            "");
  EXPECT_EQ(matrix[0], pack(f16, std::erf(0.5), 0));
  EXPECT_EQ(uint16_t(registers[0][0]), pack(bf16, std::erf(0.5), 0));
}

TEST_F(EmulatorTest, UnknownCodeIsRefused) {
  EXPECT_SAYS(run("@first tcgen05.commit [shared];"),
              "kernel test: the emulator does not know the instruction "
              "tcgen05.commit");
  EXPECT_SAYS(run("shfl.sync.up.b32 $0, $1;"), "with 2 operands");
  EXPECT_SAYS(run("prmt.b32 $0, $1, $2, $99;"), "no register '$99'");
  EXPECT_SAYS(run("bra nowhere;"), "no label 'nowhere'");
  EXPECT_SAYS(runIr("%x = call float @__nv_unheard_of(float 1.0)"),
              "does not know the function __nv_unheard_of");
}

TEST_F(EmulatorTest, LaunchesThatADriverRefusesAreRefused) {
  for (auto [bad, cause] :
       {std::pair{Grid{.threads = 1025}, "1025 threads a block"},
        {Grid{.blocks = 3, .cluster = 2}, "needs a multiple of 2"},
        {Grid{.blocks = 9, .cluster = 9}, "9 blocks a cluster"},
        {Grid{.sharedBytes = 232449}, "may have 232448"}}) {
    grid = bad;
    EXPECT_SAYS(runIr(""), cause);
  }
}

TEST_F(EmulatorTest, AnEndlessLoopEndsInAReport) {
  options.timeout = Device::Seconds(0.2);
  EXPECT_SAYS(runIr("br label %spin\nspin: br label %spin\nnever:"),
              "is still in a loop after 0.2 s");
}

TEST_F(EmulatorTest, DivisionByZeroIsCaught) {
  EXPECT_SAYS(runIr("%x = sdiv i32 7, %tid"),
              "thread 0: an integer division has a zero divisor");
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

TEST_F(EmulatorTest, AStoreOutOfBoundsIsCaught) {
  auto store = [&](int first, const string &space, const string &base) {
    return runIr(formatv("%i = add i32 %tid, {0}\n"
                         "%at = getelementptr i32, ptr {1} {2}, i32 %i\n"
                         "store i32 0, ptr {1} %at",
                         first, space, base));
  };
  EXPECT_EQ(store(2016, "addrspace(1)", "%matrix"), "");
  EXPECT_EQ(store(2017, "addrspace(1)", "%matrix"),
            "kernel test: block 0, thread 31: out of bounds: writes 4 bytes at "
            "offset 8192 of the launch's tensor 1, which has 8192 bytes");
  EXPECT_SAYS(store(-1, "addrspace(3)", "@shared"),
              "thread 0: out of bounds: 4 bytes at shared offset -4");
  EXPECT_SAYS(
      store(2021, "", "addrspacecast (ptr addrspace(3) @shared to ptr)"),
      "thread 31: out of bounds: 4 bytes at shared offset 8208");
  EXPECT_SAYS(runIr("%array = alloca [31 x i8]\n"
                    "%at = getelementptr i8, ptr %array, i32 %tid\n"
                    "store i8 0, ptr %at"),
              "thread 31: out of bounds: 1 bytes at offset 31 of a local");
}

TEST_F(EmulatorTest, AMisalignedAccessIsCaught) {
  EXPECT_SAYS(runIr("%at = getelementptr i8, ptr addrspace(1) %matrix, i32 8\n"
                    "%x = load <4 x float>, ptr addrspace(1) %at, align 16"),
              "misaligned: reads 16 bytes at offset 8");
  EXPECT_SAYS(run("st.shared.v2.b32 [shared+4], {$0, $1};"),
              "misaligned: shared offset 4 is no multiple of 8");
}

TEST_F(EmulatorTest, SharedMemoryStartsPoisoned) {
  ASSERT_EQ(run("ld.shared.f32 $0, [shared+64];"), "");
  EXPECT_TRUE(std::isnan(asFloat(registers[0][0])));
}

TEST_F(EmulatorTest, AtomicsCountEveryThreadInTheSeedsOrder) {
  grid = {.blocks = 3, .threads = 50};
  auto drawTickets = [&](uint64_t seed) {
    options.seed = seed;
    matrix[0] = matrix[1] = 0;
    EXPECT_EQ(runIr("%old = atomicrmw add ptr addrspace(1) %matrix, i32 1 "
                    "syncscope(\"device\") monotonic\n"
                    "store i32 %old, ptr addrspace(1) %own"),
              "");
    EXPECT_EQ(matrix[0], 150);
    return registers;
  };
  EXPECT_EQ(drawTickets(1), drawTickets(1));
  EXPECT_NE(drawTickets(1), drawTickets(2));
}

TEST_F(EmulatorTest, CopyAsyncLandsAtItsWait) {
  for (int lane : seq(32))
    registers[lane] = {uint64_t(sharedStart + 16 * lane), addressOf(lane, 8)};
  string copy = "cp.async.cg.shared.global [$0], [$1], 16, 6;";
  string read = "ld.shared.b64 $2, [$0];";
  ASSERT_EQ(run(copy + "cp.async.commit_group; cp.async.wait_group 0;" + read),
            "");
  EXPECT_EQ(registers[1][2], 0x0000'004a'0049'0048u);
  EXPECT_SAYS(
      run(copy + "cp.async.commit_group; cp.async.wait_group 1;" + read),
      "while an asynchronous copy to it is in flight");
  EXPECT_SAYS(run(copy + "cp.async.wait_group 0;" + read), "in flight");
  EXPECT_EQ(run("@leader mbarrier.init.shared.b64 [shared+8192], 32;"
                "bar.sync 0;" +
                copy + "cp.async.mbarrier.arrive.noinc.shared [shared+8192];" +
                await(0) + read),
            "");
}

//===----------------------------------------------------------------------===//
// Warps, blocks and clusters
//===----------------------------------------------------------------------===//

TEST_F(EmulatorTest, ShufflesAndVotesCrossLanes) {
  ASSERT_EQ(run(R"(
    shfl.sync.bfly.b32 $0, tid, 5, 31, -1;
    shfl.sync.up.b32 $1|$2, tid, 2, 0x1800, -1;
    shfl.sync.down.b32 $3, tid, 3, 31, -1;
    shfl.sync.idx.b32 $4, tid, 9, 0x181f, -1;
    setp.lt.u32 p, tid, 5;
    vote.sync.ballot.b32 $5, p, -1;  vote.sync.any.pred $6, p, -1;
    vote.sync.all.pred $7, p, -1;  @p vote.sync.all.pred $8, p, 31;
    elect.sync _|$9, -1;)"),
            "");
  for (uint64_t l : seq(32))
    EXPECT_EQ(llvm::ArrayRef(registers[l]).take_front(10).vec(),
              (std::vector<uint64_t>{l ^ 5, l % 8 < 2 ? l : l - 2, l % 8 >= 2,
                                     l < 29 ? l + 3 : l, l / 8 * 8 + 1, 31, 1,
                                     0, l < 5, l == 0}));
}

TEST_F(EmulatorTest, IntrinsicsGetTheirOperandsInOrder) {
  ASSERT_EQ(runIr(R"(
    %next = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %tid, i32 1, i32 31)
    %odd = trunc i32 %tid to i1
    %odds = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %odd)
    %pair = call <2 x half> @llvm.nvvm.ff2f16x2.rn(float 1.0, float 2.0)
    %packed = bitcast <2 x half> %pair to i32
    %eights = call i16 @llvm.nvvm.ff.to.e5m2x2.rn(float 1.0, float 2.0)
    %halves = call <2 x half> @llvm.nvvm.e5m2x2.to.f16x2.rn(i16 %eights)
    %again = bitcast <2 x half> %halves to i32
    %v0 = insertelement <4 x i32> poison, i32 %next, i32 0
    %v1 = insertelement <4 x i32> %v0, i32 %odds, i32 1
    %v2 = insertelement <4 x i32> %v1, i32 %packed, i32 2
    %v3 = insertelement <4 x i32> %v2, i32 %again, i32 3
    store <4 x i32> %v3, ptr addrspace(1) %own, align 8)"),
            "");
  EXPECT_EQ(registers[3][0], 0xaaaaaaaa'00000004u);
  EXPECT_EQ(registers[3][1], 0x3c004000'3c004000u);
}

TEST_F(EmulatorTest, MatrixLoadsAndStoresSpreadRowsOverLanes) {
  for (int lane : seq(32))
    registers[lane] = {uint64_t(sharedStart + 16 * lane), addressOf(lane, 0)};
  ASSERT_EQ(run(R"(
    cp.async.ca.shared.global [$0], [$1], 16;  cp.async.wait_all;
    ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$2, $3, $4, $5}, [$0];
    ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {$6, $7}, [$0];
    stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [$0], {$4, $5};
    ld.shared.b32 $8, [$0+4];)"),
            "");
  auto pair = [](int low, int high) { return uint64_t(high << 16 | low); };
  EXPECT_EQ(registers[6][4], pair(17 * side + 4, 17 * side + 5));
  EXPECT_EQ(registers[6][7], pair(12 * side + 1, 13 * side + 1));
  EXPECT_EQ(registers[9][8], pair(26 * side + 1, 27 * side + 1));
}

TEST_F(EmulatorTest, ANamedBarrierOrdersItsWarps) {
  grid.threads = 96;
  for (int thread : seq(32))
    registers[thread][0] = registers[thread + 32][1] = 1;
  string write = "@$0 st.shared.b32 [shared], 7; @$0 bar.arrive 3, 64;";
  string read = "@$1 ld.shared.b32 $2, [shared];";
  std::set<uint64_t> ordered, racing;
  for (uint64_t seed : seq(8)) {
    options.seed = seed;
    EXPECT_EQ(run(write + "@$1 bar.sync 3, 64;" + read), "");
    ordered.insert(registers[40][2]);
    EXPECT_EQ(run("bar.warp.sync -1;" + write + read), "");
    racing.insert(registers[40][2]);
  }
  EXPECT_EQ(ordered, (std::set<uint64_t>{7}));
  EXPECT_EQ(racing, (std::set<uint64_t>{7, 0xffffffff}));
}

TEST_F(EmulatorTest, ADeadlockSaysWhoWaitsForWhat) {
  grid.threads = 96;
  EXPECT_EQ(run("setp.lt.u32 p, tid, 64; @p bar.sync 1, 96; bar.sync 0;"),
            "kernel test: deadlock\n"
            "  block 0, threads 0-63: bar.sync: waits for barrier 1, which has "
            "64 of 96 threads\n"
            "  block 0, threads 64-95: bar.sync: waits for barrier 0, which "
            "has 32 of 96 threads");
}

TEST_F(EmulatorTest, ThreadsThatExitAreNotWaitedFor) {
  grid.threads = 96;
  EXPECT_EQ(run("setp.ge.u32 p, tid, 40; @p exit; bar.sync 0;"), "");
}

TEST_F(EmulatorTest, ADivergentBarrierIsCaught) {
  EXPECT_SAYS(run("@leader barrier.sync.aligned 0;"
                  "@!leader barrier.sync.aligned 0;"),
              "the warp has diverged");
}

TEST_F(EmulatorTest, BlocksOfAClusterShareMemoryWhileTheyRun) {
  grid.blocks = grid.cluster = 2;
  string sync = "barrier.cluster.arrive; barrier.cluster.wait;";
  string read = "@!first st.shared.b32 [shared], 9;" + sync +
                "mapa.shared::cluster.u32 $0, shared, 1;";
  ASSERT_EQ(run(read + "ld.shared::cluster.b32 $1, [$0];" + sync), "");
  EXPECT_EQ(registers[0][1], 9u);
  EXPECT_SAYS(
      run(read + "@!first exit;" + sync + "ld.shared::cluster.b32 $1, [$0];"),
      "uses shared offset 0 of block 1, which has exited");
}

TEST_F(EmulatorTest, RegistersComeFromTheBlocksBudget) {
  grid.threads = 384;
  auto grow = [&](int count) {
    return run(formatv("setp.lt.u32 p, tid, 128;"
                       "@p setmaxnreg.dec.sync.aligned.u32 40;"
                       "@!p setmaxnreg.inc.sync.aligned.u32 {0};",
                       count));
  };
  EXPECT_EQ(grow(232), "");
  EXPECT_SAYS(grow(240), "to go from 168 to 240 a thread");
}

//===----------------------------------------------------------------------===//
// mbarriers and TMA
//===----------------------------------------------------------------------===//

TEST_F(EmulatorTest, TmaSwizzlesAndFills) {
  ASSERT_EQ(run(fetch(loadBox(0, 16, -2), 8192) + await(0) + R"(
    ld.shared.b16 $0, [shared+128];
    ld.shared.b16 $1, [shared+418];
    ld.shared.b16 $2, [shared+464];)"),
            "");
  // Row 3 of the box has its chunks 1 and 6 at the places 2 and 5.
  EXPECT_EQ(registers[5][0], 0u);
  EXPECT_EQ(registers[5][1], side + 16 + 9u);
  EXPECT_EQ(registers[5][2], 0u);
}

TEST_F(EmulatorTest, TmaMulticastsABoxOfRankFive) {
  grid.blocks = grid.cluster = 2;
  map = {addressOf(0, 0),
         2,
         {16, 4, 4, 4, 4},
         {32, 128, 512, 2048},
         {8, 1, 2, 1, 2}};
  ASSERT_EQ(run(fetch("", 64) + R"(
    barrier.cluster.arrive; barrier.cluster.wait;
    selp.b32 p, leader, 0, first;
    @p cp.async.bulk.tensor.5d.shared::cluster.global.multicast::cluster
       [shared], [map, {8, 1, 2, 3, 1}], [shared+8192], 3;)" +
                await(0) + "ld.shared.b16 $0, [shared+50];"),
            "");
  for (int thread : {0, 63})
    EXPECT_EQ(registers[thread][0], 9 + 16 * (1 + 4 * (3 + 4 * (3 + 4 * 2u))));
}

TEST_F(EmulatorTest, AMissingWaitForTmaIsCaught) {
  string load = fetch(loadBox(0, 0, 0), 8192);
  EXPECT_SAYS(run(load + "ld.shared.b16 $0, [shared];" + await(0)),
              "reads shared offset 0 while an asynchronous copy to it is in "
              "flight");
  EXPECT_SAYS(run(load), "exits while a TMA copy uses its shared memory");
}

TEST_F(EmulatorTest, AWrongPhaseIsCaught) {
  EXPECT_SAYS(run(fetch(loadBox(0, 0, 0), 8192) + await(1) +
                  "ld.shared.b16 $0, [shared];"),
              "has the wrong phase");
  EXPECT_SAYS(run(fetch("", 0) + "bar.sync 0;" + await(1)),
              "threads 0-31: mbarrier.try_wait.parity.shared.b64: waits for "
              "parity 1 of the mbarrier at shared offset 8192, whose phase 1 "
              "lacks 1 of 1 arrivals");
}

TEST_F(EmulatorTest, MisusedMBarriersAreCaught) {
  EXPECT_SAYS(run(fetch(loadBox(0, 0, 0), 8208) + await(0)),
              "lacks 0 of 1 arrivals and 16 bytes");
  EXPECT_SAYS(run(await(0)), "holds no mbarrier");
  EXPECT_SAYS(run(fetch("", 16) + "mbarrier.arrive.shared _, [shared+8192];"),
              "one arrival too many");
}

TEST_F(EmulatorTest, TmaStoresClipAndNeedAFenceAndAWait) {
  grid.threads = 1;
  string load = fetch(loadBox(0, 0, 0), 8192) + await(0);
  string write = "st.shared.b16 [shared], 77;", fence = "fence.proxy.async;";
  string store = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group "
                 "[map, {56, 62}], [shared]; cp.async.bulk.commit_group;";
  string wait = "cp.async.bulk.wait_group.read 0;";
  ASSERT_EQ(run(load + write + fence + store + wait + write), "");
  EXPECT_EQ(matrix[62 * side + 56], 77);
  EXPECT_EQ(matrix[63 * side + 63], side + 7);
  EXPECT_EQ(matrix[63 * side], 63 * side);
  EXPECT_SAYS(run(load + write + store + wait), "no fence.proxy.async");
  EXPECT_SAYS(run(load + store + write + wait), "may still read it");
  EXPECT_SAYS(run(load + store), "exits while a TMA copy");
}

TEST_F(EmulatorTest, InvalidTensorMapsAndBoxesAreCaught) {
  EXPECT_SAYS(run(fetch(loadBox(0, 4, 0), 8192)), "starts at element 4");
  EXPECT_SAYS(run(fetch(loadBox(16, 0, 0), 8192)), "no multiple of 128");
  EXPECT_SAYS(run(fetch(loadBox(128, 0, 0), 8192)), "out of bounds");
  map.swizzle = 64;
  EXPECT_SAYS(runIr(""), "parameter 2 is an invalid tensor map: a box row of "
                         "128 bytes does not match the swizzle of 64");
  map.box[1] = 257;
  EXPECT_SAYS(runIr(""), "a box size of 257");
  map.strides[0] = 136;
  EXPECT_SAYS(runIr(""), "a stride of 136 bytes");
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

/// Multiplies parts of the matrix, from column or row 16 on, with itself.
class EmulatorProductTest : public EmulatorTest {
protected:
  EmulatorProductTest() { grid.threads = 128; }

  static int element(int row, int column) {
    return (row * 37 + column * 11 + row * column) % 13 - 6;
  }
  static int operand(bool isMNMajor, int mn, int k) {
    return isMNMajor ? element(16 + k, mn) : element(mn, 16 + k);
  }

  /// Accumulators start at 1 in $0 to $19, and A is in $20 to $23.
  void fill(ElementType type) {
    for (int i : seq(side * side))
      storeDouble(type, element(i / side, i % side), matrix, i);
    for (int thread : seq(128)) {
      std::fill_n(registers[thread].begin(), 20, bits(1));
      for (int r : seq(4)) {
        int m = thread / 32 * 16 + thread % 32 / 4 + r % 2 * 8;
        int k = thread % 4 * 2 + r / 2 * 8;
        registers[thread][20 + r] =
            pack(type, operand(false, m, k), operand(false, m, k + 1));
      }
    }
  }

  void expectProduct(int columns, bool isAMNMajor, bool isBMNMajor, int start) {
    for (int m : seq<int>(grid.threads / 2))
      for (int n : seq(columns)) {
        int sum = start;
        for (int k : seq(16))
          sum += operand(isAMNMajor, m, k) * operand(isBMNMajor, n, k);
        int thread = m / 16 * 32 + m % 8 * 4 + n % 8 / 2;
        ASSERT_EQ(
            asFloat(registers[thread][n / 8 * 4 + m % 16 / 8 * 2 + n % 2]), sum)
            << "at " << m << ", " << n;
      }
  }

  /// Brings the matrix as strips that are `width` bytes wide.
  string stage(int width) {
    map.box[0] = width / 2;
    map.swizzle = width == 16 ? 0 : width;
    auto strip = [&](int i) {
      return loadBox(i * side * width, i * width / 2, 0);
    };
    return fetch(repeat(128 / width, strip, ""), 8192) + await(0);
  }

  static string describe(uint64_t width, bool isMNMajor) {
    uint64_t strip = side * width, leading = strip, stride = 8 * width;
    if (isMNMajor && width == 16)
      std::swap(leading, stride);
    uint64_t start = isMNMajor ? 16 * width : 32 / width * strip + 32 % width;
    uint64_t mode = width == 128 ? 1 : width == 64 ? 2 : width == 32 ? 3 : 0;
    return std::to_string((sharedStart + start) / 16 | leading / 16 << 16 |
                          stride / 16 << 32 | mode << 62);
  }

  static string wgmma(const string &type, const string &operands) {
    return formatv(
        "wgmma.mma_async.sync.aligned.m64n40k16.f32.{0}.{0} {{{1}}, {2};", type,
        repeat(20, [](int i) { return "$" + std::to_string(i); }), operands);
  }
  static string plainWgmma(int width = 128) {
    return wgmma("bf16",
                 formatv("{0}, {0}, 1, 1, 1, 0, 0", describe(width, false)));
  }

  const string fence = "wgmma.fence.sync.aligned;";
  const string commit = "wgmma.commit_group.sync.aligned;";
  const string wait = "wgmma.wait_group.sync.aligned 0;";
};

TEST_F(EmulatorProductTest, MmaSyncMultiplies) {
  grid.threads = 32;
  fill(f16);
  // B is the first eight rows of A, transposed.
  ASSERT_EQ(run("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                "{$0, $1, $2, $3}, {$20, $21, $22, $23}, {$20, $22}, "
                "{$4, $5, $6, $7};"),
            "");
  expectProduct(8, false, false, 1);
}

TEST_F(EmulatorProductTest, WgmmaReadsWhatTmaWroteInEveryLayout) {
  for (int width : {16, 32, 64, 128})
    for (bool a : {false, true})
      for (bool b : {false, true}) {
        SCOPED_TRACE(formatv("width {0}, MN-major {1} {2}", width, a, b).str());
        fill(bf16);
        string operands = formatv("{0}, {1}, 1, 1, 1, {2:d}, {3:d}",
                                  describe(width, a), describe(width, b), a, b);
        ASSERT_EQ(
            run(stage(width) + fence + wgmma("bf16", operands) + commit + wait),
            "");
        expectProduct(40, a, b, 1);
      }
}

TEST_F(EmulatorProductTest, WgmmaTakesRegistersAndChainsAccumulators) {
  fill(f16);
  auto step = [&](const string &scales) {
    return wgmma("f16", "{$20, $21, $22, $23}, " + describe(128, true) + ", " +
                            scales + ", 1");
  };
  ASSERT_EQ(run(stage(128) + fence + step("$31, 1, 1") + step("1, -1, 1") +
                commit + step("1, 1, 1") + commit + wait),
            "");
  expectProduct(40, false, true, 0);
}

TEST_F(EmulatorProductTest, AccumulatorsArePoisonUntilTheirWait) {
  fill(bf16);
  ASSERT_EQ(run(stage(128) + fence + plainWgmma() + commit +
                "wgmma.wait_group.sync.aligned 1; rcp.rn.f32 $30, $0;" + wait),
            "");
  EXPECT_TRUE(std::isnan(asFloat(registers[0][30])));
  expectProduct(40, false, false, 1);
}

TEST_F(EmulatorProductTest, AWrongSwizzleIsCaught) {
  EXPECT_SAYS(run(stage(128) + fence + plainWgmma(64) + commit + wait),
              "with a swizzle of 64 bytes, but TMA wrote it with one of 128");
}

TEST_F(EmulatorProductTest, MissingWaitsAndFencesAreCaught) {
  string issue = fence + plainWgmma() + commit;
  string write = "@leader st.shared.b32 [shared+32], 0;";
  auto runAfresh = [&](const string &ptx) {
    fill(bf16);
    return run(stage(128) + ptx);
  };
  EXPECT_SAYS(runAfresh(issue + loadBox(0, 0, 0) + wait),
              "while a wgmma or TMA store may still read it");
  EXPECT_SAYS(runAfresh(issue), "exits with a wgmma in flight");
  EXPECT_SAYS(runAfresh(plainWgmma() + commit + wait), "no wgmma.fence");
  EXPECT_SAYS(runAfresh(write + "bar.sync 0;" + issue + wait),
              "which thread 0 wrote, with no fence.proxy.async");
  EXPECT_EQ(runAfresh(write + "fence.proxy.async; bar.sync 0;" + issue + wait),
            "");
}

TEST_F(EmulatorProductTest, AccumulatorsInFlightGoRoundALoop) {
  fill(bf16);
  string descriptor = describe(128, false);
  ASSERT_EQ(runIr(R"(
      %barrier = getelementptr i8, ptr addrspace(3) @shared, i32 8192
      %leader = icmp eq i32 %tid, 0
      br i1 %leader, label %fetch, label %start
    fetch:
      call void @llvm.nvvm.mbarrier.init.shared(ptr addrspace(3) %barrier, i32 1)
      call i64 @llvm.nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta(
          ptr addrspace(3) %barrier, i32 8192)
      %to = addrspacecast ptr addrspace(3) @shared to ptr addrspace(7)
      call void @llvm.nvvm.cp.async.bulk.tensor.g2s.tile.2d(
          ptr addrspace(7) %to, ptr addrspace(3) %barrier, ptr %map, i32 0,
          i32 0, i16 0, i64 0, i1 false, i1 true, i32 0)
      br label %start
    start:
      call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
      call i1 @llvm.nvvm.mbarrier.try.wait.parity.scope.cta.space.cta(
          ptr addrspace(3) %barrier, i32 0)
      call void @llvm.nvvm.wgmma.fence.sync.aligned()
      br label %loop
    loop:
      %i = phi i32 [0, %start], [%next, %loop]
      %in = phi {i32, i32, i32, i32} [zeroinitializer, %start], [%out, %loop]
      %a = extractvalue {i32, i32, i32, i32} %in, 0
      %out = call {i32, i32, i32, i32} asm sideeffect
          "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {$0, $1, $2, $3},
           $8, $8, 1, 1, 1, 0, 0;", "=r,=r,=r,=r,0,1,2,3,l"(
          i32 %a, i32 0, i32 0, i32 0, i64 )" +
                  descriptor + R"()
      call void @llvm.nvvm.wgmma.commit_group.sync.aligned()
      call void @llvm.nvvm.wgmma.wait_group.sync.aligned(i64 1)
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, 20
      br i1 %more, label %loop, label %done
    done:
      %last = extractvalue {i32, i32, i32, i32} %out, 0
      %sum = call i32 asm sideeffect "wgmma.wait_group.sync.aligned 0;",
          "=r,0"(i32 %last)
      store i32 %sum, ptr addrspace(1) %own)"),
            "");
  int square = 0;
  for (int k : seq(16))
    square += operand(false, 0, k) * operand(false, 0, k);
  EXPECT_EQ(asFloat(registers[0][0]), 20 * square);
}

} // namespace

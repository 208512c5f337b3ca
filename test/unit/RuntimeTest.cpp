#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Runtime/Execute.h"
#include "KGen/Runtime/Files.h"
#include "KGen/Runtime/GpuDevice.h"
#include "KGen/Runtime/Safetensors.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/FileSystem.h"
#include "gtest/gtest.h"
#include <cmath>
#include <csignal>
#include <sys/resource.h>

using namespace kgen;
using llvm::cantFail;

namespace {

testing::AssertionResult failsWith(llvm::Error error, llvm::StringRef cause) {
  std::string text = llvm::toString(std::move(error));
  if (llvm::StringRef(text).contains(cause))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the error is '" << text << "'";
}

double roundTo(ElementType type, double value) {
  uint64_t bits = 0;
  storeDouble(type, value, &bits);
  return loadDouble(type, &bits);
}

TEST(ElementType, NarrowFloatsAgreeWithAPFloat) {
  using llvm::APFloat;
  std::pair<ElementType, const llvm::fltSemantics &> formats[] = {
      {ElementType::Float16, APFloat::IEEEhalf()},
      {ElementType::BFloat16, APFloat::BFloat()},
      {ElementType::Float8E4M3FN, APFloat::Float8E4M3FN()},
      {ElementType::Float8E5M2, APFloat::Float8E5M2()}};
  for (auto [type, semantics] : formats) {
    unsigned width = 8 * getByteSize(type);
    for (uint64_t bits = 0; bits < 1U << width; ++bits) {
      double value = loadDouble(type, &bits);
      APFloat want(semantics, llvm::APInt(width, bits));
      ASSERT_TRUE(want.isNaN() ? std::isnan(value)
                               : value == want.convertToDouble());
      uint64_t nextBits = bits + 1;
      double next = loadDouble(type, &nextBits);
      if (!std::isfinite(value) || !std::isfinite(next))
        continue;
      double tie = (value + next) / 2;
      ASSERT_EQ(roundTo(type, std::nextafter(tie, value)), value);
      ASSERT_EQ(roundTo(type, tie), bits % 2 ? next : value);
      ASSERT_EQ(roundTo(type, std::nextafter(tie, next)), next);
    }
  }
}

TEST(ElementType, OutOfRangeValuesFollowTheLanguage) {
  EXPECT_EQ(roundTo(ElementType::Float16, 65520), INFINITY);
  EXPECT_EQ(roundTo(ElementType::Float8E4M3FN, 1000), 448);
  EXPECT_EQ(roundTo(ElementType::Float8E5M2, -INFINITY), -57344);
  EXPECT_TRUE(std::isnan(roundTo(ElementType::Float8E4M3FN, NAN)));
  EXPECT_EQ(roundTo(ElementType::Int8, -300), -128);
  EXPECT_EQ(roundTo(ElementType::UInt8, 300), 255);
  EXPECT_EQ(roundTo(ElementType::Int32, -2.9), -2);
  EXPECT_EQ(roundTo(ElementType::Int32, NAN), 0);
  int64_t bits = 0;
  storeDouble(ElementType::Int64, 1e30, &bits);
  EXPECT_EQ(bits, INT64_MAX);
  storeInteger(ElementType::Int8, 200, &bits);
  EXPECT_EQ(loadInteger(ElementType::Int8, &bits), -56);
}

TEST(Size, FloorsAndRefusesUndefinedResults) {
  auto evaluate = [](Size::Op op, int64_t lhs, int64_t rhs) {
    return Size::binary(op, Size::axis(0), rhs).evaluate({lhs});
  };
  EXPECT_EQ(cantFail(evaluate(Size::Op::FloorDiv, -7, 2)), -4);
  EXPECT_EQ(cantFail(evaluate(Size::Op::Mod, 7, -2)), -1);
  EXPECT_TRUE(failsWith(evaluate(Size::Op::Mod, 7, 0).takeError(), "zero"));
  EXPECT_TRUE(
      failsWith(evaluate(Size::Op::Mul, INT64_MAX, 2).takeError(), "overflow"));
}

struct Recorder : Code {
  llvm::Error launch(const KernelCall &call, Stream) const override {
    calls.push_back(call);
    return llvm::Error::success();
  }
  mutable std::vector<KernelCall> calls;
};

Plan makePlan() {
  Size rows = Size::axis(0);
  Plan plan;
  plan.signature = {{"M"},
                    {{"x", ElementType::Float16, {3, rows, 64}},
                     {"scale", ElementType::Float32, {}, true}},
                    {{"y", ElementType::Float32, {rows}}}};
  plan.workspace = {{"a", ElementType::Int8, {rows}},
                    {"b", ElementType::Int8, {300}}};
  plan.launches = {
      {"skipped", {.blocks = 0}, {}},
      {"kernel",
       {},
       {Operand{Operand::Kind::Input, 1}, Operand{Operand::Kind::Workspace, 1},
        rows, TensorMapParameter{{Operand::Kind::Input, 0}, {1, 8, 32}, 64}}}};
  return plan;
}

TEST(Executor, ResolvesEveryKindOfParameter) {
  Plan plan = makePlan();
  EXPECT_EQ(cantFail(getWorkspaceBytes(plan, {5})), 768);
  Recorder code;
  cantFail(execute(plan, code, {{5}, {0x1000, 7}, {0x2000}, 0x3000}, nullptr));
  ASSERT_EQ(code.calls.size(), 1U);
  const std::vector<Argument> &arguments = code.calls[0].arguments;
  EXPECT_EQ(std::get<uint64_t>(arguments[0]), 7U);
  EXPECT_EQ(std::get<uint64_t>(arguments[1]), 0x3100U);
  EXPECT_EQ(std::get<uint64_t>(arguments[2]), 5U);
  const auto &map = std::get<TensorMap>(arguments[3]);
  EXPECT_EQ(map.address, 0x1000U);
  EXPECT_EQ(map.dims, (Shape{64, 5, 3}));
  EXPECT_EQ(map.strides, (Shape{128, 640}));
  EXPECT_EQ(map.box, (Shape{32, 8, 1}));
}

TEST(Executor, LaunchesNothingOnBadBindings) {
  Plan plan = makePlan();
  Recorder code;
  auto run = [&](const Bindings &bindings) {
    return execute(plan, code, bindings, nullptr);
  };
  EXPECT_TRUE(failsWith(run({{}, {16, 7}, {32}}), "1 dynamic axes"));
  EXPECT_TRUE(failsWith(run({{5}, {16}, {32}}), "2 inputs"));
  EXPECT_TRUE(failsWith(run({{5}, {18, 7}, {32}}), "'x' is not aligned"));
  EXPECT_TRUE(failsWith(run({{-5}, {16, 7}, {32}}), "negative"));
  EXPECT_TRUE(failsWith(run({{1LL << 60}, {16, 7}, {32}}), "overflows"));
  EXPECT_TRUE(code.calls.empty());
}

TEST(Executor, AnUpdateSharesOnlyItsInputsMemory) {
  TensorSpec x{"x", ElementType::Float32, {8}}, r = x, updated = x;
  r.name = "r";
  updated.updates = 0;
  Signature signature{{}, {x, r}, {updated}};
  cantFail(checkBindings(signature, {{}, {32, 64}, {32}}));
  EXPECT_TRUE(failsWith(checkBindings(signature, {{}, {32, 64}, {96}}),
                        "needs the input's address"));
  EXPECT_TRUE(failsWith(checkBindings(signature, {{}, {32, 48}, {32}}),
                        "shares memory with 'r'"));
}

TEST(CpuDevice, RunsEachBlockOnce) {
  CpuDevice::EntryPoint addCount = [](void **arguments) {
    int32_t *sums = *static_cast<int32_t **>(arguments[0]);
    sums[*static_cast<int32_t *>(arguments[1])] +=
        *static_cast<int32_t *>(arguments[2]);
  };
  std::unique_ptr<Code> code = CpuDevice::load({{"add", addCount}}, nullptr);
  std::vector<int32_t> sums(37);
  KernelCall call{"add", {.blocks = 37}, {Address(sums.data())}};
  for (int round = 0; round < 1000; ++round)
    cantFail(code->launch(call, nullptr));
  EXPECT_EQ(sums, std::vector<int32_t>(37, 37000));
}

TEST(CpuDevice, RefusesMoreThanItsMemory) {
  struct SmallDevice : CpuDevice {
    SmallDevice() { facts.memoryBytes = 1000; }
  } device;
  EXPECT_TRUE(failsWith(Buffer::allocate(device, 1001).takeError(), "memory"));
  Buffer first = cantFail(Buffer::allocate(device, 600));
  EXPECT_TRUE(failsWith(Buffer::allocate(device, 600).takeError(), "memory"));
  first = cantFail(Buffer::allocate(device, 0));
  EXPECT_NE(first.getAddress(), 0U);
  EXPECT_EQ(cantFail(Buffer::allocate(device, 600)).getSize(), 600);
}

TEST(GpuDevice, ReplaysAndTimesAGraph) {
  auto opened = GpuDevice::open();
  if (!opened) {
    Failure failure = takeFailure(opened.takeError());
    ASSERT_EQ(failure.kind, ErrorKind::Missing);
    GTEST_SKIP() << failure.text;
  }
  GpuDevice &gpu = **opened;
  Buffer buffer = cantFail(Buffer::allocate(gpu, 4));
  cantFail(gpu.copyToDevice(buffer.getAddress(), "abcd", 4));
  auto graph = cantFail(
      gpu.capture([&] { return gpu.fill(buffer.getAddress(), 'x', 2); }));
  EXPECT_GT(cantFail(gpu.time([&] { return graph->launch(); })).count(), 0);
  std::string text(4, ' ');
  cantFail(gpu.copyToHost(text.data(), buffer.getAddress(), 4));
  EXPECT_EQ(text, "xxcd");
}

class Files : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("kgen", folder));
    path = (folder + "/file").str();
  }
  void TearDown() override {
    EXPECT_FALSE(llvm::sys::fs::remove_directories(folder));
  }

  llvm::SmallString<128> folder;
  std::string path;
};

TEST_F(Files, SafetensorsSurviveARoundTrip) {
  cantFail(writeSafetensors(path, {{"a\"[[[[", ElementType::Int8, {3}, "abc"},
                                   {"none", ElementType::Float64, {0, 2}, ""},
                                   {"one", ElementType::Float32, {}, "wxyz"}}));
  SafetensorsFile file = cantFail(SafetensorsFile::open(path));
  ASSERT_EQ(file.getTensors().size(), 3U);
  EXPECT_EQ(file.find("a\"[[[[")->bytes, "abc");
  EXPECT_EQ(file.find("none")->shape, (Shape{0, 2}));
  EXPECT_EQ(file.find("one")->type, ElementType::Float32);
  EXPECT_EQ(Address(file.find("one")->bytes.data()) % 4, 0U);
  EXPECT_EQ(file.find("other"), nullptr);
}

TEST_F(Files, AFailedWriteKeepsTheOldFile) {
  cantFail(replaceFile(path, [](llvm::raw_ostream &os) { os << "old"; }));
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  rlimit small{100, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  llvm::Error error = replaceFile(path, [](llvm::raw_ostream &os) {
    std::signal(SIGXFSZ, SIG_IGN);
    os.indent(1000);
  });
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_TRUE(failsWith(std::move(error), "cannot write"));
  EXPECT_EQ((*llvm::MemoryBuffer::getFile(path))->getBuffer(), "old");
}

TEST_F(Files, SafetensorsReserveAName) {
  EXPECT_TRUE(errorToBool(
      writeSafetensors(path, {{"__metadata__", ElementType::Int8, {1}, "a"}})));
}

TEST(Safetensors, MalformedFilesAreRefused) {
  auto parse = [](const std::string &header, const std::string &values = "") {
    uint64_t length = header.size();
    std::string prefix(reinterpret_cast<char *>(&length), sizeof(length));
    return parseSafetensors(prefix + header + values).takeError();
  };
  auto entry = [](const char *name, const char *type, const char *shape,
                  const char *offsets) {
    return std::string("\"") + name + R"(":{"dtype":")" + type +
           R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
  };
  auto one = [&](const char *type, const char *shape, const char *offsets) {
    return parse("{" + entry("t", type, shape, offsets) + "}", "abcd");
  };
  EXPECT_TRUE(failsWith(parseSafetensors("abc").takeError(), "too short"));
  EXPECT_TRUE(failsWith(parseSafetensors("some,text").takeError(), "format"));
  EXPECT_TRUE(failsWith(parse(std::string(5 << 20, ' ')), "limit"));
  EXPECT_TRUE(failsWith(parse(std::string(1 << 20, '[')), "nested"));
  EXPECT_TRUE(failsWith(parse("{"), "not valid JSON"));
  EXPECT_TRUE(failsWith(parse("[]"), "not a JSON object"));
  EXPECT_TRUE(failsWith(parse(R"({"t":{}})"), "dtype"));
  EXPECT_TRUE(failsWith(one("C64", "1", "0,4"), "'C64'"));
  EXPECT_TRUE(failsWith(one("I8", "4", "4,0"), "a start and an end"));
  EXPECT_TRUE(failsWith(one("I8", "5", "0,5"), "truncated"));
  EXPECT_TRUE(failsWith(one("I8", "3", "0,4"), "needs 3 bytes"));
  EXPECT_TRUE(failsWith(one("I8", "-2,-2", "0,4"), "negative"));
  EXPECT_TRUE(failsWith(one("I8", "4294967296,4294967296", "0,0"), "overflow"));
  EXPECT_TRUE(failsWith(one("BOOL", "4", "0,4"), "neither 0 nor 1"));
  EXPECT_TRUE(failsWith(one("I8", "3", "1,4"), "gap"));
  EXPECT_TRUE(failsWith(one("I8", "3", "0,3"), "belong to no tensor"));
  EXPECT_TRUE(failsWith(parse("{" + entry("a", "I8", "2", "0,2") + "," +
                                  entry("b", "I8", "2", "1,3") + "}",
                              "abc"),
                        "overlap"));
}

} // namespace

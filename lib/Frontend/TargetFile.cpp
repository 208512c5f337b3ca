// Reads a custom accelerator's target file, and checks that its parts fit.

#include "FieldReader.h"
#include "KGen/Runtime/Device.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "KGen/Target/Accelerator.h"
#include "KGen/Target/C/Names.h"
#include "Limits.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::kgen::accel;
using namespace mlir::kgen::frontend;

/// Together these keep products and least common multiples within 64 bits.
constexpr int64_t mostMemoryBytes = int64_t(1) << 40;
constexpr int64_t mostBase = int64_t(1) << 62;
constexpr int64_t mostTileExtent = 4096;
constexpr int64_t mostDmaExtent = INT32_MAX;

constexpr std::array<StringLiteral, 3> roleKeys = {"a", "b", "c"};

namespace {
class TargetReader {
public:
  TargetReader(SourceFile &source, const Json &json)
      : file{source}, root(file, json) {}

  FailureOr<Accelerator> read();

private:
  std::string readFunction(const Field &field);
  std::string readMemoryName(const Field &field);
  std::vector<std::string> readMemoryNames(const Field &field);
  MatrixIntrinsic readMatrix(const Field &field);
  DmaIntrinsic readDma(const Field &field, Direction direction);
  ClearIntrinsic readClear(const Field &field);

  void checkOperand(const Field &field, const MatrixIntrinsic &matrix,
                    Role role);
  void checkMatrix(const Field &field, const MatrixIntrinsic &matrix);

  Field::File file;
  Field root;
  Accelerator target;
  llvm::StringSet<> functions;
};
} // namespace

static std::string readLine(const Field &field, StringRef text) {
  if (text.empty() || text.size() > kMaxTokenLength ||
      !llvm::all_of(text, llvm::isPrint))
    field.refuse("must be named by 1 to " + Twine(kMaxTokenLength) +
                 " printable ASCII characters");
  return text.str();
}

static ChipMemory readMemory(StringRef name, const Field &field) {
  field.expectKeys({"bytes"}, {"base", "alignment"});
  ChipMemory memory{readLine(field, name),
                    field["bytes"].getInteger(1, mostMemoryBytes),
                    field["base"].getInteger(0, mostBase),
                    field["alignment"].getPowerOfTwo(mostTileExtent)};
  int64_t alignment = std::max<int64_t>(memory.alignment, sizeof(int64_t));
  if (memory.base % alignment != 0)
    field["base"].refuse("must be a multiple of " + Twine(alignment));
  return memory;
}

/// Compilers assume what the C library's functions do.
static bool isTakenByC(StringRef name) {
  llvm::LibFunc function;
  return name == "main" ||
         (name == name.lower() &&
          mlir::kgen::c::NameScope().claim(name) != name) ||
         llvm::TargetLibraryInfoImpl(llvm::Triple()).getLibFunc(name, function);
}

std::string TargetReader::readFunction(const Field &field) {
  StringRef name = field.getString();
  if (!field)
    return "";
  if (name.empty() || name.size() > kMaxTokenLength ||
      !llvm::isAlpha(name.front()) ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    field.refuse("must be a C name: a letter, and then at most " +
                 Twine(kMaxTokenLength - 1) + " letters, digits and '_'");

  else if (name.starts_with("kgen_") || name.starts_with("plain_"))
    field.refuse(
        "cannot start with 'kgen_' or 'plain_', as generated names do");
  else if (isTakenByC(name))
    field.refuse("cannot be " + quote(name) + ", which C or its library uses");
  else if (!functions.insert(name).second)
    field.refuse("repeats " + quote(name) + "; give each intrinsic its own");
  return name.str();
}

std::string TargetReader::readMemoryName(const Field &field) {
  auto names = llvm::map_to_vector(
      target.memories, [](auto &memory) { return StringRef(memory.name); });
  return names[field.getChoice(names)].str();
}

std::vector<std::string> TargetReader::readMemoryNames(const Field &field) {
  std::vector<std::string> names;
  for (const Field &element : field.getElements()) {
    const ChipMemory &next = *target.findMemory(readMemoryName(element));
    for (StringRef name : names)
      if (const ChipMemory &earlier = *target.findMemory(name);
          earlier.base < next.base + next.bytes &&
          next.base < earlier.base + earlier.bytes)
        element.refuse(
            "shares addresses with " + quote(name) +
            ", so a call could mean either; set the memories' 'base'");
    names.push_back(next.name);
  }
  return names;
}

MatrixIntrinsic TargetReader::readMatrix(const Field &field) {
  field.expectKeys({"name", "shape", "a", "b", "c", "start"}, {"strides"});
  MatrixIntrinsic matrix;
  matrix.name = readFunction(field["name"]);
  constexpr StringRef dimKeys[] = {"m", "n", "k"};
  field["shape"].expectKeys(dimKeys, {});
  for (auto [extent, key] : llvm::zip(matrix.shape, dimKeys))
    extent = field["shape"][key].getInteger(1, mostTileExtent);
  for (auto [operand, key] : llvm::zip(matrix.operands, roleKeys)) {
    field[key].expectKeys({"type", "memory"}, {"transposed"});
    operand = {field[key]["type"].getElementType(),
               readMemoryName(field[key]["memory"]),
               field[key]["transposed"].getBoolean()};
  }
  matrix.start = Start(field["start"].getChoice({"flag", "clear", "load"}));
  matrix.takesStrides = field["strides"].getBoolean();
  return matrix;
}

DmaIntrinsic TargetReader::readDma(const Field &field, Direction direction) {
  SmallVector<StringRef> optional = {"type", "alignment", "transposes"};
  if (direction == Direction::Load)
    optional.push_back("fill");
  field.expectKeys({"name", "memory", "rows", "columns", "valid_extents"},
                   optional);
  DmaIntrinsic dma;
  dma.name = readFunction(field["name"]);
  dma.memories = readMemoryNames(field["memory"]);
  if (field["type"])
    dma.type = field["type"].getElementType();
  dma.alignment = field["alignment"].getPowerOfTwo(::kgen::bufferAlignment);
  dma.takesExtents = field["valid_extents"].getBoolean();
  int64_t most = dma.takesExtents ? mostDmaExtent : mostTileExtent;
  dma.most = {field["rows"].getInteger(1, most),
              field["columns"].getInteger(1, most)};
  dma.fills = field["fill"].getBoolean();
  dma.transposes = field["transposes"].getBoolean();
  if (dma.fills && !dma.takesExtents)
    field["fill"].refuse("needs 'valid_extents', to know what to fill");
  if (dma.transposes && !dma.type)
    field["transposes"].refuse("needs a 'type', to know an element's size");
  return dma;
}

ClearIntrinsic TargetReader::readClear(const Field &field) {
  field.expectKeys({"name", "memory"}, {});
  return {readFunction(field["name"]), readMemoryNames(field["memory"])};
}

void TargetReader::checkOperand(const Field &field,
                                const MatrixIntrinsic &matrix, Role role) {
  const MatrixIntrinsic::Operand &operand = matrix.operands[role];
  const ChipMemory &memory = *target.findMemory(operand.memory);
  int64_t rowBytes = matrix.getTile(role)[1] * getByteSize(operand.type);
  if (rowBytes % memory.alignment != 0)
    root["memories"][memory.name]["alignment"].refuse(
        llvm::formatv("must divide the {0} bytes of a row of '{1}' in '{2}'",
                      rowBytes, roleKeys[role], matrix.name));

  auto expectDma = [&](const Field &culprit, Direction direction) {
    if (target.findUnit(matrix, role, direction))
      return;
    bool servesMemory = any_of(target.getDmas(direction), [&](auto &dma) {
      return llvm::is_contained(dma.memories, memory.name) &&
             dma.type.value_or(operand.type) == operand.type;
    });
    culprit.refuse(llvm::formatv(
        "needs a '{0}' for {1} in {2}{3}",
        direction == Direction::Load ? "load" : "store", getName(operand.type),
        quote(memory.name),
        servesMemory ? ", whose 'columns' suit that memory's 'alignment' and, "
                       "if they are fixed and the intrinsic takes no "
                       "'strides', divide a tile's"
                     : ", and there is none"));
  };
  expectDma(field[roleKeys[role]],
            role == C ? Direction::Store : Direction::Load);
  if (role == C && matrix.start == Start::Load)
    expectDma(field["start"], Direction::Load);
  if (role == C && matrix.start == Start::Clear &&
      !target.findClear(memory.name))
    field["start"].refuse("needs a 'clear' for " + quote(memory.name) +
                          ", and there is none");
}

void TargetReader::checkMatrix(const Field &field,
                               const MatrixIntrinsic &matrix) {
  const auto &[a, b, c] = matrix.operands;
  if (c.type == ElementType::Bool ||
      ((isFloat(a.type) || isFloat(b.type)) && !isFloat(c.type)))
    field["c"]["type"].refuse(llvm::formatv("cannot hold sums of {0} by {1}",
                                            getName(a.type), getName(b.type)));
  for (Role role : kRoles)
    checkOperand(field, matrix, role);
  ProductShape block = target.getLeastBlock(matrix);
  if (Accelerator::Layout layout = target.layOut(matrix, block);
      layout.tooSmall)
    root["memories"][layout.tooSmall->name]["bytes"].refuse(llvm::formatv(
        "must be at least {0:F0}, for the least block of '{1}': m = {2}, "
        "n = {3}, k = {4}",
        layout.needed, matrix.name, block[M], block[N], block[K]));
}

FailureOr<Accelerator> TargetReader::read() {
  root.expectKeys({"name", "memories", "matrix", "load", "store"},
                  {"description", "version", "clear", "map", "unmap"});
  root["version"].getInteger(1, 1);
  root["description"].getString();
  target.name = readLine(root["name"], root["name"].getString());
  for (const auto &[name, field] : root["memories"].getMembers())
    target.memories.push_back(readMemory(name, field));
  if (file.hasFailed)
    return failure();

  std::vector<Field> matrices = root["matrix"].getElements();
  for (const Field &field : matrices)
    target.matrices.push_back(readMatrix(field));
  for (const Field &field : root["load"].getElements())
    target.loads.push_back(readDma(field, Direction::Load));
  for (const Field &field : root["store"].getElements())
    target.stores.push_back(readDma(field, Direction::Store));
  for (const Field &field : root["clear"].getElements())
    target.clears.push_back(readClear(field));
  target.map = readFunction(root["map"]);
  target.unmap = readFunction(root["unmap"]);

  for (auto [field, matrix] : llvm::zip_equal(matrices, target.matrices))
    if (!file.hasFailed)
      checkMatrix(field, matrix);
  if (file.hasFailed)
    return failure();
  return std::move(target);
}

llvm::Expected<Accelerator> mlir::kgen::accel::loadAccelerator(StringRef path) {
  llvm::Expected<std::string> contents = ::kgen::readFile(path, kMaxFileBytes);
  if (!contents)
    return contents.takeError();
  StringRef text = *contents;
  text.consume_front("\xEF\xBB\xBF");
  if (text.trim().empty())
    return ::kgen::badInput(path + ": the target file is empty");
  SourceFile source(text, path);
  if (FailureOr<Json> json = parseJson(source); succeeded(json))
    if (FailureOr<Accelerator> target = TargetReader(source, *json).read();
        succeeded(target))
      return std::move(*target);
  return source.takeError();
}

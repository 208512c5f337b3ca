// Prints a launch plan as C, around the helpers of LibrarySupport.c. A name
// from the definition has a prefix, so no macro of the user's can meet it.

#include "KGen/Compiler/Export.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Target/C/Names.h"
#include "KGen/Target/C/Unit.h"
#include "Packaging.h"
#include "Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;
using namespace mlir::kgen;
using ::kgen::Operand;
using ::kgen::ProgramFile;
using ::kgen::Size;
using ::kgen::TensorSpec;

#pragma clang diagnostic ignored "-Wc23-extensions"
constexpr char kSupport[] = {
#embed "LibrarySupport.c"
    , 0};

constexpr StringLiteral kHeader = R"(${title}

#ifndef KGEN_${prefix}_H
#define KGEN_${prefix}_H ${stamp}

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A function that can fail gives null, or else a message that lasts until the
   thread's next call. Any threads may run the kernels at once. */
typedef struct ${prefix}_kernels ${prefix}_kernels;

/* Loads the kernels into the primary context of the GPU with that ordinal. */
const char *${prefix}_load_kernels(int device, ${prefix}_kernels **result);
void ${prefix}_unload_kernels(${prefix}_kernels *kernels);

${measure};

/* Queues the kernels on `stream`, a CUstream or cudaStream_t, and neither
   allocates nor waits. Tensors are dense, row-major, on the GPU and aligned to
   16 bytes, and so is the workspace, which may hold anything. What is written
   may overlap nothing else. A scalar float of under 32 bits is given as bits.

${tensors}*/
${run};

#ifdef __cplusplus
}
#endif

#endif
)";

constexpr StringLiteral kSource = R"(${title}

#include "${header}"

#if KGEN_${prefix}_H != ${stamp}
#error "this file and its header were not generated together"
#endif

${support}
/* What follows is this library's own. */
${code}
struct ${prefix}_kernels {
  kgen_gpu gpu;
  void *functions[${functions}];
};

const char *${prefix}_load_kernels(int device, ${prefix}_kernels **result) {
  kgen_call call = {NULL, NULL, 0};
  ${prefix}_kernels *kernels = calloc(1, sizeof *kernels);
  *result = NULL;
  if (!kernels)
    return "out of memory";
  kgen_open(&call, &kernels->gpu, device);
${loads}  if (kgen_leave(&call))
    ${prefix}_unload_kernels(kernels);
  else
    *result = kernels;
  return call.error;
}

void ${prefix}_unload_kernels(${prefix}_kernels *kernels) {
  if (kernels)
    kgen_close(&kernels->gpu);
  free(kernels);
}

/* Checks the axes. `offsets` ends with the size of the workspace. */
typedef struct {
  int64_t bytes[${extents}], offsets[${offsets}];
} kgen_layout;

${layOut} {
  kgen_layout layout = {{0}, {0}};
${sizes}  (void)call;
  return layout;
}

${measure} {
  kgen_call call = {NULL, NULL, 0};
  *bytes = kgen_lay_out(${axes}).offsets[${end}];
  return call.error;
}

${run} {
  kgen_call call = {NULL, &kernels->gpu, 0};
  const kgen_layout layout = kgen_lay_out(${axes});
  const kgen_extent extents[] = {
${table}      {"workspace", workspace, layout.offsets[${end}], 1}};
  kgen_check_extents(&call, ${extents}, extents);
  kgen_enter(&call);
${launches}  return kgen_leave(&call);
}
)";

/// Words keep it aligned, and a last one of zero ends PTX.
static std::string printWords(StringRef name, StringRef bytes) {
  constexpr size_t kWordsPerLine = 5;
  std::string padded = bytes.str();
  padded.resize(alignTo(bytes.size() + 1, sizeof(uint64_t)));
  std::string text = formatv("\nstatic const uint64_t {0}[] = {{", name);
  for (size_t word = 0; word < padded.size() / sizeof(uint64_t); ++word)
    text += (word % kWordsPerLine == 0 ? "\n  0x" : " 0x") +
            utohexstr(support::endian::read64le(&padded[word * 8]), true) + ",";
  return text + "\n};\n";
}

static std::string printList(ArrayRef<int64_t> values) {
  return formatv("{{{0}}", iterator_range(reverse(values)));
}

namespace {
class LibraryPrinter {
public:
  explicit LibraryPrinter(const ProgramFile &file)
      : file(file), plan(file.plan), prefix(c::getPrefix(file.name)) {}

  LibrarySource print(StringRef headerName);

private:
  std::string print(const Size &size, StringRef call = "&call") const;
  std::string printBytes(const TensorSpec &spec) const;
  std::string getValue(Operand operand) const;
  std::string printMap(const ::kgen::TensorMapParameter &map) const;

  void addAxes();
  std::string addParameter(const TensorSpec &spec, StringRef lead,
                           bool isWritten);
  void addTensors();
  void addCode();
  void addLaunch(const ::kgen::Launch &launch, size_t number);

  const ProgramFile &file;
  const ::kgen::Plan &plan;
  std::string prefix;
  c::NameScope names;
  std::vector<std::string> axes, inputs, outputs;
  /// The declarations of the axes, and of the tensors and scalars.
  SmallVector<std::string> axisParameters, parameters;
  int64_t extents = 0;
  std::string tensors, sizes, table, code, loads, launches;
};
} // namespace

std::string LibraryPrinter::print(const Size &size, StringRef call) const {
  return printSize(size, axes,
                   [&](Size::Op op, const auto &lhs, const auto &rhs) {
                     char symbol = "+-*/%<>"[int(op) - int(Size::Op::Add)];
                     return formatv("kgen_size({0}, {1}, '{2}', {3})", call,
                                    lhs, symbol, rhs)
                         .str();
                   });
}

std::string LibraryPrinter::printBytes(const TensorSpec &spec) const {
  std::string factors = itostr(getByteSize(spec.type));
  for (const Size &size : spec.shape)
    factors += ", " + print(size, "call");
  return formatv("kgen_bytes(call, {0}, {1}, (const int64_t[]){{{2}})",
                 c::quote(spec.name), spec.shape.size() + 1, factors);
}

std::string LibraryPrinter::getValue(Operand operand) const {
  if (operand.kind == Operand::Kind::Workspace)
    return formatv("(char *)workspace + layout.offsets[{0}]", operand.index);
  return (operand.kind == Operand::Kind::Input ? inputs
                                               : outputs)[operand.index];
}

std::string
LibraryPrinter::printMap(const ::kgen::TensorMapParameter &map) const {
  const TensorSpec &spec = plan.getSpec(map.tensor);
  assert(map.strides.empty() && "an exported operator's tensors are dense");
  auto shape = map_range(reverse(map.view.empty() ? spec.shape : map.view),
                         [&](const Size &size) { return print(size); });
  ::kgen::Shape steps(map.box.size(), 1);
  std::string pixels;
  if (map.pixels) {
    copy(map.pixels->steps, steps.begin() + 1);
    pixels = ",\n        .is_im2col = 1, .lower = " +
             printList(map.pixels->lowerCorner) +
             ", .upper = " + printList(map.pixels->upperCorner);
  }
  return formatv("(kgen_boxes){{\n        .start = {0}, .element_bytes = {1}, "
                 ".swizzle_bytes = {2}, .rank = {3},\n        .sizes = {{{4}}, "
                 ".box = {5}, .steps = {6}{7}}",
                 getValue(map.tensor), getByteSize(spec.type), map.swizzle,
                 map.box.size(), join(shape, ", "), printList(map.box),
                 printList(steps), pixels);
}

void LibraryPrinter::addAxes() {
  auto demand = [&](const std::string &holds, const std::string &complaint) {
    sizes += formatv("  kgen_demand(call, {0}, \"%s\", {1});\n", holds,
                     c::quote(complaint));
  };
  for (const std::string &name : plan.signature.dynamicAxes) {
    axes.push_back(names.claimWithPrefix("axis_", name));
    axisParameters.push_back("int64_t " + axes.back());
    demand(axes.back() + " >= 0", "axis '" + name + "' is negative");
  }
  for (const ::kgen::SizeRule &rule : file.rules)
    demand(print(rule.lhs, "call") + " == " + print(rule.rhs, "call"),
           rule.complaint);
}

std::string LibraryPrinter::addParameter(const TensorSpec &spec, StringRef lead,
                                         bool isWritten) {
  std::string name = names.claimWithPrefix(lead, spec.name);
  tensors += describeTensor(name, spec, axes);
  if (spec.isScalar) {
    parameters.push_back(getCType(spec.type) + " " + name);
    launches += "  (void)" + name + ";\n";
    return name;
  }
  parameters.push_back((isWritten ? "void *" : "const void *") + name);
  sizes += formatv("  layout.bytes[{0}] = {1};\n", extents, printBytes(spec));
  table += formatv("      {{{0}, {1}, layout.bytes[{2}], {3}},\n",
                   c::quote(spec.name), name, extents++, int{isWritten});
  return name;
}

void LibraryPrinter::addTensors() {
  const ::kgen::Signature &signature = plan.signature;
  for (const TensorSpec &spec : signature.inputs) {
    bool isUpdated = any_of(signature.outputs, [&](const TensorSpec &output) {
      return output.updates == inputs.size();
    });
    inputs.push_back(
        addParameter(spec, isUpdated ? "inout_" : "in_", isUpdated));
  }
  for (const TensorSpec &spec : signature.outputs)
    outputs.push_back(spec.updates ? inputs[*spec.updates]
                                   : addParameter(spec, "out_", true));
  for (auto [index, spec] : enumerate(plan.workspace))
    sizes += formatv(
        "  layout.offsets[{0}] = kgen_after(call, layout.offsets[{1}], {2});\n",
        index + 1, index, printBytes(spec));
}

void LibraryPrinter::addCode() {
  if (plan.launches.empty())
    return;
  code = printWords("kgen_cubin", file.cubin);
  if (!file.ptx.empty())
    code += printWords("kgen_ptx", file.ptx);
  if (file.leastMultiprocessors > 0)
    loads = formatv("  kgen_need_multiprocessors(&call, {0});\n",
                    file.leastMultiprocessors);
  loads += formatv("  kgen_load(&call, &kernels->gpu, kgen_cubin, {0});\n",
                   file.ptx.empty() ? "NULL" : "kgen_ptx");
}

void LibraryPrinter::addLaunch(const ::kgen::Launch &launch, size_t number) {
  const ::kgen::Grid &grid = launch.grid;
  if (grid.blocks == 0)
    return;
  loads += formatv("  kgen_find(&call, &kernels->functions[{0}], {1}, {2});\n",
                   number, c::quote(launch.kernel), grid.sharedBytes);
  std::string maps, pointers;
  for (auto [index, parameter] : enumerate(launch.parameters)) {
    pointers += "\n        &";
    if (const auto *size = std::get_if<Size>(&parameter)) {
      pointers += "(int64_t){" + print(*size) + "},";
    } else if (const auto *operand = std::get_if<Operand>(&parameter)) {
      pointers += operand->kind == Operand::Kind::Workspace
                      ? "(void *){" + getValue(*operand) + "},"
                      : getValue(*operand) + ",";
    } else {
      maps += formatv(
          "    kgen_tensor_map map_{0} = {{{{0}};\n"
          "    kgen_encode(&call, &map_{0}, {1});\n",
          index, printMap(std::get<::kgen::TensorMapParameter>(parameter)));
      pointers += formatv("map_{0},", index);
    }
  }
  launches += formatv(
      "  {{ {0}\n{1}    void *parameters[] = {{{2}};\n"
      "    kgen_grid grid = {{.blocks = {3}, .threads = {4}, .cluster = {5}, "
      ".shared_bytes = {6}, .starts_early = {7}};\n"
      "    kgen_launch(&call, kernels->functions[{8}], grid, parameters, "
      "stream);\n  }\n",
      c::comment(launch.kernel), maps, pointers, grid.blocks, grid.threads,
      grid.cluster, grid.sharedBytes, int{grid.startsEarly}, number);
}

LibrarySource LibraryPrinter::print(StringRef headerName) {
  launches = "  (void)stream;\n";
  addAxes();
  addTensors();
  addCode();
  for (auto [number, launch] : enumerate(plan.launches))
    addLaunch(launch, number);

  using List = SmallVector<std::string>;
  auto declare = [&](const std::string &head, List first, const List &last) {
    first.append(axisParameters);
    first.append(last);
    return c::layOutSignature(head, first);
  };
  parameters.append({"void *workspace", "void *stream"});
  List arguments{"&call"};
  append_range(arguments, axes);
  Blanks blanks{
      {"title", c::comment(formatv("{0}, for compute capability {1}.{2}. "
                                   "Generated by KGen.",
                                   file.name, file.computeCapability / 10,
                                   file.computeCapability % 10)
                               .str())},
      {"prefix", prefix},
      {"stamp", "0x" + utohexstr(xxh3_64bits(file.write()), true)},
      {"header", headerName.str()},
      {"support", kSupport},
      {"code", code},
      {"functions", utostr(std::max<size_t>(plan.launches.size(), 1))},
      {"loads", loads},
      {"extents", itostr(extents + 1)},
      {"offsets", utostr(plan.workspace.size() + 1)},
      {"end", utostr(plan.workspace.size())},
      {"axes", join(arguments, ", ")},
      {"sizes", sizes},
      {"table", table},
      {"tensors", tensors},
      {"launches", launches},
      {"layOut",
       declare("static kgen_layout kgen_lay_out", {"kgen_call *call"}, {})},
      {"measure", declare("const char *" + prefix + "_workspace_bytes", {},
                          {"int64_t *bytes"})},
      {"run", declare("const char *" + prefix + "_run",
                      {"const " + prefix + "_kernels *kernels"}, parameters)}};
  return {fillIn(kHeader, blanks), fillIn(kSource, blanks)};
}

Expected<LibrarySource> mlir::kgen::exportLibrary(mlir::ModuleOp definition,
                                                  const CompileOptions &options,
                                                  StringRef headerName) {
  // An #include knows no escapes.
  if (c::quote(headerName).size() != headerName.size() + 2)
    return ::kgen::badInput("a header's name must be printable ASCII, without "
                            "quotes, backslashes or question marks");
  Expected<ProgramFile> file = package(definition, options);
  if (!file)
    return file.takeError();
  return LibraryPrinter(*file).print(headerName);
}

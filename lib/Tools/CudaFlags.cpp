#include "CudaFlags.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kgen {

constexpr uint64_t mostFileBytes = 1 << 20;

CudaFlags::CudaFlags(cl::OptionCategory &category, bool tunes)
    : kernel("kernel", cl::cat(category), cl::value_desc("name"),
             cl::desc(
                 "The CUDA kernel, if there are several or it is a template")),
      block("block", cl::cat(category), cl::value_desc("X[,Y[,Z]]"),
            cl::desc(
                "Its block, in numbers, sizes and macros (default: inferred)")),
      grid("grid", cl::cat(category), cl::value_desc("X[,Y[,Z]]"),
           cl::desc(
               "Its grid, which may use blockDim_x too (default: inferred)")),
      sharedBytes("shared-bytes", cl::cat(category), cl::value_desc("size"),
                  cl::desc("Its dynamic shared memory (default: inferred)")),
      definition(
          "definition", cl::cat(category), cl::value_desc("file"),
          cl::desc(
              "Its definition, to compare with it in place of lifting one")),
      clangArguments(
          "clang-arg", cl::cat(category), cl::value_desc("flag"),
          cl::desc("A flag for parsing it, such as -DN=4; repeatable")),
      shapes(
          "shape", cl::cat(category), cl::value_desc("NAME=M,N"),
          cl::desc("The shape of a pointer, if it is not lifted; repeatable")),
      macros(
          "macro", cl::cat(category), cl::value_desc("NAME=A,B"),
          cl::desc(
              "Values to try for a macro, when tuning as source; repeatable")),
      asSource("as-source", cl::cat(category),
               cl::desc("Tune its source, and do not lift it")) {
  if (!tunes) {
    macros.removeArgument();
    asSource.removeArgument();
  }
}

Error CudaFlags::checkUnused() const {
  for (const cl::Option &flag :
       std::array<std::reference_wrapper<const cl::Option>, 9>{
           kernel, block, grid, sharedBytes, definition, clangArguments, shapes,
           macros, asSource})
    if (flag.getNumOccurrences())
      return badInput("--" + flag.ArgStr +
                      " needs a CUDA file, whose name ends in .cu");
  return Error::success();
}

static Expected<std::map<std::string, std::string>>
readAssignments(const cl::list<std::string> &flag) {
  std::map<std::string, std::string> values;
  for (StringRef text : flag) {
    auto [name, value] = text.split('=');
    if (name.empty() || value.empty())
      return badInput("--" + flag.ArgStr + " takes " + flag.ValueStr +
                      ", not '" + text + "'");
    values[name.str()] = value;
  }
  return values;
}

Expected<LiftOptions> CudaFlags::read(const CommonFlags &common) const {
  LiftOptions options{.source = {.fileName = common.definition,
                                 .kernel = kernel,
                                 .clangArguments = {clangArguments.begin(),
                                                    clangArguments.end()},
                                 .block = block,
                                 .grid = grid,
                                 .sharedBytes = sharedBytes},
                      .asSource = asSource};
  CudaSource &source = options.source;
  if (Error error =
          readFile(source.fileName, mostFileBytes).moveInto(source.text))
    return error;
  if (!definition.empty())
    if (Error error =
            readFile(definition, mostFileBytes).moveInto(options.definition))
      return error;
  for (const std::string &text : common.axes) {
    Expected<mlir::kgen::AxisSize> axis = mlir::kgen::parseAxisSize(text);
    if (!axis)
      return axis.takeError();
    source.axes[axis->name] = axis->size;
  }
  if (Error error = readAssignments(shapes).moveInto(source.shapes))
    return error;
  auto lists = readAssignments(macros);
  if (!lists)
    return lists.takeError();
  for (const auto &[name, list] : *lists)
    for (StringRef value : split(list, ','))
      options.macros[name].push_back(value.str());
  return options;
}

} // namespace kgen

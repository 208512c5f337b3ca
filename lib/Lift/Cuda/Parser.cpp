#include "Parser.h"

#include "DeviceCode.h"
#include "Importer.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "Prelude.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kgen::lift {

/// A variable that is added to the file to instantiate a template.
constexpr StringLiteral instanceName = "kgen_instance";

std::string getUsableName(StringRef name) {
  bool isReserved =
      is_contained({"in", "inf", "nan", "pi", "range", "True", "False"}, name);
  return name.str() + (isReserved ? "_" : "");
}

namespace {
class Parser {
public:
  Parser(const Clang &clang, const CudaSource &source, CXTranslationUnit unit)
      : clang(clang), source(source), unit(unit), code(clang, unit) {}

  Expected<ParsedKernel> run();

private:
  Error checkDiagnostics() const;
  StringRef getLine(const Position &at) const;
  Error describeError(const Position &at, StringRef message) const;
  Expected<CXCursor> findKernel(std::string &name) const;
  Expected<CXCursor> findInstance() const;

  const Clang &clang;
  const CudaSource &source;
  CXTranslationUnit unit;
  DeviceCode code;
};
} // namespace

StringRef Parser::getLine(const Position &at) const {
  size_t size = 0;
  const char *contents = clang.getFileContents(unit, at.file, &size);
  return StringRef(contents, size)
      .substr(at.offset - (at.column - 1))
      .split('\n')
      .first;
}

Error Parser::describeError(const Position &at, StringRef message) const {
  StringRef line = getLine(at);
  if (line.contains(instanceName))
    return badInput("cannot instantiate '" + source.kernel + "': " + message);
  std::string text = clang.describe(at) + ": " + message.str();
  constexpr size_t longestLine = 200;
  if (line.size() <= longestLine)
    text += "\n  " + makePrintable(line) + "\n  " +
            std::string(at.column - 1, ' ') + "^";
  if (!code.getAbsentHeaders().empty() &&
      (message.contains("undeclared") || message.contains("unknown type")))
    text += "\nThese headers were not read: " +
            join(code.getAbsentHeaders(), ", ") +
            ". Pass -I or -D with --clang-arg.";
  return badInput(text);
}

/// An error outside every declaration counts only if it may have hidden the
/// kernel.
Error Parser::checkDiagnostics() const {
  for (unsigned number : seq(clang.getNumDiagnostics(unit))) {
    CXDiagnostic diagnostic = clang.getDiagnostic(unit, number);
    if (clang.getDiagnosticSeverity(diagnostic) < CXDiagnostic_Error)
      continue;
    std::string message = clang.take(clang.getDiagnosticSpelling(diagnostic));
    Position at = clang.locate(clang.getDiagnosticLocation(diagnostic));
    if (!at.file)
      return badInput("libclang: " + message);
    if (StringRef(message).contains("file not found"))
      continue;
    Position before = at;
    before.offset -= at.offset > 0;
    if (clang.isInPrelude(at) || code.isOnDevice(at) ||
        code.isOnDevice(before) || getLine(at).contains("__global") ||
        getLine(at).contains("__device") || message == "expected '}'" ||
        StringRef(message).starts_with("unterm") ||
        (code.getKernels().empty() && !code.isOnHost(at)))
      return describeError(at, message);
  }
  return Error::success();
}

Expected<CXCursor> Parser::findInstance() const {
  CXCursor cursor =
      clang.getChildren(clang.getTranslationUnitCursor(unit)).back();
  while (cursor.kind != CXCursor_DeclRefExpr) {
    std::vector<CXCursor> children = clang.getChildren(cursor);
    if (children.empty())
      return badInput("cannot instantiate '" + source.kernel + "'");
    cursor = children.back();
  }
  return clang.getCursorDefinition(clang.getCursorReferenced(cursor));
}

Expected<CXCursor> Parser::findKernel(std::string &name) const {
  const std::map<std::string, CXCursor> &kernels = code.getKernels();
  if (kernels.empty())
    return badInput(source.fileName + " has no __global__ function");
  std::string names = join(make_first_range(kernels), ", ");
  if (source.kernel.empty() && kernels.size() > 1)
    return badInput(source.fileName + " has several kernels; choose one of " +
                    names + " with --kernel");
  name = source.kernel.empty() ? kernels.begin()->first : source.kernel;
  auto [plain, arguments] = StringRef(name).split('<');
  auto found = kernels.find(plain.trim().str());
  if (found == kernels.end())
    return badInput(source.fileName + " has no kernel '" + plain +
                    "'; it has " + names);
  if (!arguments.empty())
    return findInstance();
  if (found->second.kind == CXCursor_FunctionTemplate)
    return badInput("'" + name +
                    "' is a template; give its arguments, as in --kernel '" +
                    name + "<float>'");
  return found->second;
}

static Expected<Parameter> describeParameter(const Node &node,
                                             size_t position) {
  std::string name = getUsableName(getSpelling(node.name));
  if (name.empty())
    name = "parameter" + utostr(position);
  if (!node.type.element || node.type.kind == Type::Kind::Reference ||
      node.type.isVector)
    return badInput(node.place + ": the parameter '" + name +
                    "' is neither a number nor a pointer to numbers");
  return Parameter{name, *node.type.element,
                   node.type.kind == Type::Kind::Pointer, node.type.isReadOnly};
}

/// Makes an input of each global that the host fills.
static Error adoptGlobals(ParsedKernel &parsed) {
  for (const Node &global : std::exchange(parsed.unit.globals, {})) {
    StringRef symbol = getSpelling(global.name);
    if (global.isShared || !global.children.empty()) {
      parsed.unit.globals.push_back(global);
    } else if (global.type.element && global.type.kind != Type::Kind::Pointer) {
      parsed.unit.kernel.parameters.push_back(global);
      parsed.kernel.parameters.push_back({getUsableName(symbol),
                                          *global.type.element, true, true,
                                          symbol.str()});
    } else {
      return badInput(global.place + ": the global '" + symbol +
                      "' is neither a number nor an array of numbers");
    }
  }
  return Error::success();
}

/// The `-D` flags as directives, so that the device code stands alone.
static std::string writeDefines(ArrayRef<std::string> arguments) {
  std::string text;
  for (size_t at = 0; at < arguments.size(); ++at) {
    StringRef macro = arguments[at];
    if (!macro.consume_front("-D"))
      continue;
    if (macro.empty() && at + 1 < arguments.size())
      macro = arguments[++at];
    auto [name, value] = macro.split('=');
    text +=
        ("#define " + name + " " + (macro.contains('=') ? value : "1") + "\n")
            .str();
  }
  return text;
}

Expected<ParsedKernel> Parser::run() {
  if (Error error = checkDiagnostics())
    return error;
  ParsedKernel parsed;
  Kernel &kernel = parsed.kernel;
  Expected<CXCursor> cursor = findKernel(kernel.name);
  if (!cursor)
    return cursor.takeError();
  if (!clang.hasChild(*cursor, CXCursor_CompoundStmt))
    return badInput("the kernel '" + kernel.name + "' has no body");
  parsed.unit = importKernel(clang, *cursor);
  for (auto [position, node] : enumerate(parsed.unit.kernel.parameters))
    if (Error error = describeParameter(node, position)
                          .moveInto(kernel.parameters.emplace_back()))
      return error;
  if (Error error = adoptGlobals(parsed))
    return error;
  kernel.source = writeDefines(source.clangArguments) +
                  code.extract(clang.getFile(unit, source.fileName.c_str()));
  return parsed;
}

Expected<ParsedKernel> parseKernel(const CudaSource &source) {
  Expected<Clang> clang = Clang::load();
  if (!clang)
    return clang.takeError();
  // The host's side has the same tree, and half types in every version.
  std::vector<const char *> arguments{
      "-xcuda",    "--cuda-host-only", "-nocudainc",      "-nocudalib",
      "-nostdinc", "-std=c++17",       "-ferror-limit=0", "-fno-spell-checking",
      "-w",        "-include",         preludePath.data()};
  for (const std::string &argument : source.clangArguments)
    arguments.push_back(argument.c_str());
  std::string prelude = getPrelude(), text = source.text;
  if (StringRef(source.kernel).contains('<'))
    text += ("\nauto " + instanceName + " = &" + source.kernel + ";\n").str();
  CXUnsavedFile files[] = {{preludePath.data(), prelude.data(), prelude.size()},
                           {source.fileName.c_str(), text.data(), text.size()}};

  CXIndex index = clang->createIndex(0, 0);
  CXTranslationUnit unit = nullptr;
  scope_exit dispose([&] {
    clang->disposeTranslationUnit(unit);
    clang->disposeIndex(index);
  });
  if (clang->parseTranslationUnit2(
          index, source.fileName.c_str(), arguments.data(),
          static_cast<int>(arguments.size()), files, std::size(files),
          CXTranslationUnit_KeepGoing |
              CXTranslationUnit_DetailedPreprocessingRecord,
          &unit) != CXError_Success)
    return badInput("libclang cannot read " + source.fileName +
                    (source.clangArguments.empty()
                         ? ""
                         : " with " + join(source.clangArguments, " ")));
  return Parser(*clang, source, unit).run();
}

} // namespace kgen::lift

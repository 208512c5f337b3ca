#include "Analyze.h"

#include "../Algebra/Bounds.h"
#include "../Macros.h"
#include "KGen/Runtime/Error.h"
#include "Launch.h"
#include "Statements.h"
#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>

using namespace llvm;
using Json = nlohmann::ordered_json;

namespace kgen::lift {

static bool mentions(const Node &node, StringRef variable) {
  return node.name == variable || any_of(node.children, [&](const Node &child) {
           return mentions(child, variable);
         });
}

static std::vector<std::string> findUnusedSizes(const ParsedKernel &parsed) {
  std::vector<std::string> unused;
  const Function &function = parsed.unit.kernel;
  for (auto [node, parameter] :
       zip(function.parameters, parsed.kernel.parameters))
    if (!parameter.isPointer && getSort(parameter.type) == Sort::Integer &&
        !mentions(function.body, node.name))
      unused.push_back(parameter.name);
  return unused;
}

/// The expressions between commas, with macros' values and `/` as in C.
static std::vector<std::string> splitSizes(StringRef list,
                                           const Kernel &kernel) {
  std::vector<std::string> sizes(1);
  int depth = 0;
  for (char letter : expandMacros(list, kernel.source)) {
    depth += (letter == '(') - (letter == ')');
    if (letter == ',' && depth == 0)
      sizes.emplace_back();
    else if (letter != '/' || !sizes.back().ends_with('/'))
      sizes.back() += letter == '/' ? "//" : std::string(1, letter);
  }
  return sizes;
}

/// Whether a term uses `blockDim` or `gridDim`.
static bool usesLaunch(const Term &term) {
  return any_of(collect(term, Op::Parameter), [](const Term &parameter) {
    StringRef name = parameter->name;
    return name.starts_with("blockDim_") || name.starts_with("gridDim_");
  });
}

static std::string describe(const Term &size) {
  return (size.is(Op::Group) ? size[0] : size).getText();
}

namespace {
class Analyzer {
public:
  Analyzer(const CudaSource &source, const ParsedKernel &parsed)
      : source(source), kernel(parsed.kernel), trace(lift::trace(parsed)),
        axes(kernel, source.axes, findUnusedSizes(parsed)),
        launch(inferLaunch(trace, findLaunchBlock(source.text, kernel.name),
                           axes)) {}

  Expected<Analysis> run(bool lifts);

private:
  Error applyLaunchFlags();
  void countWork();
  void requireRoom();
  Error lift(Axes &own);
  Error describeInterface(Axes &own);
  Error pickSizes(const Axes &own);
  Json startDefinition(const Axes &own) const;

  const CudaSource &source;
  const Kernel &kernel;
  Trace trace;
  Axes axes;
  Launch launch;
  Analysis analysis;
};
} // namespace

Error Analyzer::applyLaunchFlags() {
  Geometry &geometry = analysis.kernel.geometry = launch.geometry;
  for (auto [flag, text, sizes] :
       {std::tuple("--block", &source.block, &geometry.block),
        std::tuple("--grid", &source.grid, &geometry.grid)}) {
    if (text->empty())
      continue;
    std::vector<std::string> given = splitSizes(*text, kernel);
    if (given.size() > sizes->size())
      return badInput(Twine(flag) + " takes at most three sizes");
    given.resize(sizes->size(), "1");
    copy(given, sizes->begin());
  }
  for (auto [dimension, text] : zip(trace.dimensions, geometry.block))
    if (int64_t size = 0; to_integer(text, size, 10))
      axes.fix(dimension.threads, size);
  if (!source.sharedBytes.empty())
    geometry.sharedBytes = splitSizes(source.sharedBytes, kernel).front();
  if (source.grid.empty() && !launch.fault.empty())
    analysis.launchFault = launch.fault + "; give --grid";
  analysis.isBlockFree = launch.isBlockFree;
  return Error::success();
}

void Analyzer::countWork() {
  for (const Access &access :
       concat<Access>(trace.accesses, trace.localAccesses))
    if (Term work = substitute(access.repeats, {{makeParameter(dataDependent),
                                                 launch.threads}}) *
                    launch.threads;
        !is_contained(axes.workCounts, work))
      axes.workCounts.push_back(work);
  for (const Access &access : trace.accesses)
    for (const Term &share :
         collect(access.subscript * access.repeats, Op::Quotient))
      if (share[0].is(Op::Parameter) && share[1].is(Op::Parameter))
        axes.suggestDivisor(share[0], share[1]);
  // What threads are spread over is large, whatever else it does.
  for (const Term &index : make_second_range(launch.coordinates))
    if (index.is(Op::Index) && !getExtent(index).is(Op::Group))
      for (const Term &atom : Polynomial(getExtent(index)).getAtoms())
        if (atom.is(Op::Parameter))
          axes.suggest(atom, Axes::Role::Extent);
}

/// An array of a fixed size limits the sizes that the kernel works at.
void Analyzer::requireRoom() {
  for (const Access &access :
       concat<Access>(trace.accesses, trace.localAccesses)) {
    if (!trace.arraySizes.contains(access.array))
      continue;
    Term last = findUpperBound(access.subscript, access.facts);
    if (last && !usesLaunch(last))
      axes.require(makeLess(last, trace.arraySizes.at(access.array)));
  }
}

Error Analyzer::pickSizes(const Axes &own) {
  analysis.trialSizes = own.pickTrialSizes();
  return own.pickSizes().moveInto(analysis.sizes);
}

Json Analyzer::startDefinition(const Axes &own) const {
  Json sizes = Json::object();
  for (const std::string &name : own.getNames())
    if (Term derivation = own.getDerivation(name))
      sizes[name] = describe(derivation);
    else
      sizes[name] = analysis.sizes.at(name);
  std::string name = StringRef(kernel.name).split('<').first.str();
  std::string description = "Lifted from the CUDA kernel " + kernel.name + ".";
  if (std::vector<std::string> needs = own.describeAssumptions();
      !needs.empty())
    description += " It assumes that " + join(needs, ", and that ") + ".";
  Json definition{{"name", name},
                  {"description", description},
                  {"axes", sizes},
                  {"inputs", Json::object()},
                  {"outputs", Json::object()}};
  return definition;
}

static Json describeTensor(const Parameter &parameter, const Json &shape) {
  return {{"shape", shape}, {"dtype", getName(parameter.type).str()}};
}

static Json describeShape(const Layout &layout) {
  Json shape = Json::array();
  for (const Term &size : layout.shape)
    if (size.is(Op::Integer))
      shape.push_back(size->integer);
    else
      shape.push_back(describe(size));
  return shape;
}

static std::string dump(const Json &json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

/// Sizes are the parameters that decide which elements exist, or are touched.
static void useSizes(const Term &term, Axes &axes) {
  walk(term, [&](const Term &part) {
    if (part.is(Op::Index) && getExtent(part))
      axes.use(getExtent(part));
    if (part.is(Op::Reduce))
      axes.use(part[2] - part[1]);
    if ((part.is(Op::Holds) || part.is(Op::IsZero)) && !part.isFixed() &&
        !contains(part, Op::Load))
      axes.use(part);
  });
}

static bool readsNeighbours(const Statement &statement) {
  return any_of(collect(statement.value, Op::Load), [&](const Term &load) {
    return load->name == statement.target &&
           load->operands != statement.indices &&
           all_of(getFreeIndices(load), [&](const Term &index) {
             return is_contained(statement.indices, index);
           });
  });
}

Error Analyzer::lift(Axes &own) {
  if (!trace.obstacles.empty())
    return badInput(trace.obstacles.front());
  if (trace.cells.empty())
    return badInput("it writes nothing");
  std::vector<Piece> pieces;
  std::vector<Access> accesses;
  // One cell may divide a size further than an earlier one did.
  for (const Cell &cell : trace.cells)
    consumeError(makePiece(cell, launch.coordinates, {}, own).takeError());
  for (const Cell &cell : trace.cells) {
    if (Error error = makePiece(cell, launch.coordinates, trace.names, own)
                          .moveInto(pieces.emplace_back()))
      return error;
    const Piece &piece = pieces.back();
    Terms facts = getConjuncts(piece.condition);
    accesses.push_back({piece.array, piece.subscript, facts});
    for (const Term &term : {piece.subscript, piece.condition, piece.value}) {
      if (Terms unknowns = collect(term, Op::Unknown); !unknowns.empty())
        return badInput(unknowns.front()->name);
      useSizes(term, own);
      mapLoads(term, term == piece.condition ? Terms() : facts,
               [&](const Term &load, const Terms &known) {
                 accesses.push_back({load->name, load[0], known});
                 return load;
               });
    }
  }
  Layouts layouts = inferLayouts(accesses, own);
  Expected<Outputs> outputs = solveOutputs(pieces, layouts, own);
  if (!outputs)
    return outputs.takeError();
  std::set<std::string> read, written, reserved;
  for (const Statement &statement : outputs->statements) {
    written.insert(statement.target);
    for (const Term &load : collect(statement.value, Op::Load))
      read.insert(load->name);
    if (readsNeighbours(statement))
      analysis.notes.push_back("the kernel reads elements of '" +
                               statement.target +
                               "' that other threads may write; the definition "
                               "reads their old values");
    for (const Term &parameter : collect(statement.value, Op::Parameter))
      if (usesLaunch(parameter))
        own.use(parameter);
  }
  if (Error error = pickSizes(own))
    return error;

  Json definition = startDefinition(own);
  for (const std::string &name : own.getNames())
    reserved.insert(name);
  for (const Parameter &parameter : kernel.parameters) {
    const std::string &name = parameter.name;
    bool isAxis = !reserved.insert(name).second;
    if (!parameter.isPointer && !isAxis)
      definition["inputs"][name] = describeTensor(parameter, nullptr);
    for (auto [key, names] :
         {std::pair("inputs", &read), {"outputs", &written}})
      if (parameter.isPointer && names->contains(name))
        definition[key][name] =
            describeTensor(parameter, describeShape(layouts.at(name)));
  }
  definition["compute"] = writeStatements(*outputs, layouts, kernel, reserved);
  analysis.definition = dump(definition);
  if (trace.accumulatesNarrowly)
    analysis.notes.emplace_back(
        "the kernel accumulates in 16 bits and the definition in float32, so "
        "they were compared loosely");
  for (const std::string &assumption : own.describeAssumptions())
    analysis.notes.push_back("the definition assumes that " + assumption);
  return Error::success();
}

Error Analyzer::describeInterface(Axes &own) {
  std::vector<Access> accesses = trace.accesses;
  for (Access &access : accesses) {
    access.subscript = substitute(access.subscript, launch.coordinates);
    access.facts =
        getConjuncts(substitute(makeAnd(access.facts), launch.coordinates));
  }
  erase_if(accesses,
           [&](auto &access) { return source.shapes.contains(access.array); });
  Layouts layouts = inferLayouts(accesses, own);
  std::map<std::string, Json> shapes;
  std::vector<std::string> unknown;
  for (const Parameter &parameter : kernel.parameters) {
    const std::string &name = parameter.name;
    if (!parameter.isPointer)
      own.use(makeParameter(name, getSort(parameter.type)));
    else if (source.shapes.contains(name))
      shapes[name] = splitSizes(source.shapes.at(name), kernel);
    else if (layouts.contains(name))
      shapes[name] = describeShape(layouts.at(name));
    else
      unknown.push_back(name);
  }
  if (!unknown.empty() || !source.shapes.empty())
    own.elementCounts.clear(), own.workCounts.clear();
  // A loop over `K / TILE` tiles means there to be no rest.
  for (const Access &access : trace.accesses)
    for (const Term &tiles : collect(access.repeats, Op::Quotient))
      if (tiles[0].is(Op::Parameter) && tiles[1].is(Op::Integer))
        own.requireMultiple(tiles[0], tiles[1]->integer);
  if (Error error = pickSizes(own))
    return error;
  analysis.trialSizes = own.pickTrialSizesForTiles();
  if (!unknown.empty()) {
    analysis.shapeFault = "the shape of " + join(unknown, ", ") +
                          " is not known; give it as in --shape " + unknown[0] +
                          "=M,N";
    return Error::success();
  }

  Json definition = startDefinition(own);
  for (const Parameter &parameter : kernel.parameters) {
    const std::string &name = parameter.name;
    if (!parameter.isPointer && getSort(parameter.type) == Sort::Integer)
      continue;
    definition["inputs"][name] = describeTensor(parameter, shapes[name]);
    if (!parameter.isPointer || parameter.isReadOnly)
      continue;
    definition["outputs"][name] = definition["inputs"][name];
    std::string element =
        name + "[" +
        join(map_range(seq(shapes[name].size()),
                       [](size_t at) { return "i_" + utostr(at); }),
             ",") +
        "]";
    definition["compute"].push_back(element + " = " + element);
  }
  if (definition["outputs"].empty())
    return badInput("the kernel has no pointer that it could write to");
  analysis.interface = dump(definition);
  return Error::success();
}

Expected<Analysis> Analyzer::run(bool lifts) {
  analysis.kernel = kernel;
  analysis.kernel.accumulatesNarrowly = trace.accumulatesNarrowly;
  for (const std::string &name : make_first_range(source.shapes))
    if (none_of(kernel.parameters, [&](const Parameter &parameter) {
          return parameter.isPointer && parameter.name == name;
        }))
      return badInput("--shape names '" + name +
                      "', which is no pointer of the kernel");
  if (Error error = applyLaunchFlags())
    return error;
  countWork();
  requireRoom();
  Axes lifted = axes;
  if (lifts) {
    Error error = lift(lifted);
    if (!error)
      return analysis;
    analysis.obstacle = toString(std::move(error));
  }
  if (Error error = describeInterface(axes))
    return error;
  return analysis;
}

Expected<Analysis> analyze(const CudaSource &source, bool lifts) {
  Expected<ParsedKernel> parsed = parseKernel(source);
  if (!parsed)
    return parsed.takeError();
  return Analyzer(source, *parsed).run(lifts);
}

} // namespace kgen::lift

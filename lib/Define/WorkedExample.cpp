#include "WorkedExample.h"

#include "KGen/Measure/Inputs.h"
#include "KGen/Measure/Job.h"
#include "KGen/Runtime/CpuDevice.h"
#include "KGen/Runtime/Error.h"
#include "SmallSizes.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;

namespace kgen {

constexpr int64_t mostRows = 8, mostColumns = 8;
constexpr uint64_t mostDraws = 8;
constexpr double mostInstructions = 1e9;

/// No value becomes zero or changes its sign, so each stays in its domain.
static void roundToQuarters(HostTensor &tensor) {
  if (!isFloat(tensor.type))
    return;
  for (int64_t at = 0, count = countElements(tensor); at < count; ++at) {
    double value = loadDouble(tensor.type, tensor.getData(), at);
    double quarters = std::max(1.0, std::round(4 * std::abs(value)));
    storeDouble(tensor.type, std::copysign(quarters / 4, value),
                tensor.getData(), at);
  }
}

static std::string formatValue(const TensorView &tensor, int64_t at) {
  if (!isFloat(tensor.type))
    return std::to_string(loadInteger(tensor.type, tensor.bytes.data(), at));
  return formatv(
      "{0}", format("%.4g", loadDouble(tensor.type, tensor.bytes.data(), at)));
}

/// As in "x[0,1,:]".
static std::string nameRow(const TensorView &tensor, int64_t row) {
  if (tensor.shape.size() < 2)
    return tensor.name;
  Shape indices = getIndices(ArrayRef(tensor.shape).drop_back(), row);
  return formatv("{0}[{1:$[,]},:]", tensor.name,
                 make_range(indices.begin(), indices.end()));
}

static void printTensor(const TensorView &tensor, StringRef role,
                        size_t nameWidth, raw_ostream &os) {
  int64_t columns = tensor.shape.empty() ? 1 : tensor.shape.back();
  int64_t rows = columns == 0 ? 0 : countElements(tensor) / columns;
  int64_t shown = rows > mostRows ? mostRows / 2 : rows;
  for (int64_t row = 0; row < shown; ++row) {
    os << role << left_justify(nameRow(tensor, row), nameWidth);
    for (int64_t column = 0; column < std::min(columns, mostColumns); ++column)
      os << ' '
         << right_justify(formatValue(tensor, row * columns + column), 8);
    os << (columns > mostColumns ? " ...\n" : "\n");
  }
  if (shown < rows)
    os << formatv("{0}and {1:N} more rows of {2}\n", role, rows - shown,
                  tensor.name);
}

static std::string printTensors(ArrayRef<HostTensor> inputs,
                                ArrayRef<HostTensor> outputs) {
  size_t nameWidth = 0;
  for (const HostTensor &tensor : concat<const HostTensor>(inputs, outputs))
    if (countElements(tensor) > 0)
      nameWidth = std::max(nameWidth, nameRow(tensor, 0).size());
  std::string text;
  raw_string_ostream os(text);
  for (const HostTensor &input : inputs)
    printTensor(input, "in   ", nameWidth, os);
  for (const HostTensor &output : outputs)
    printTensor(output, "out  ", nameWidth, os);
  return text;
}

/// Random offsets or boxes may well give nothing but zeros or NaN.
static bool isTelling(const HostTensor &output) {
  int64_t count = countElements(output);
  auto load = [&](int64_t at) {
    return loadDouble(output.type, output.bytes.data(), at);
  };
  return all_of(seq(count),
                [&](int64_t at) { return !std::isnan(load(at)); }) &&
         (count < 2 ||
          any_of(seq(count), [&](int64_t at) { return load(at) != load(0); }));
}

static Expected<std::vector<HostTensor>> drawInputs(mlir::ModuleOp tiny,
                                                    uint64_t seed) {
  auto inputs =
      generateInputs(*fixSizes(tiny),
                     cantFail(mlir::kgen::resolveSizes(tiny)).signature, seed);
  if (inputs)
    for_each(*inputs, roundToQuarters);
  return inputs;
}

Expected<WorkedExample> workExample(mlir::ModuleOp definition, uint64_t seed) {
  mlir::OwningOpRef<mlir::ModuleOp> tiny = definition.clone();
  shrinkForExample(*tiny);
  if (!isCheap(*tiny, mostInstructions))
    return badInput("its large sizes are numbers, not axes that could shrink");
  CpuDevice cpu;
  for (uint64_t draw = 1;; ++draw) {
    auto inputs = drawInputs(*tiny, seed++);
    if (!inputs)
      return inputs.takeError();
    Expected<JobResult> result =
        runJob(*tiny, cpu,
               {.compile = mlir::kgen::getDefaultOptions(cpu),
                .inputs = getViews(*inputs),
                .check = false,
                .time = false,
                .naive = true});
    if (!result)
      return result.takeError();
    if (draw == mostDraws || all_of(result->outputs, isTelling))
      return WorkedExample{describeSizes(*tiny),
                           printTensors(*inputs, result->outputs)};
  }
}

} // namespace kgen

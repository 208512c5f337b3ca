#include "Rewrites.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "Macros.h"
#include "Session.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace kgen::lift {

Expected<std::string> readRewrite(StringRef reply, Kernel &kernel) {
  Expected<json::Value> value = findJsonObject(reply);
  if (!value)
    return value.takeError();
  std::string description;
  Geometry &geometry = kernel.geometry;
  std::vector<std::string> block, grid;
  json::Path::Root root("the reply");
  json::ObjectMapper object(*value, root);
  if (!object || !object.map("description", description) ||
      !object.map("source", kernel.source) || !object.map("block", block) ||
      !object.map("grid", grid) ||
      !object.map("shared_bytes", geometry.sharedBytes))
    return root.getError();
  for (auto [given, sizes] :
       {std::pair(&block, &geometry.block), {&grid, &geometry.grid}}) {
    if (given->size() > sizes->size())
      return badInput("a block and a grid have at most three sizes");
    given->resize(sizes->size(), "1");
    copy(*given, sizes->begin());
  }
  // These end up in a comment of the tuned source.
  for (std::string &size :
       concat<std::string>(geometry.block, geometry.grid,
                           MutableArrayRef(geometry.sharedBytes)))
    if (size = expandMacros(size, kernel.source);
        size.find_first_of("\r\n\\") != size.npos)
      return badInput("a size of the launch must be one line");
  return makePrintable(StringRef(description).split('\n').first, 200);
}

Chat askForRewrite(const TuneResult &tuning, const Sizes &sizes) {
  std::string history;
  for (const Trial &trial : tuning.trials)
    history += "- " + trial.description + ": " + describeOutcome(trial) + "\n";
  json::Object text{{"type", "string"}};
  json::Object list{{"type", "array"}, {"items", json::Object(text)}};
  return {
      "You make CUDA kernels faster. Reply with one JSON object: "
      "\"description\" (the change, in "
      "a line), \"source\" (the whole device code, with no host code), "
      "\"block\" and \"grid\" (up "
      "to three strings each) and \"shared_bytes\" (a string, for dynamic "
      "shared memory). Those "
      "strings are integer expressions of the size parameters and of "
      "blockDim_x, blockDim_y and "
      "blockDim_z, with + - * // % min max. Keep the kernel's name and "
      "parameters. It is launched "
      "once, is compiled by NVRTC, and must give the original's results at "
      "every size that the "
      "original handles.",
      {formatv("The device is {0}, and the sizes to be fast at are "
               "{1}.\n\nTried so far:\n{2}\n"
               "The fastest:\n```cuda\n{3}```\nPropose a faster one.",
               tuning.device, describe(sizes), history, tuning.best.schedule)},
      json::Object{
          {"type", "object"},
          {"additionalProperties", false},
          {"required",
           {"description", "source", "block", "grid", "shared_bytes"}},
          {"properties", json::Object{{"description", json::Object(text)},
                                      {"source", json::Object(text)},
                                      {"block", json::Object(list)},
                                      {"grid", json::Object(list)},
                                      {"shared_bytes", json::Object(text)}}}}};
}

} // namespace kgen::lift

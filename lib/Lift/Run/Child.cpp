// Both ends of the line: a request and its answer are each a line of JSON.

#include "Child.h"

#include "KGen/Lift/Lift.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "Server.h"

#include <nlohmann/json.hpp>

using namespace llvm;

namespace kgen {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CudaSource, fileName, text, kernel,
                                   clangArguments, axes, block, grid,
                                   sharedBytes, shapes)

namespace lift {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Parameter, name, type, isPointer, isReadOnly,
                                   symbol)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Geometry, block, grid, sharedBytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Kernel, name, source, parameters, geometry,
                                   accumulatesNarrowly)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Analysis, kernel, definition, obstacle,
                                   interface, shapeFault, launchFault,
                                   isBlockFree, sizes, trialSizes, notes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, task, source, lifts, device,
                                   definition, inputs, seed, seconds, sizes,
                                   original, schedules, rivals, isTimed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Answer, analysis, device, target, isGpu,
                                   axes, sizes, launch, isInconclusive, seconds,
                                   spreads)

static std::string writeLine(const nlohmann::json &json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Child::Child(StopRequest shouldStop)
    : worker(
          createChildProcess("kgen-tune", lifterFlag, std::move(shouldStop))) {}

Expected<Answer> Child::ask(const Request &request) {
  Expected<std::string> line =
      worker->call(writeLine(request), Worker::Seconds(request.seconds));
  if (!line)
    return line.takeError();
  nlohmann::json answer =
      nlohmann::json::parse(*line, nullptr, /*allow_exceptions=*/false);
  if (answer.contains("analysis"))
    return answer.get<Answer>();
  // A kernel that went wrong may have left the process in any state.
  ErrorKind kind = answer.contains("kind") ? answer["kind"].get<ErrorKind>()
                                           : ErrorKind::Wrong;
  if (kind == ErrorKind::Wrong)
    worker->stop();
  return make_error<Failure>(kind, answer.contains("error")
                                       ? answer["error"].get<std::string>()
                                       : "it damaged its process");
}

} // namespace lift

void serveLifter() {
  lift::Server server;
  serveParent([&](StringRef line) {
    Expected<lift::Answer> answer =
        server.answer(nlohmann::json::parse(line).get<lift::Request>());
    if (answer)
      return lift::writeLine(*answer);
    Failure failure = takeFailure(answer.takeError());
    return lift::writeLine(
        {{"error", makePrintable(failure.text, 2000)}, {"kind", failure.kind}});
  });
}

} // namespace kgen

// Clients cut long descriptions short, so the manuals of the language and of
// schedules come as results, at the step that needs them.

#include "McpTools.h"

#include "KGen/Define/Author.h"
#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace kgen::serve {

#pragma clang diagnostic ignored "-Wc23-extensions"
constexpr unsigned char scheduleManual[] = {
#embed "../../docs/schedules.md"
};

StringRef getMcpInstructions() {
  return "KGen compiles an operator written in index notation (a JSON "
         "definition) into fast kernels for NVIDIA GPUs or the CPU, checks "
         "them against float64, and times them. You write the definition and "
         "any schedule; KGen asks no other model. Call define with a prompt "
         "for the language's manual and similar definitions, then define with "
         "your definition until it passes and its example is what the user "
         "means, then run. To go faster, read explain, and edit the schedule "
         "with try_schedule. All arguments are text: no tool reads or writes "
         "the user's files, so save the results yourself.";
}

/// All that the tool printed, as the error if it failed.
static Expected<std::string> getTranscript(const Command &command,
                                           const Watch &watch) {
  Expected<Output> output = command.run(watch);
  if (!output)
    return output.takeError();
  std::string text = output->log + output->out;
  if (output->status != 0)
    return badInput(text);
  return text;
}

/// Gives each hit whole, where the tool's own report has only a snippet.
static Expected<std::string> search(const Request &request,
                                    const ServeOptions &options,
                                    const Watch &watch) {
  Expected<std::string> output = request.makeCommand("kgen-define", {"prompt"})
                                     .addAll({"--search", "--json"})
                                     .addAll(options.defineFlags)
                                     .read(watch);
  if (!output)
    return output.takeError();
  Expected<json::Value> report = parseJson(*output);
  if (!report)
    return report.takeError();
  const json::Object &found = *report->getAsObject();

  std::string text = "Write the definition, and pass it to define. These are "
                     "the closest operators, and the manual follows.\n\n";
  for (const json::Value &note : *found.getArray("notes"))
    text += ("Note: " + *note.getAsString() + "\n\n").str();
  for (const json::Value &hit : *found.getArray("hits"))
    text += ("From " + *hit.getAsObject()->getString("link") + ":\n" +
             *hit.getAsObject()->getString("text") + "\n")
                .str();
  return text + getLanguageGuide().str();
}

static Expected<std::string> define(const Request &request,
                                    const ServeOptions &options,
                                    const Watch &watch) {
  if (request.has("prompt") + request.has("definition") + request.has("cuda") !=
      1)
    return badInput("give exactly one of prompt, definition and cuda");
  if (request.has("definition"))
    return getTranscript(
        request.makeCommand("kgen-define", {"definition", "axes", "device"}),
        watch);
  if (request.has("cuda"))
    return getTranscript(
        request.makeCudaCommand("kgen-define", {"axes", "device"}, options),
        watch);
  return search(request, options, watch);
}

static Expected<std::string>
run(const Request &request, const ServeOptions &options, const Watch &watch) {
  return getTranscript(
      request
          .makeCommand("kgen-run",
                       {"definition", "schedule", "axes", "device", "target"})
          .addAll(options.recordFlags),
      watch);
}

static Expected<std::string> explain(const Request &request,
                                     const ServeOptions &options,
                                     const Watch &watch) {
  Command command = request.makeCommand(
      "kgen-run", {"definition", "schedule", "axes", "target", "stage"});
  if (!request.has("stage"))
    command.add("--explain");
  Expected<std::string> text =
      getTranscript(command.addAll(options.recordFlags), watch);
  if (text && request.getText("stage") == "schedule")
    *text += ("\n" + toStringRef(ArrayRef(scheduleManual))).str();
  return text;
}

static Expected<std::string> trySchedule(const Request &request,
                                         const ServeOptions &options,
                                         const Watch &watch) {
  // The tuner would only note a refusal, and the emulator has no times.
  Command check = request.makeCommand(
      "kgen-run", {"definition", "schedule", "axes", "device", "target"});
  Expected<std::string> verdict = getTranscript(check.add("--no-time"), watch);
  if (!verdict || request.getText("device") == "emulator")
    return verdict;
  Expected<std::string> times =
      getTranscript(request
                        .makeCommand("kgen-tune", {"definition", "schedule",
                                                   "axes", "device", "target"})
                        .add("--trials=0")
                        .addAll(options.recordFlags),
                    watch);
  if (!times)
    return times.takeError();
  return *verdict + "\n" + *times;
}

ArrayRef<McpTool> getMcpTools() {
  static const McpTool tools[] = {
      {"define",
       "Find, check or lift a definition",
       "Start here. Give exactly one of these. `prompt`: returns the manual of "
       "KGen's definition language and the closest definitions of its "
       "library, from which you write your own. `definition`: compiles it and "
       "checks the kernel, and returns either errors with their places, to "
       "repair, or a tiny worked example. Read that example: the check proves "
       "only that the kernel matches the definition, not that the definition "
       "is what the user means. `cuda`: lifts a naive CUDA kernel to a "
       "definition, and runs both to see that they agree. A definition looks "
       "like this: {\"name\": \"linear\", \"axes\": {\"M\": 128, \"N\": 512, "
       "\"K\": 256}, \"inputs\": {\"x\": {\"shape\": [\"M\", \"K\"], "
       "\"dtype\": \"float16\"}, \"w\": {\"shape\": [\"N\", \"K\"], "
       "\"dtype\": \"float16\"}}, \"outputs\": {\"y\": {\"shape\": [\"M\", "
       "\"N\"], \"dtype\": \"float16\"}}, \"compute\": [\"y[m,n] = "
       "relu(sum(x[m,k] * w[n,k] for k in K))\"]}",
       {},
       withLaunch({"prompt", "definition", "cuda", "axes", "device"}),
       define},
      {"run",
       "Check and time a definition",
       "Compiles a definition, runs it on seeded random inputs, checks the "
       "result against float64 and times it. Reports the device, the "
       "schedule, the verdict, the time, the rates against a GPU's limits, "
       "and the speedup over plain loops and, for a matrix product on a GPU, "
       "over cuBLAS. Without a GPU it runs on the CPU and says so; such times "
       "say nothing about a GPU. Without `schedule` it uses the best one "
       "recorded, else the heuristic's.",
       {"definition"},
       {"schedule", "axes", "device", "target"},
       run},
      {"explain",
       "Explain a definition's kernels",
       "Compiles a definition and runs nothing, so `target` sm_90a works "
       "without a GPU. Says for each kernel what it fuses, its schedule, its "
       "launch and its main instructions, and why any fusion or use of tensor "
       "cores was refused. With `stage` it gives code instead: `schedule` is "
       "the schedule to edit for try_schedule, followed by the manual of "
       "every step; `linalg` shows the dimensions that a schedule names; "
       "`ptx` is the kernel; `cuda` is plain, unscheduled CUDA C++.",
       {"definition"},
       {"schedule", "axes", "target", "stage"},
       explain},
      {"try_schedule",
       "Try a schedule",
       "Tries a schedule: the tile sizes, threads, tensor cores and order of "
       "work of a definition's kernels. It can change the speed but not the "
       "result. Get the current one, and the manual, from explain with "
       "`stage` schedule; change one or two choices at a time. An illegal "
       "schedule is refused with the reason. A legal one is checked against "
       "float64, then timed in turns with the heuristic's and the best "
       "recorded. If it wins beyond the noise it is recorded, and kgen-run "
       "and kgen.compile use it from then on at these sizes on this device.",
       {"definition", "schedule"},
       {"axes", "device", "target"},
       trySchedule}};
  return tools;
}

json::Value McpTool::describe() const {
  return json::Object{{"name", name},
                      {"title", title},
                      {"description", description},
                      {"inputSchema", Request::getSchema(required, optional)}};
}

} // namespace kgen::serve

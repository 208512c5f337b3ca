// A transcript has a line of JSON for each exchange with a model.

#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "Models.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace kgen {

constexpr uint64_t mostTranscriptBytes = 256 << 20;
/// In the order of the enumerators.
constexpr StringLiteral endings[] = {"complete", "cut off", "refused"};

static bool fromJSON(const json::Value &value, Reply &reply, json::Path path) {
  json::ObjectMapper object(value, path);
  std::string ending = endings[0].str();
  if (!object || !object.map("reply", reply.text) ||
      !object.mapOptional("ending", ending))
    return false;
  if (!is_contained(endings, ending)) {
    path.field("ending").report("unknown ending");
    return false;
  }
  reply.ending = Reply::Ending(find(endings, ending) - endings);
  return true;
}

static Error append(StringRef path, StringRef text) {
  std::error_code code;
  raw_fd_ostream file(path, code, sys::fs::OF_Append);
  if (!code) {
    // One write, so that the lines of two tools do not mix.
    file.SetUnbuffered();
    file << text;
    code = file.error();
    file.clear_error();
  }
  return withContext("cannot write '" + path + "'", errorCodeToError(code));
}

namespace {
struct Recorder : ChatModel {
  Recorder(std::unique_ptr<ChatModel> model, StringRef path)
      : model(std::move(model)), path(path) {}

  Expected<Reply> reply(const Chat &chat) override {
    Expected<Reply> reply = model->reply(chat);
    if (!reply)
      return reply;
    json::Object line{{"system", chat.system},
                      {"messages", chat.messages},
                      {"schema", chat.schema},
                      {"reply", reply->text},
                      {"ending", endings[static_cast<int>(reply->ending)]}};
    if (Error error = append(path, printJson(std::move(line)) + "\n"))
      return error;
    return reply;
  }

  std::unique_ptr<ChatModel> model;
  std::string path;
};

struct Player : ChatModel {
  Expected<Reply> reply(const Chat &) override {
    if (next == replies.size())
      return badInput("the transcript ends after " + Twine(next) + " replies");
    return replies[next++];
  }

  std::vector<Reply> replies;
  size_t next = 0;
};
} // namespace

ModelOrError recordTranscript(std::unique_ptr<ChatModel> model,
                              StringRef path) {
  if (Error error = append(path, ""))
    return error;
  return std::make_unique<Recorder>(std::move(model), path);
}

ModelOrError replayTranscript(StringRef path) {
  Expected<std::string> text = readFile(path, mostTranscriptBytes);
  if (!text)
    return text.takeError();
  auto player = std::make_unique<Player>();
  int64_t number = 0;
  for (StringRef line : split(*text, '\n')) {
    ++number;
    if (line.trim().empty())
      continue;
    if (Error error = parseJson<Reply>(line, "exchange")
                          .moveInto(player->replies.emplace_back()))
      return withContext(path + ":" + Twine(number), std::move(error));
  }
  return player;
}

} // namespace kgen

#include "KGen/Model/Chat.h"

#include "KGen/Runtime/Error.h"
#include "KGen/Support/ForeignText.h"
#include "Models.h"

using namespace llvm;

namespace kgen {

constexpr size_t mostReplyBytes = 256 << 10;
/// How much of a faulty reply, and of the complaint, goes back to the model.
constexpr size_t mostEchoedBytes = 8 << 10;

ModelOrError openModel(const ModelOptions &options, StopRequest shouldStop) {
  if (!options.namesModel()) {
    if (!options.url.empty() || !options.transcript.empty())
      return badInput("a model's URL or transcript needs the model's name too");
    return nullptr;
  }
  if (!(options.seconds > 0 && options.seconds <= 86400) ||
      options.retries < 0 || options.replyTokens < 1)
    return badInput("a model needs up to 86400 seconds, 0 or more retries and "
                    "at least 1 token");
  ModelOrError model = options.replay.empty()
                           ? connectToServer(options, std::move(shouldStop))
                           : replayTranscript(options.replay);
  if (!model || options.transcript.empty())
    return model;
  return recordTranscript(std::move(*model), options.transcript);
}

static std::string findFault(const Reply &reply, Critic critic) {
  if (reply.ending == Reply::Ending::CutOff)
    return "the reply was cut off at its limit of tokens; write less";
  if (reply.text.size() > mostReplyBytes)
    return "the reply is far too long; write less";
  if (StringRef(reply.text).trim().empty())
    return "the reply is empty";
  return makePrintable(critic(reply.text), mostEchoedBytes);
}

Expected<std::string> askUntilRight(ChatModel &model, Chat chat,
                                    int64_t repairs, Critic critic) {
  while (true) {
    Expected<Reply> reply = model.reply(chat);
    if (!reply)
      return reply.takeError();
    // Asking again would only be refused again.
    if (reply->ending == Reply::Ending::Refused)
      return "the model declined to answer: " + makePrintable(reply->text, 200);
    std::string fault = findFault(*reply, critic);
    if (fault.empty() || repairs-- <= 0)
      return fault;
    // Anthropic's API refuses an empty message.
    std::string echo = makePrintable(reply->text, mostEchoedBytes);
    chat.messages.push_back(StringRef(echo).trim().empty() ? "(nothing)"
                                                           : echo);
    chat.messages.push_back("That was rejected:\n" + fault +
                            "\nAnswer again, in the same format.");
  }
}

Expected<StringRef> findJsonText(StringRef reply) {
  // Some servers leave a model's reasoning in its reply.
  if (reply.contains("</think>"))
    reply = reply.rsplit("</think>").second;
  size_t begin = reply.find('{'), end = reply.rfind('}');
  if (begin == StringRef::npos || end == StringRef::npos || end < begin)
    return badInput("the reply holds no JSON object");
  return reply.slice(begin, end + 1);
}

Expected<json::Value> findJsonObject(StringRef reply) {
  Expected<StringRef> text = findJsonText(reply);
  if (!text)
    return text.takeError();
  Expected<json::Value> value = parseJson(*text);
  if (!value)
    return withContext("the reply is not valid JSON", value.takeError());
  return value;
}

} // namespace kgen

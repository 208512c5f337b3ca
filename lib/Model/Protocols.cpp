#include "Protocols.h"

using namespace llvm;

namespace kgen {

static json::Array writeMessages(const Chat &chat) {
  json::Array messages;
  for (auto [index, text] : enumerate(chat.messages))
    messages.push_back(json::Object{
        {"role", index % 2 == 0 ? "user" : "assistant"}, {"content", text}});
  return messages;
}

/// Content is a string, or blocks of which only some are text.
static std::string readContent(const json::Object &message) {
  std::string text = message.getString("content").value_or("").str();
  if (const json::Array *blocks = message.getArray("content"))
    for (const json::Value &each : *blocks)
      if (const json::Object *block = each.getAsObject();
          block && block->getString("type") == "text")
        text += block->getString("text").value_or("");
  return text;
}

static json::Object writeCompletionRequest(const Chat &chat) {
  json::Array messages = writeMessages(chat);
  messages.insert(
      messages.begin(),
      json::Value(json::Object{{"role", "system"}, {"content", chat.system}}));
  json::Object request{{"messages", std::move(messages)}};
  if (chat.schema.getAsObject())
    request["response_format"] =
        json::Object{{"type", "json_schema"},
                     {"json_schema", json::Object{{"name", "answer"},
                                                  {"strict", true},
                                                  {"schema", chat.schema}}}};
  return request;
}

static std::optional<Reply> readCompletion(const json::Object &response) {
  const json::Array *choices = response.getArray("choices");
  const json::Object *choice =
      choices && !choices->empty() ? choices->front().getAsObject() : nullptr;
  const json::Object *message = choice ? choice->getObject("message") : nullptr;
  if (!message)
    return std::nullopt;
  std::optional<StringRef> reason = choice->getString("finish_reason");
  StringRef refusal = message->getString("refusal").value_or("");
  if (!refusal.empty() || reason == "content_filter")
    return Reply{refusal.empty() ? "content_filter" : refusal.str(),
                 Reply::Ending::Refused};
  return Reply{readContent(*message), reason == "length"
                                          ? Reply::Ending::CutOff
                                          : Reply::Ending::Complete};
}

/// Of the bounds on lengths, Anthropic's API takes only a `minItems` of 0 or 1.
static void dropBounds(json::Value &schema) {
  if (json::Object *object = schema.getAsObject()) {
    object->erase("maxItems");
    object->erase("maxLength");
    if (object->getInteger("minItems") > 1)
      (*object)["minItems"] = 1;
    for (auto &member : *object)
      dropBounds(member.second);
  }
}

static json::Object writeMessagesRequest(const Chat &chat) {
  json::Object request{{"system", chat.system},
                       {"messages", writeMessages(chat)}};
  json::Value schema = chat.schema;
  dropBounds(schema);
  if (schema.getAsObject())
    request["output_config"] = json::Object{
        {"format", json::Object{{"type", "json_schema"}, {"schema", schema}}}};
  return request;
}

static std::optional<Reply> readMessage(const json::Object &response) {
  if (!response.getArray("content"))
    return std::nullopt;
  Reply reply{readContent(response)};
  std::optional<StringRef> reason = response.getString("stop_reason");
  if (reason == "refusal")
    reply.ending = Reply::Ending::Refused;
  if (reason == "max_tokens" || reason == "model_context_window_exceeded")
    reply.ending = Reply::Ending::CutOff;
  return reply;
}

const Protocol chatCompletions{.baseUrl = "https://api.openai.com/v1",
                               .path = "/chat/completions",
                               .keyVariable = "OPENAI_API_KEY",
                               .keyPrefix = "Authorization: Bearer ",
                               .writeRequest = writeCompletionRequest,
                               .readReply = readCompletion,
                               .schemaField = "response_format"};

const Protocol anthropicMessages{.baseUrl = "https://api.anthropic.com/v1",
                                 .path = "/messages",
                                 .keyVariable = "ANTHROPIC_API_KEY",
                                 .keyPrefix = "x-api-key: ",
                                 .versionHeader =
                                     "anthropic-version: 2023-06-01",
                                 .writeRequest = writeMessagesRequest,
                                 .readReply = readMessage,
                                 .schemaField = "output_config"};

} // namespace kgen

// Talking to a language model. Whatever it says is data, to be checked by the
// caller.

#ifndef KGEN_MODEL_CHAT_H
#define KGEN_MODEL_CHAT_H

#include "KGen/Support/Worker.h"
#include "llvm/Support/JSON.h"

namespace kgen {

struct Chat {
  std::string system;
  /// The user's and the model's in turn, the user's first and last.
  std::vector<std::string> messages;
  /// A JSON schema for the reply, or null. A server may ignore it.
  llvm::json::Value schema = nullptr;
};

struct Reply {
  enum class Ending { Complete, CutOff, Refused };

  /// Valid UTF-8.
  std::string text;
  Ending ending = Ending::Complete;
};

class ChatModel {
public:
  virtual ~ChatModel() = default;

  /// Fails if no reply can be had, even after waiting and trying again.
  virtual llvm::Expected<Reply> reply(const Chat &chat) = 0;
};

struct ModelOptions {
  std::string name;
  /// Empty for the server of the model's maker.
  std::string url;
  /// For one request.
  double seconds = 300;
  int64_t retries = 4;
  int64_t replyTokens = 8192;
  /// A file that every exchange is added to, and one to answer from in place
  /// of a server.
  std::string transcript, replay;

  bool namesModel() const { return !name.empty() || !replay.empty(); }
};

/// Null if the options name no model. It sends nothing until asked for a reply.
llvm::Expected<std::unique_ptr<ChatModel>>
openModel(const ModelOptions &options, StopRequest shouldStop = nullptr);

/// Takes what it can from a reply's text, and says what is wrong with it;
/// nothing if the reply will do.
using Critic = llvm::function_ref<std::string(llvm::StringRef)>;

/// Asks for a reply, and sends the critic's complaint back at most `repairs`
/// times. Gives the complaint that is left, which may be none.
llvm::Expected<std::string> askUntilRight(ChatModel &model, Chat chat,
                                          int64_t repairs, Critic critic);

/// The part of a reply between its outer braces, unparsed.
llvm::Expected<llvm::StringRef> findJsonText(llvm::StringRef reply);

/// The JSON object in a reply, which may have prose or a code fence around it.
llvm::Expected<llvm::json::Value> findJsonObject(llvm::StringRef reply);

} // namespace kgen

#endif // KGEN_MODEL_CHAT_H

// The kinds of `ChatModel`.

#ifndef KGEN_MODEL_MODELS_H
#define KGEN_MODEL_MODELS_H

#include "KGen/Model/Chat.h"

namespace kgen {

using ModelOrError = llvm::Expected<std::unique_ptr<ChatModel>>;

/// A model behind OpenAI's Chat Completions API or Anthropic's Messages API.
ModelOrError connectToServer(const ModelOptions &options,
                             StopRequest shouldStop);

/// Passes chats on to `model`, and adds a line to the file for each.
ModelOrError recordTranscript(std::unique_ptr<ChatModel> model,
                              llvm::StringRef path);

/// Gives a transcript's replies in order, whatever it is asked: prompts hold
/// measured times, and so never repeat.
ModelOrError replayTranscript(llvm::StringRef path);

} // namespace kgen

#endif // KGEN_MODEL_MODELS_H

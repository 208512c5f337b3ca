#include "KGen/Model/Flags.h"

using namespace llvm;

kgen::ModelFlags::ModelFlags(cl::OptionCategory &category)
    : name("model", cl::cat(category), cl::location(options.name),
           cl::value_desc("name"),
           cl::desc("The language model to ask (default: none, and nothing is "
                    "sent anywhere)")),
      url("model-url", cl::cat(category), cl::location(options.url),
          cl::value_desc("url"),
          cl::desc("Its server (default: Anthropic's for claude*, else "
                   "OpenAI's)")),
      seconds("model-seconds", cl::cat(category), cl::location(options.seconds),
              cl::desc("The longest wait for one reply (default: 300)")),
      retries("model-retries", cl::cat(category), cl::location(options.retries),
              cl::desc("How often a failed request is repeated (default: 4)")),
      replyTokens("model-tokens", cl::cat(category),
                  cl::location(options.replyTokens),
                  cl::desc("The most tokens in a reply (default: 8192)")),
      transcript("transcript", cl::cat(category),
                 cl::location(options.transcript), cl::value_desc("file"),
                 cl::desc("Add every prompt and reply to this file")),
      replay("replay", cl::cat(category), cl::location(options.replay),
             cl::value_desc("file"),
             cl::desc("Take the replies from a transcript, not a server")) {}

// What the two chat APIs put in a request and a response.

#ifndef KGEN_MODEL_PROTOCOLS_H
#define KGEN_MODEL_PROTOCOLS_H

#include "KGen/Model/Chat.h"

namespace kgen {

struct Protocol {
  /// The maker's server, and the path that follows a server's base URL.
  llvm::StringRef baseUrl, path;
  /// The variable that holds the maker's key, and the header that carries it.
  llvm::StringRef keyVariable, keyPrefix;
  /// Another header that every request needs, if any.
  llvm::StringRef versionHeader;
  /// Everything but the model's name and the limit of tokens.
  llvm::json::Object (*writeRequest)(const Chat &chat);
  /// Nothing if the response is no reply.
  std::optional<Reply> (*readReply)(const llvm::json::Object &response);
  /// The member of a request that holds the schema.
  llvm::StringRef schemaField;
};

extern const Protocol chatCompletions, anthropicMessages;

} // namespace kgen

#endif // KGEN_MODEL_PROTOCOLS_H

// Has a model write a definition, and repair it until a judge accepts it.

#ifndef KGEN_DEFINE_AUTHOR_H
#define KGEN_DEFINE_AUTHOR_H

#include "KGen/Model/Chat.h"

namespace kgen {

struct Brief {
  /// What the operator is to do.
  std::string request;
  /// Definitions or code to learn from.
  std::vector<std::string> references = {};
  /// The most replies to ask for.
  int64_t rounds = 4;
  std::function<void(llvm::StringRef)> onProgress = nullptr;
};

/// Something that the request does not say.
struct Omission {
  /// name, op_type, description, inputs, outputs or types.
  std::string field;
  /// What the model chose in its place; empty if it could not.
  std::string assumed;
};

struct Authored {
  /// The latest definition as JSON, accepted or not. It may be empty.
  std::string definition;
  std::vector<Omission> omissions;
  /// What was wrong in each round; empty for one that was accepted.
  std::vector<std::string> rounds;
};

/// Teaches a model the format of a definition, and its language.
llvm::StringRef getLanguageGuide();

/// Fails if a definition's JSON will not do. The model is told why, unless the
/// error's kind is `Missing`, which no repair would help.
using Judge = llvm::function_ref<llvm::Error(llvm::StringRef)>;

/// Fails if no definition was accepted. `authored` is filled either way, so
/// that the attempts are not lost.
llvm::Error writeDefinition(ChatModel &model, const Brief &brief, Judge judge,
                            Authored &authored);

} // namespace kgen

#endif // KGEN_DEFINE_AUTHOR_H

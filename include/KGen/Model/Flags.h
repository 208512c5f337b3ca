// The flags by which every tool is told of a model.

#ifndef KGEN_MODEL_FLAGS_H
#define KGEN_MODEL_FLAGS_H

#include "KGen/Model/Chat.h"
#include "llvm/Support/CommandLine.h"

namespace kgen {

class ModelFlags {
public:
  explicit ModelFlags(llvm::cl::OptionCategory &category);

  /// Once the command line is parsed.
  const ModelOptions &getOptions() const { return options; }

private:
  template <typename T>
  using Flag = llvm::cl::opt<T, /*ExternalStorage=*/true>;

  ModelOptions options;
  Flag<std::string> name, url;
  Flag<double> seconds;
  Flag<int64_t> retries, replyTokens;
  Flag<std::string> transcript, replay;
};

} // namespace kgen

#endif // KGEN_MODEL_FLAGS_H

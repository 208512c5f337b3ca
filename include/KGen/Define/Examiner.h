// Finds out whether a definition compiles, and whether it computes what its
// user means. That happens in a child process, since a definition that a model
// wrote may run for ever.

#ifndef KGEN_DEFINE_EXAMINER_H
#define KGEN_DEFINE_EXAMINER_H

#include "KGen/Support/Worker.h"

#include <string>
#include <vector>

namespace kgen {

struct ExamOptions {
  /// gpu, cpu or emulator; empty for the GPU if there is one.
  std::string device;
  /// As in "M=1237".
  std::vector<std::string> axes;
  uint64_t seed = 0;
  /// A safetensors file of inputs; empty for random values.
  std::string inputs;
  /// Whether that file has the expected outputs too.
  bool isSample = false;
  /// The user's PyTorch function, as "file.py:name", and what runs it.
  std::string function, python = "python3";
  /// How many times a kernel's tolerance the user's outputs get. They were
  /// rounded at every step.
  double slack = 2;
  /// For one definition.
  double seconds = 300;
};

struct Check {
  /// What the definition was compared with.
  std::string against;
  /// right, inconclusive or wrong.
  std::string verdict;
  /// As in "M=8 N=16".
  std::string sizes;
};

struct WorkedExample {
  std::string sizes;
  /// The inputs and outputs, a row to a line; empty if there is no example.
  std::string text;
};

struct Exam {
  std::vector<Check> checks;
  WorkedExample example;
  /// The compiler's warnings.
  std::vector<std::string> notes;
};

class Examiner {
public:
  explicit Examiner(ExamOptions options);

  /// Fails if the options could not be used with any definition. Otherwise
  /// tells a model what its definition has to fit, which may be nothing.
  llvm::Expected<std::string> describeDemands();

  /// Fails if the definition does not compile, or fails a check; `exam` then
  /// has what was found until then. Errors call the text `fileName`.
  llvm::Error examine(llvm::StringRef definition, Exam &exam,
                      llvm::StringRef fileName = "definition.json");

private:
  ExamOptions options;
  std::unique_ptr<Worker> worker;
};

/// With this as its only argument, `kgen-define` calls `serveExaminer`.
constexpr llvm::StringLiteral examinerFlag = "--serve-parent";

[[noreturn]] void serveExaminer();

} // namespace kgen

#endif // KGEN_DEFINE_EXAMINER_H

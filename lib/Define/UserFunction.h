// The user's own PyTorch function, which a Python process runs on the CPU.

#ifndef KGEN_DEFINE_USERFUNCTION_H
#define KGEN_DEFINE_USERFUNCTION_H

#include "KGen/Define/Examiner.h"
#include "KGen/Runtime/Safetensors.h"

namespace kgen {

/// Loads the function, and gives its source.
llvm::Expected<std::string> readUserFunction(const ExamOptions &options);

/// Gives the results under the names, and in the types, of the signature's
/// outputs. Their shapes are the function's own.
llvm::Expected<SafetensorsFile>
callUserFunction(const ExamOptions &options, const Signature &signature,
                 llvm::ArrayRef<TensorView> inputs);

} // namespace kgen

#endif // KGEN_DEFINE_USERFUNCTION_H

#ifndef KGEN_DEFINE_EXAMINATION_H
#define KGEN_DEFINE_EXAMINATION_H

#include "KGen/Define/Examiner.h"

namespace kgen {

/// What `Examiner::examine` has its child process do.
llvm::Error examineHere(llvm::StringRef definition, llvm::StringRef fileName,
                        const ExamOptions &options, Exam &exam);

} // namespace kgen

#endif // KGEN_DEFINE_EXAMINATION_H

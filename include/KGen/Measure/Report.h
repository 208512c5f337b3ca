// The result of a job, for people and for programs.

#ifndef KGEN_MEASURE_REPORT_H
#define KGEN_MEASURE_REPORT_H

#include "KGen/Measure/Job.h"
#include "llvm/Support/raw_ostream.h"

namespace kgen {

void printReport(const JobResult &result, llvm::raw_ostream &os);

void printJsonReport(const JobResult &result, llvm::raw_ostream &os);

} // namespace kgen

#endif // KGEN_MEASURE_REPORT_H

// The result of a job, for people and for programs.

#ifndef KGEN_MEASURE_REPORT_H
#define KGEN_MEASURE_REPORT_H

#include "KGen/Measure/Job.h"
#include "llvm/Support/raw_ostream.h"

namespace kgen {

/// The tensor cores' dense rate at the card's highest clock, or 0 if unknown.
double getPeakFlops(const DeviceFacts &device, unsigned operandBits);

/// Three or four digits and a prefix, as in "12.3 ms" and "712 TFLOP/s".
std::string formatQuantity(double value, llvm::StringRef unit);

void printReport(const JobResult &result, llvm::raw_ostream &os);

void printJsonReport(const JobResult &result, llvm::raw_ostream &os);

} // namespace kgen

#endif // KGEN_MEASURE_REPORT_H

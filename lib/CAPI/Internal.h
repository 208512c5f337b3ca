// What the C API's handles are, and what its files share.

#ifndef KGEN_CAPI_INTERNAL_H
#define KGEN_CAPI_INTERNAL_H

#include "KGen/Compiler/Cache.h"
#include "KGen/Frontend/Frontend.h"
#include "KGen/Runtime/CApi.h"
#include "KGen/Runtime/Executor.h"

#include <map>

namespace kgen::capi {

struct LoadedProgram : LoadedPlan {
  int32_t device;
  mlir::kgen::ProgramCache::Entry cached;
};

/// Lets `use` work on a copy of the definition, at the sizes in `options`.
llvm::Error withSizes(kgen_definition &definition, const kgen_options &options,
                      llvm::function_ref<llvm::Error(mlir::ModuleOp)> use);

/// A copy of a definition that is fitted to a call's sizes and views. The
/// definition's mutex must be held for as long as it lives.
class Request {
public:
  static llvm::Expected<Request> create(kgen_definition &definition,
                                        const kgen_options &options);

  /// What tells one definition's programs apart.
  std::string getKey();

  /// Gives the device's options, with the given schedule or else a tuning
  /// record's, and leaves the module ready to compile with them.
  llvm::Expected<mlir::kgen::CompileOptions>
  prepare(std::function<void(llvm::StringRef)> onWarning = {});

  /// The values that the compiled plan takes in this call.
  std::vector<int64_t> getAxes(const Plan &plan) const;

  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Its axes include the strides that the views leave open.
  mlir::kgen::ResolvedSizes sizes;

private:
  int32_t device = KGEN_CPU;
  std::string schedule;
};

llvm::Expected<std::unique_ptr<Device>> openDevice(int32_t ordinal);

/// These two last as long as the process.
llvm::Expected<Device &> getDevice(int32_t ordinal);
mlir::kgen::ProgramCache &getCache();

} // namespace kgen::capi

struct kgen_definition {
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::optional<kgen::capi::SignatureView> signature;
  /// Guards the context and the programs.
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const kgen::capi::LoadedProgram>>
      programs;
};

struct kgen_operator {
  kgen::capi::SignatureView signature;
  std::vector<int64_t> dynamicAxes;
  std::shared_ptr<const kgen::capi::LoadedProgram> loaded;
  std::string warnings;
  kgen_operator_info info;
};

struct kgen_pending {
  std::shared_ptr<kgen::Ticket> ticket;
  /// The same handle if it is a run's, and null if it is a compilation's.
  kgen::Execution execution;
};

#endif // KGEN_CAPI_INTERNAL_H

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

/// What tells one definition's loaded programs apart.
struct ProgramKey {
  int32_t device;
  std::string schedule;
  std::vector<int64_t> staticAxes;

  auto operator<=>(const ProgramKey &) const = default;
};

/// Lets `use` work on a copy of the definition, at the sizes in `options`.
llvm::Error withSizes(kgen_definition &definition, const kgen_options &options,
                      llvm::function_ref<llvm::Error(mlir::ModuleOp)> use);

/// The device's options, with the given schedule or else a tuning record's.
llvm::Expected<mlir::kgen::CompileOptions>
getCompileOptions(mlir::ModuleOp sized, const kgen_options &options,
                  std::function<void(llvm::StringRef)> onWarning = {});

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
  std::map<kgen::capi::ProgramKey,
           std::shared_ptr<const kgen::capi::LoadedProgram>>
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

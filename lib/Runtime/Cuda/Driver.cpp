#include "Driver.h"

#include "KGen/Runtime/Error.h"
#include <dlfcn.h>

using namespace llvm;

namespace kgen::cuda {

Expected<Driver> Driver::load() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library)
    return missing(Twine("there is no CUDA driver: ") + dlerror());

  Driver driver;
  const char *absent = nullptr;
  auto bind = [&]<typename Function>(Function &function, const char *symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    if (!function)
      absent = symbol;
  };
#define KGEN_BIND(name, version, ...) bind(driver.name, #name version);
  KGEN_CUDA_FUNCTIONS(KGEN_BIND)
#undef KGEN_BIND
  if (absent)
    return missing(Twine("the CUDA driver is older than 12.0: it lacks ") +
                   absent);

  if (Error error = driver.check(driver.cuInit(0), "start the CUDA driver"))
    return missing(toString(std::move(error)));
  return driver;
}

/// The driver numbers its errors in ranges.
static ErrorKind getKind(Status status) {
  int code = int(status);
  bool lacksDevice = code >= 100 && code < 200;
  bool cannotRunImage = code == 209 || code == 221 || code == 222;
  if (lacksDevice || cannotRunImage)
    return ErrorKind::Missing;
  bool outOfResources = code == 701;
  bool kernelFaulted = code >= 700 && code < 720 && !outOfResources;
  return kernelFaulted ? ErrorKind::Wrong : ErrorKind::BadInput;
}

Error Driver::check(Status status, const Twine &action) const {
  if (status == Status::Success)
    return Error::success();
  const char *reason = nullptr;
  cuGetErrorString(status, &reason);
  return make_error<Failure>(getKind(status),
                             "cannot " + action + ": " +
                                 (reason ? reason : "unknown") +
                                 " (CUDA error " + Twine(int(status)) + ")");
}

} // namespace kgen::cuda

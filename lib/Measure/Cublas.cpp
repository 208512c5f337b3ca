#include "Cublas.h"

#include "KGen/Runtime/Error.h"
#include "llvm/Support/DynamicLibrary.h"

using namespace llvm;

namespace kgen {
namespace {

// The part of cublas_api.h and library_types.h that is used here.
using Handle = struct cublasContext *;
using Status = int;
enum class Operation : int { None = 0, Transpose = 1 };
enum class DataType : int { F32 = 0, F64 = 1, F16 = 2, BF16 = 14 };
enum class ComputeType : int { F32 = 68, F64 = 70 };
constexpr int defaultAlgorithm = -1;

struct Api {
  Status (*create)(Handle *);
  Status (*destroy)(Handle);
  Status (*setStream)(Handle, Stream);
  Status (*setWorkspace)(Handle, Address, size_t bytes);
  const char *(*getStatusString)(Status);
  Status (*gemm)(Handle, Operation, Operation, int m, int n, int k,
                 const void *alpha, Address a, DataType, int lda, Address b,
                 DataType, int ldb, const void *beta, Address c, DataType,
                 int ldc, ComputeType, int algorithm);
  Status (*batchedGemm)(Handle, Operation, Operation, int m, int n, int k,
                        const void *alpha, Address a, DataType, int lda,
                        long long strideA, Address b, DataType, int ldb,
                        long long strideB, const void *beta, Address c,
                        DataType, int ldc, long long strideC, int batches,
                        ComputeType, int algorithm);
};

/// What NVIDIA recommends for Hopper. With a workspace of its own, cuBLAS
/// allocates nothing while a graph is captured.
constexpr int64_t workspaceBytes = 32 << 20;

class Cublas {
public:
  Cublas(GpuDevice &device, const Api &api) : device(device), api(api) {}
  Cublas(const Cublas &) = delete;
  Cublas &operator=(const Cublas &) = delete;
  ~Cublas();

  Error open();
  Error multiply(const MatrixProduct &product, const Operands &operands);

private:
  Error check(Status status) const;
  Expected<Address> findDestination(int64_t bytes, const Operands &operands);

  GpuDevice &device;
  Api api;
  Handle handle = nullptr;
  Buffer workspace, scratch;
};

} // namespace

static std::optional<Api> loadApi(const char *name) {
  auto library = sys::DynamicLibrary::getPermanentLibrary(name);
  auto bind = [&]<typename Function>(Function &function, const char *symbol) {
    function = reinterpret_cast<Function>(library.getAddressOfSymbol(symbol));
    return function != nullptr;
  };
  Api api;
  if (bind(api.create, "cublasCreate_v2") &&
      bind(api.destroy, "cublasDestroy_v2") &&
      bind(api.setStream, "cublasSetStream_v2") &&
      bind(api.setWorkspace, "cublasSetWorkspace_v2") &&
      bind(api.getStatusString, "cublasGetStatusString") &&
      bind(api.gemm, "cublasGemmEx") &&
      bind(api.batchedGemm, "cublasGemmStridedBatchedEx"))
    return api;
  return std::nullopt;
}

static Expected<Api> loadApi() {
  for (const char *name : {"libcublas.so.13", "libcublas.so.12",
                           "/usr/local/cuda/lib64/libcublas.so"})
    if (std::optional<Api> api = loadApi(name))
      return *api;
  return missing("libcublas is not on the loader's path");
}

static std::optional<DataType> getDataType(ElementType type) {
  switch (type) {
  case ElementType::Float64:
    return DataType::F64;
  case ElementType::Float32:
    return DataType::F32;
  case ElementType::Float16:
    return DataType::F16;
  case ElementType::BFloat16:
    return DataType::BF16;
  default:
    return std::nullopt;
  }
}

Error Cublas::check(Status status) const {
  if (status == 0)
    return Error::success();
  return missing(Twine("cuBLAS failed: ") + api.getStatusString(status));
}

Error Cublas::open() {
  if (Error error = device.makeCurrent())
    return error;
  if (Error error =
          Buffer::allocate(device, workspaceBytes).moveInto(workspace))
    return error;
  if (Error error = check(api.create(&handle)))
    return error;
  // Setting the stream resets the workspace, so it comes first.
  if (Error error = check(api.setStream(handle, device.getStream())))
    return error;
  return check(
      api.setWorkspace(handle, workspace.getAddress(), workspaceBytes));
}

Cublas::~Cublas() {
  // Destroying a handle waits for the device, for ever if a kernel hangs.
  if (handle && !errorToBool(device.synchronize()))
    api.destroy(handle);
}

/// An output's memory if it is large enough, so that the results rotate as
/// those of the other contenders do.
Expected<Address> Cublas::findDestination(int64_t bytes,
                                          const Operands &operands) {
  for (const GuardedBuffer &output : operands.outputs)
    if (output.getSize() >= bytes)
      return output.getAddress();
  if (scratch.getSize() < bytes) {
    if (Error error = device.synchronize())
      return error;
    if (Error error = Buffer::allocate(device, bytes).moveInto(scratch))
      return error;
  }
  return scratch.getAddress();
}

Error Cublas::multiply(const MatrixProduct &product, const Operands &operands) {
  auto [lhs, rhs, element, batch, m, n, k] = product;
  std::optional<DataType> type = getDataType(element);
  if (!type)
    return missing("KGen does not call it for " + getName(element));
  Expected<int64_t> bytes = getByteSize(element, {batch, m, n});
  if (!bytes)
    return bytes.takeError();
  if (std::max({batch, m, n, k}) > INT32_MAX)
    return missing("a size exceeds 32 bits");
  Expected<Address> c = findDestination(*bytes, operands);
  if (!c)
    return c.takeError();

  static constexpr float floats[] = {0, 1};
  static constexpr double doubles[] = {0, 1};
  bool isDouble = type == DataType::F64;
  auto getNumber = [&](int value) -> const void * {
    if (isDouble)
      return &doubles[value];
    return &floats[value];
  };
  ComputeType compute = isDouble ? ComputeType::F64 : ComputeType::F32;

  // cuBLAS is column-major, so it computes the n x m transpose, rhs' * lhs'.
  Address a = operands.arguments[rhs.input], b = operands.arguments[lhs.input];
  Operation opA = rhs.sumsInnermost ? Operation::Transpose : Operation::None;
  Operation opB = lhs.sumsInnermost ? Operation::None : Operation::Transpose;
  int rows = static_cast<int>(n), columns = static_cast<int>(m);
  int depth = static_cast<int>(k);
  int lda = rhs.sumsInnermost ? depth : rows;
  int ldb = lhs.sumsInnermost ? depth : columns;
  if (batch == 1)
    return check(api.gemm(handle, opA, opB, rows, columns, depth, getNumber(1),
                          a, *type, lda, b, *type, ldb, getNumber(0), *c, *type,
                          rows, compute, defaultAlgorithm));
  return check(api.batchedGemm(
      handle, opA, opB, rows, columns, depth, getNumber(1), a, *type, lda,
      n * k, b, *type, ldb, m * k, getNumber(0), *c, *type, rows, m * n,
      static_cast<int>(batch), compute, defaultAlgorithm));
}

Expected<Contender> createCublasContender(GpuDevice &device,
                                          ArrayRef<MatrixProduct> products,
                                          const Operands &operands) {
  Expected<Api> api = loadApi();
  if (!api)
    return api.takeError();
  auto cublas = std::make_shared<Cublas>(device, *api);
  if (Error error = cublas->open())
    return error;
  Contender contender =
      [cublas, products = products.vec()](const Operands &operands) -> Error {
    for (const MatrixProduct &product : products)
      if (Error error = cublas->multiply(product, operands))
        return error;
    return Error::success();
  };
  // The first run loads kernels and allocates, which a capture would forbid.
  if (Error error = contender(operands))
    return error;
  if (Error error = device.synchronize())
    return error;
  return contender;
}

} // namespace kgen

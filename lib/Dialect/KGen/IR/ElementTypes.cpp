#include "KGen/Dialect/KGen/IR/ElementTypes.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/Sequence.h"

using namespace mlir;
using ::kgen::ElementType;

Type mlir::kgen::getStorageType(ElementType type, MLIRContext *context) {
  switch (type) {
  case ElementType::Float64:
    return Float64Type::get(context);
  case ElementType::Float32:
    return Float32Type::get(context);
  case ElementType::Float16:
    return Float16Type::get(context);
  case ElementType::BFloat16:
    return BFloat16Type::get(context);
  case ElementType::Float8E4M3FN:
    return Float8E4M3FNType::get(context);
  case ElementType::Float8E5M2:
    return Float8E5M2Type::get(context);
  case ElementType::Int64:
    return IntegerType::get(context, 64);
  case ElementType::Int32:
    return IntegerType::get(context, 32);
  case ElementType::Int16:
    return IntegerType::get(context, 16);
  case ElementType::Int8:
    return IntegerType::get(context, 8);
  case ElementType::UInt8:
    return IntegerType::get(context, 8, IntegerType::Unsigned);
  case ElementType::Bool:
    return IntegerType::get(context, 1);
  }
  llvm_unreachable("unknown element type");
}

std::optional<ElementType> mlir::kgen::getRuntimeType(Type type) {
  for (ElementType candidate :
       llvm::enum_seq_inclusive(ElementType::Float64, ElementType::Bool,
                                llvm::force_iteration_on_noniterable_enum))
    if (getStorageType(candidate, type.getContext()) == type)
      return candidate;
  return std::nullopt;
}

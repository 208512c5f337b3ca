#include "TypeNames.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using ::kgen::ElementType;

std::optional<ElementType>
mlir::kgen::frontend::parseElementType(StringRef spelling) {
  std::string lower = spelling.trim().lower();
  StringRef name = lower;
  for (StringRef library : {"torch.", "numpy.", "np.", "jnp.", "tl."})
    name.consume_front(library);
  return llvm::StringSwitch<std::optional<ElementType>>(name)
      .Cases({"f64", "fp64", "double"}, ElementType::Float64)
      .Cases({"f32", "fp32", "float"}, ElementType::Float32)
      .Cases({"f16", "fp16", "half"}, ElementType::Float16)
      .Case("bf16", ElementType::BFloat16)
      .Cases({"e4m3", "f8e4m3fn", "f8_e4m3", "fp8_e4m3", "fp8_e4m3fn"},
             ElementType::Float8E4M3FN)
      .Cases({"e5m2", "f8e5m2", "f8_e5m2", "fp8_e5m2"}, ElementType::Float8E5M2)
      .Cases({"i64", "long"}, ElementType::Int64)
      .Cases({"i32", "int"}, ElementType::Int32)
      .Cases({"i16", "short"}, ElementType::Int16)
      .Case("i8", ElementType::Int8)
      .Cases({"u8", "ui8"}, ElementType::UInt8)
      .Cases({"i1", "boolean"}, ElementType::Bool)
      .Default(::kgen::getElementTypeNamed(name));
}

SmallVector<StringRef> mlir::kgen::frontend::getElementTypeNames() {
  SmallVector<StringRef> names;
  for (ElementType type :
       llvm::enum_seq_inclusive(ElementType::Float64, ElementType::Bool,
                                llvm::force_iteration_on_noniterable_enum))
    names.push_back(::kgen::getName(type));
  return names;
}

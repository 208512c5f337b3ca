// Random numbers, which are pure functions of their operands.

#ifndef KGEN_DIALECT_KGEN_IR_RANDOMOPS_TD
#define KGEN_DIALECT_KGEN_IR_RANDOMOPS_TD

include "KGen/Dialect/KGen/IR/KGenDialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def KGen_UniformOp : KGen_Op<"uniform",
    ElementwiseMappable.traits # [Pure, SameTypeOperands]> {
  let summary = "A random multiple of 2^-24 in [0, 1)";
  let description = [{
    Philox4x32-10 makes four words from the key `seed` and the counter
    `counter / 4`, both unsigned and the low word first. The result is the top 24
    bits of word `counter % 4`, which every float type here holds exactly.

    ```mlir
    %0 = kgen.uniform %seed, %n : i64 to f32
    ```
  }];
  let arguments = (ins TypeOrValueSemanticsContainer<I64, "i64">:$seed,
                       TypeOrValueSemanticsContainer<I64, "i64">:$counter);
  let results = (outs TypeOrValueSemanticsContainer<AnyTypeOf<[F32, F64]>,
                                                    "f32 or f64">:$result);
  let assemblyFormat = [{
    $seed `,` $counter attr-dict `:` type($seed) `to` type($result)
  }];
}

#endif // KGEN_DIALECT_KGEN_IR_RANDOMOPS_TD

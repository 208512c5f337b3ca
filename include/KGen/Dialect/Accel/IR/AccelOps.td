#ifndef KGEN_DIALECT_ACCEL_IR_ACCELOPS_TD
#define KGEN_DIALECT_ACCEL_IR_ACCELOPS_TD

include "KGen/Dialect/Accel/IR/AccelDialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Accel_View : Attr<CPred<"::llvm::isa<::mlir::StridedLayoutAttr>($_self)">,
                      "a strided layout"> {
  let storageType = "::mlir::StridedLayoutAttr";
  let returnType = "::mlir::StridedLayoutAttr";
  let convertFromStorage = "$_self";
}

defvar Accel_Pair = ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>;
defvar Accel_Tensor = AnyStaticShapeMemRef;
defvar Accel_Buffer = ConfinedType<AnyStaticShapeMemRef, [HasAnyRankOfPred<[2]>,
    CPred<"::llvm::isa_and_present<::mlir::StringAttr>("
          "::llvm::cast<::mlir::MemRefType>($_self).getMemorySpace())">],
    "a static matrix in a named memory", "::mlir::MemRefType">;

def Accel_ProductOp : Accel_Op<"product"> {
  let summary = "A whole contraction of strided views";
  let description = [{
    Sets `c` to the addend, or to zero, plus the sum of `a * b` in any order.
    The indices have the given `ranges`: any number of outer ones, then m and n,
    and then `sums` that are summed, of which the last is the intrinsic's k.
    Each operand has a stride for each index, and stays inside its tensor.
    `name` is that of the statement that it comes from.

    ```mlir
    accel.product "y" by "matmul" ranges [3, 5, 7] sums 1
        a(%x strided<[7, 0, 1]> : memref<3x7xf32>)
        b(%w strided<[0, 1, 5]> : memref<7x5xf32>)
        c(%y strided<[5, 1, 0]> : memref<3x5xf32>)
        addend(%bias strided<[0, 1, 0]> : memref<5xf32>)
    ```
  }];
  let arguments = (ins StrAttr:$name, StrAttr:$intrinsic,
                       DenseI64ArrayAttr:$ranges,
                       ConfinedAttr<I64Attr, [IntPositive]>:$sums,
                       Arg<Accel_Tensor, "", [MemRead]>:$a, Accel_View:$a_view,
                       Arg<Accel_Tensor, "", [MemRead]>:$b, Accel_View:$b_view,
                       Arg<Accel_Tensor, "", [MemWrite]>:$c, Accel_View:$c_view,
                       Arg<Optional<Accel_Tensor>, "", [MemRead]>:$addend,
                       OptionalAttr<Accel_View>:$addend_view);
  let assemblyFormat = [{
    $name `by` $intrinsic `ranges` $ranges `sums` $sums
    `a` `(` $a $a_view `:` type($a) `)` `b` `(` $b $b_view `:` type($b) `)`
    `c` `(` $c $c_view `:` type($c) `)`
    (`addend` `(` $addend^ $addend_view `:` type($addend) `)`)? attr-dict
  }];
  let hasVerifier = 1;
}

def Accel_BufferOp : Accel_Op<"buffer", [Pure]> {
  let summary = "Sees the chip's memory at an address as a matrix";
  let description = [{
    ```mlir
    %0 = accel.buffer at 1024 : memref<16x16xf32, "scratchpad">
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$address);
  let results = (outs Accel_Buffer:$result);
  let assemblyFormat = "`at` $address attr-dict `:` type($result)";
}

class Accel_TransferOp<string mnemonic, MemoryEffect onHost, MemoryEffect onChip>
    : Accel_Op<mnemonic, [AllElementTypesMatch<["tensor", "buffer"]>]> {
  let arguments = (ins Arg<Accel_Tensor, "", [onHost]>:$tensor, I64:$offset,
                       Accel_Pair:$strides, Accel_Pair:$valid,
                       Arg<Accel_Buffer, "", [onChip]>:$buffer, I64:$at,
                       Accel_Pair:$extents, OptionalAttr<StrAttr>:$intrinsic);
  let hasVerifier = 1;
}

def Accel_LoadOp : Accel_TransferOp<"load", MemRead, MemWrite> {
  let summary = "A padded load: the valid part of a block, and zeros around it";
  let description = [{
    Sets `extents` rows and columns of the buffer, from its element `at` on. It
    reads only the first `valid` ones. With an intrinsic, it is one legal call.

    ```mlir
    accel.load %x[%offset] strides [784, 1] valid [1, 16]
        to %buffer[%at] extents [16, 16]
        : memref<1x784xf32>, memref<16x16xf32, "scratchpad">
    ```
  }];
  let assemblyFormat = [{
    (`by` $intrinsic^)? $tensor `[` $offset `]` `strides` $strides
    `valid` $valid `to` $buffer `[` $at `]` `extents` $extents attr-dict
    `:` type($tensor) `,` type($buffer)
  }];
}

def Accel_StoreOp : Accel_TransferOp<"store", MemWrite, MemRead> {
  let summary = "Stores the valid part of a block";
  let description = [{
    It may read all the `extents` of the buffer. With an intrinsic, it is one
    legal call.
  }];
  let assemblyFormat = [{
    (`by` $intrinsic^)? $buffer `[` $at `]` `extents` $extents `to`
    $tensor `[` $offset `]` `strides` $strides `valid` $valid attr-dict
    `:` type($buffer) `,` type($tensor)
  }];
}

def Accel_ClearOp : Accel_Op<"clear"> {
  let summary = "Sets whole rows of a buffer to zero, from its element `at` on";
  let arguments = (ins StrAttr:$intrinsic,
                       Arg<Accel_Buffer, "", [MemWrite]>:$buffer, I64:$at,
                       ConfinedAttr<I64Attr, [IntPositive]>:$rows);
  let assemblyFormat = [{
    `by` $intrinsic $buffer `[` $at `]` `rows` $rows attr-dict `:` type($buffer)
  }];
}

def Accel_MmaOp : Accel_Op<"mma"> {
  let summary = "Adds the product of two tiles to a third";
  let description = [{
    Each tile has the intrinsic's shape, and starts at the given element of its
    buffer. If `accumulate` is false, the product replaces `c`.

    ```mlir
    accel.mma by "matmul" %a[%i], %b[%j] into %c[%l]
        : memref<16x16xf32, "in">, memref<16x16xf32, "in">, memref<16x16xf32, "out">
    ```
  }];
  let arguments = (ins StrAttr:$intrinsic,
                       Arg<Accel_Buffer, "", [MemRead]>:$a, I64:$a_at,
                       Arg<Accel_Buffer, "", [MemRead]>:$b, I64:$b_at,
                       Arg<Accel_Buffer, "", [MemRead, MemWrite]>:$c, I64:$c_at,
                       Optional<I1>:$accumulate);
  let assemblyFormat = [{
    `by` $intrinsic $a `[` $a_at `]` `,` $b `[` $b_at `]` `into` $c `[` $c_at `]`
    (`accumulate` $accumulate^)? attr-dict `:` type($a) `,` type($b) `,` type($c)
  }];
}

def Accel_HostCopyOp
    : Accel_Op<"host_copy", [AllElementTypesMatch<["source", "destination"]>]> {
  let summary = "The host's copy of what one call moves, to or from staging";
  let description = [{
    Sets `extents` rows and columns of the destination to zero, and then copies
    the first `valid` ones. It appears only where no intrinsic can reach a
    tensor itself.
  }];
  let arguments = (ins Arg<Accel_Tensor, "", [MemRead]>:$source, I64:$from,
                       Accel_Pair:$source_strides, Accel_Pair:$valid,
                       Arg<Accel_Tensor, "", [MemWrite]>:$destination, I64:$to,
                       Accel_Pair:$destination_strides, Accel_Pair:$extents);
  let assemblyFormat = [{
    $source `[` $from `]` `strides` $source_strides `valid` $valid `to`
    $destination `[` $to `]` `strides` $destination_strides `extents` $extents
    attr-dict `:` type($source) `,` type($destination)
  }];
  let hasVerifier = 1;
}

#endif // KGEN_DIALECT_ACCEL_IR_ACCELOPS_TD

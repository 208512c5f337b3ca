#ifndef KGEN_ATTRS_TD
#define KGEN_ATTRS_TD

include "KGen/Dialect/KGen/IR/KGenDialect.td"
include "mlir/IR/AttrTypeBase.td"

class KGen_Attr<string name, string attrMnemonic> : AttrDef<KGen_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def KGen_OverAttr : KGen_Attr<"Over", "over"> {
  let summary = "Names the dimensions of a tensor inside a kernel";
  let description = [{
    Values meet by the names of their dimensions, which always come in the
    kernel's order. Nothing inside a kernel is ever transposed: only subscripts
    say how memory is laid out.

    ```mlir
    tensor<128x64xf32, #kgen.over<m, k>>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"::mlir::StringAttr">:$dims);
  let hasCustomAssemblyFormat = 1;
}

def KGen_GridAttr : KGen_Attr<"Grid", "grid"> {
  let summary = "How a lowered kernel is launched";
  let description = [{
    Stands on an `llvm.func` as `kgen.grid`. Grids and blocks have one
    dimension. `cluster` consecutive blocks form a cluster.
  }];
  let parameters = (ins "int64_t":$blocks,
                        DefaultValuedParameter<"int64_t", "1">:$threads,
                        DefaultValuedParameter<"int64_t", "1">:$cluster,
                        DefaultValuedParameter<"int64_t", "0">:$shared_bytes);
  let assemblyFormat = "`<` struct(params) `>`";
}

def KGen_TensorMapAttr : KGen_Attr<"TensorMap", "tensor_map"> {
  let summary = "A kernel parameter that describes a tensor to the TMA unit";
  let description = [{
    Stands on an argument of an `llvm.func` as `kgen.tensor_map`. `operand`
    counts the arguments and then the destinations of the `kgen.launch`. `box`
    has one size for each of that tensor's dimensions, outermost first, and
    `swizzle` is a width in bytes, or 0. Reads outside the tensor give zeros.
  }];
  let parameters = (ins "unsigned":$operand, ArrayRefParameter<"int64_t">:$box,
                        "unsigned":$swizzle);
  let assemblyFormat =
      "`<` `operand` $operand `,` `box` `[` $box `]` `,` `swizzle` $swizzle `>`";
}

#endif // KGEN_ATTRS_TD

// What a program may assume of the calls that it serves, beyond its definition.

#ifndef KGEN_DIALECT_KGEN_IR_CALLOPS_TD
#define KGEN_DIALECT_KGEN_IR_CALLOPS_TD

include "KGen/Dialect/KGen/IR/KGenDialect.td"

def KGen_StridedLayoutAttr
    : Attr<CPred<"::llvm::isa<::mlir::StridedLayoutAttr>($_self)">,
           "a strided layout"> {
  let storageType = "::mlir::StridedLayoutAttr";
  let returnType = "::mlir::StridedLayoutAttr";
  let convertFromStorage = "$_self";
}

def KGen_ViewOp : KGen_Op<"view"> {
  let summary = "Says how an input or an output lies in memory";
  let description = [{
    `order` lists the dimensions from the outermost in memory to the innermost.
    In that order the tensor is dense, or else has the strides of `layout`. Its
    offset is 0, or `?` if the address may lie anywhere between multiples of 16
    bytes. With an offset of 0, each dynamic stride is such a multiple too.
    Along a `broadcast` dimension, memory holds just one element.

    ```mlir
    kgen.view "w" order [1, 0]
    kgen.view "q" order [0, 2, 1, 3] layout strided<[?, 3072, 128, 1]>
    ```
  }];
  let arguments = (ins StrAttr:$name, DenseI64ArrayAttr:$order,
                       OptionalAttr<KGen_StridedLayoutAttr>:$layout,
                       OptionalAttr<DenseI64ArrayAttr>:$broadcast);
  let assemblyFormat = [{
    $name `order` $order (`layout` $layout^)? (`broadcast` $broadcast^)?
    attr-dict
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The input and the output that have its name; an update has both.
    SmallVector<Value> getTensors();
  }];
}

def KGen_BucketOp : KGen_Op<"bucket"> {
  let summary = "Confines a dynamic axis to a range of sizes, ends included";
  let description = [{
    ```mlir
    kgen.bucket %M from 65 to 128
    ```
  }];
  let arguments = (ins I64:$axis, I64Attr:$least, I64Attr:$most);
  let assemblyFormat = "$axis `from` $least `to` $most attr-dict";
}

#endif // KGEN_DIALECT_KGEN_IR_CALLOPS_TD

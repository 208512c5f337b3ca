#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_PASSES_TD
#define KGEN_DIALECT_KGEN_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def Specialize : Pass<"kgen-specialize", "ModuleOp"> {
  let summary = "Turns axes into constants, and tensor types static";
  let description = [{
    Takes each `kgen.axis` at its `size`, checks the sizes, folds what has become
    constant, and removes `kgen.derived_axis` and `kgen.same_size`. A `dynamic`
    axis stays, with the arithmetic and the dimensions that depend on it; equal
    expressions of such axes become one value. Statements that no output needs
    go. An affine read that leaves its tensor gets a warning, unless it is
    `guarded`.

    ```mlir
    %M = kgen.axis "M" = 3 dynamic
    %K = kgen.axis "K" = 8
    %x = kgen.input "x" [%M, %K] : tensor<?x?xf16>
    ```
    becomes
    ```mlir
    %c8 = arith.constant 8 : i64
    %M = kgen.axis "M" = 3 dynamic
    %x = kgen.input "x" [%M, %c8] : tensor<?x8xf16>
    ```
  }];
}

def ChoosePrecision : Pass<"kgen-choose-precision", "ModuleOp"> {
  let summary = "Computes floats in f32, unless the definition uses float64";
  let description = [{
    Replaces f64 by f32 throughout an operator that has no float64 tensor, scalar
    or cast. This changes results, within the tolerance of float32. Conversions
    that no longer change anything go.

    ```mlir
    %1 = kgen.convert %0 : f16 to f64
    %2 = math.exp %1 : f64
    %3 = kgen.convert %2 : f64 to f32
    ```
    becomes
    ```mlir
    %1 = kgen.convert %0 : f16 to f32
    %2 = math.exp %1 : f32
    ```
  }];
}

def IsolateReductions : Pass<"kgen-isolate-reductions", "ModuleOp"> {
  let summary = "Evaluates each reduction once for each of its free indices";
  let description = [{
    Prepares a specialised definition for `convert-kgen-to-loops`. A reduction
    that ignores an index around it becomes a statement over the indices that
    it does use. A very long one with few results is first cut into parts, so
    that it has many threads and a short chain of roundings; that reassociates.

    ```
    y[t,n] = x[t,n] / sum(x[t,j] for j in N)
    ```
    becomes
    ```
    sum[t] = sum(x[t,j] for j in N)
    y[t,n] = x[t,n] / sum[t]
    ```
  }];
}

def WidenOutputs : Pass<"kgen-widen-outputs", "ModuleOp"> {
  let summary = "Stores float outputs as f64, unrounded";
  let description = [{
    A statement that reads an output back still sees the rounded value.

    ```
    h[n] = bfloat16(x[n] * 3);  y[n] = h[n]
    ```
    becomes
    ```
    h[n] = x[n] * 3;  y[n] = bfloat16(h[n])
    ```
  }];
}

def SampleOutputs : Pass<"kgen-sample-outputs", "ModuleOp"> {
  let summary = "Computes only some positions of each long output dimension";
  let description = [{
    Expects a specialised definition. For each size above `limit`, a new last
    input lists the `limit` positions to compute. An intermediate's dimension
    shrinks likewise if it is read only at those positions; a dimension that is
    read elsewhere stays whole, even in an output.

    ```
    m[t] = max(x[t,n] for n in 900);  y[t] = 2 * m[t] for t in 700
    ```
    becomes, with `limit=4`,
    ```
    m[p] = max(x[rows[p],n] for n in 900);  y[p] = 2 * m[p] for p in 4
    ```
  }];
  let options = [Option<"limit", "limit", "int64_t", "64",
                        "The most positions of one dimension">];
}

def OutlineReductionsPass : Pass<"kgen-outline-reductions", "ModuleOp"> {
  let summary = "Gives each reduction a statement of its own";
  let description = [{
    The new statement ranges over just the indices that the reduction uses.
    Afterwards a statement is either elementwise or one reduction. A reduction
    over a whole matrix of other reductions is first nested, row by row, so that
    a product's kernel can reduce its own rows.

    ```
    y[t,n] = x[t,n] / sum(x[t,j] for j in N)
    ```
    becomes
    ```
    y.sum[t] = sum(x[t,j] for j in N)
    y[t,n] = x[t,n] / y.sum[t]
    ```
  }];
}

def FormScansPass : Pass<"kgen-form-scans", "ModuleOp"> {
  let summary = "Turns reductions with a moving bound into scans";
  let description = [{
    Expects outlined reductions. Where only an upper or a lower bound on `j`
    depends on some of a statement's indices, the statement becomes a scan, or
    a read of one. A scan compares `j` directly with an index of the same range,
    which is the form that later passes evaluate in linear time. The bound may
    stand in the filter, in `x if c else identity`, or in a sum's `x * c`, and
    in any elementwise statement that these read.

    ```
    y[n] = sum(x[j] if n > j - 1 else 0 for j in N)
    z[n] = max(x[j] for j in N if j < 2 * n)
    ```
    becomes
    ```
    y[n] = sum(x[j] for j in N if j <= n)
    all[n] = max(x[j] for j in N if j <= n)
    z[n] = pad(all[min(2 * n - 1, N - 1)], -inf)
    ```
  }];
}

def FormKernelsPass : Pass<"kgen-form-kernels", "ModuleOp"> {
  let summary = "Chooses the statements to store, and a kernel for each";
  let description = [{
    Expects outlined reductions. A stored statement gets `kgen.kernel = N`; any
    other is recomputed where it is read. Elementwise statements are recomputed
    freely. A reduction joins its reader if it would be evaluated only once there
    and either enough rows remain to fill a GPU, or the rows are so short that a
    split can make up for them. Outputs and stored statistics that share data
    and the start of their shapes share a kernel. A scatter has a kernel too, and
    what reads its old values is stored before that.
  }];
}

def FuseStatisticsPass : Pass<"kgen-fuse-statistics", "ModuleOp"> {
  let summary = "Reduces a product's rows or columns in the product's kernel";
  let description = [{
    Expects formed kernels. One that stores a product of narrow floats takes in
    the kernels after it, if they need only its elements, or reductions of them
    along one dimension that no element waits for. What then has no other reader
    is no longer stored. A reduction of the columns gets `kgen.columns`.

    ```
    h[m,n] = sum(x[m,k] * w[n,k] for k in K)  {kgen.kernel = 0}
    y[m,n] = relu(h[m,n])                     {kgen.kernel = 1}
    top[n] = max(h[m,n] for m in M)           {kgen.kernel = 2}
    ```
    becomes
    ```
    h[m,n] = sum(x[m,k] * w[n,k] for k in K)
    y[m,n] = relu(h[m,n])                     {kgen.kernel = 0}
    top[n] = max(h[m,n] for m in M)           {kgen.columns, kgen.kernel = 0}
    ```
  }];
}

def FuseColumnsPass : Pass<"kgen-fuse-columns", "ModuleOp"> {
  let summary = "Joins a kernel that reduces columns to one that goes by rows";
  let description = [{
    Expects formed kernels. Two neighbours become one if they share a matrix of
    many rows, one stores it element by element, perhaps after reducing each
    row, and the other reduces its columns. The latter's statements get
    `kgen.columns`. A row's statistic that only these two read is inlined. With
    a split along the rows, each block then carries its part of the columns.

    ```
    dx[t,n] = g[t,n] - mean(g[t,j] for j in N)  {kgen.kernel = 0}
    db[n] = sum(g[t,n] for t in T)              {kgen.kernel = 1}
    ```
    becomes
    ```
    dx[t,n] = g[t,n] - mean(g[t,j] for j in N)  {kgen.kernel = 0}
    db[n] = sum(g[t,n] for t in T)              {kgen.columns, kgen.kernel = 0}
    ```
  }];
}

def FlattenRowsPass : Pass<"kgen-flatten-rows", "KernelOp"> {
  let summary = "Joins the odd rows of an elementwise kernel end to end";
  let description = [{
    Applies to the last static dimensions, if they serve only as the last
    subscripts of accesses, and a row is no multiple of 16 elements. The last
    takes all their elements, so that vectors stay aligned. The others keep
    their names, with a size of 1. The launch passes the same memory as before.

    ```mlir
    kgen.read %x[%t, %n] : memref<100x3xf32>
    ```
    becomes
    ```mlir
    kgen.read %x[%t, %n] : memref<1x300xf32>
    ```
  }];
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

def PackRowsPass : Pass<"kgen-pack-rows", "KernelOp"> {
  let summary = "Makes one dimension of the few rows that share an operand";
  let description = [{
    Applies if a reducing kernel's largest read uses a row dimension only as
    `h // R`, and the other rows that it lacks are too few to fill a tile. `h`
    becomes `h_group` and `h_row`, and those other rows are folded into `h_row`,
    which the read then lacks: grouped heads read their cache once.

    ```
    s[h,i,j] = sum(q[h,i,d] * k[h // 4,j,d] for d in D)  for i in 2
    ```
    becomes, with `r` in 8,
    ```
    s[4 * g + r // 2,r % 2,j] = sum(q[4 * g + r // 2,r % 2,d] * k[g,j,d] ...)
    ```
  }];
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

def SplitIndicesPass : Pass<"kgen-split-indices", "KernelOp"> {
  let summary = "Splits an output's index where that uncovers a product";
  let description = [{
    Expects one op a generic. Applies to a kernel with one sum, in which an
    operand uses an output's index only as `k // G`, as a grouped convolution
    does. `k` shrinks to a group's members, and `k_group` counts the groups.

    ```
    y[m,k] = sum(x[m,k // 32 * 8 + c] * w[k,c] for c in 8)
    ```
    becomes
    ```
    y[m,32 * g + k] = sum(x[m,8 * g + c] * w[32 * g + k,c] for c in 8)
    ```

    Where a filter keeps only every so many terms, as in a transposed
    convolution, the new dimension `p_phase` says which, and the sum skips the
    others.

    ```
    y[p] = sum(x[(p - r) // 2] * w[r] for r in 4 if (p - r) % 2 == 0)
    ```
    becomes
    ```
    y[2 * p + phase] = sum(x[p - r] * w[2 * r + phase] for r in 2)
    ```
  }];
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

def ExpandZeroPointsPass : Pass<"kgen-expand-zero-points", "ModuleOp"> {
  let summary = "Takes zero points out of products of 8-bit integers";
  let description = [{
    Expects one op a generic. The sums of one operand move to earlier kernels,
    `NAME_sums0` and so on. The integers stay exact.

    ```
    sum((x[m,k] - a) * w[n,k] for k in K)
    ```
    becomes
    ```
    sum(x[m,k] * w[n,k] for k in K) - a * sums[n]
    ```
  }];
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

def LiftScalesPass : Pass<"kgen-lift-scales", "KernelOp"> {
  let summary = "Takes the scales of blocks out of products of 8-bit tensors";
  let description = [{
    Expects one op a generic. If the scales of such a product change only with
    `k // length`, then `k` shrinks to one block, and a new dimension `block`
    counts those. A sum is then taken first along the dimensions that no scale
    has. This reassociates the product.

    ```
    sum(x[m,k] * s[m,k // 128] * w[n,k] for k in 512)
    ```
    becomes
    ```
    sum(s[m,block] * sum(x[m,128*block+k] * w[n,128*block+k] for k in 128)
        for block in 4)
    ```
  }];
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

def FormContractionsPass : Pass<"kgen-form-contractions", "KernelOp"> {
  let summary = "Turns sums of products into `linalg.contract`";
  let description = [{
    The factors are dealt to two operands, and those that do not vary along the
    sum move outside it. This reassociates the product. The sum's mask moves to
    the operands, and is dropped where a read already gives zeros. The types of
    the operands say what tensor cores may do with them:

    | Operands | Tensor cores |
    | --- | --- |
    | 16-bit floats, or one and float32 | round the float32 to the other's type |
    | float8, or 8-bit integers with i16 for ui8 | take them as they are |
    | float32, marked `kgen.tfloat32` | may round them to tf32 |
    | float32 | need them split into pieces |

    ```
    sum(s[n] * x[m,k] * w[n,k] for k in K)  ->  contract(x, w) * s[n]
    ```
  }];
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

def PrepareMasksPass : Pass<"kgen-prepare-masks", "ModuleOp"> {
  let summary = "Finds in earlier kernels which terms a mask of data leaves";
  let description = [{
    Expects one op a generic. A reduction that `kgen-form-contractions` added,
    to tell which elements of an operand any output uses, moves to a kernel
    `NAME_used`. And where a large reduction is filtered by a comparison with
    data that varies along it, `NAME_extremes` finds the least and the greatest
    in each chunk, and `NAME_bounds` the first and the last chunk in which each
    row may have terms. Those bounds join the filter, and rule out tiles. If heads
    share the mask, `NAME_tests` finds whether each row has any term and, under
    an equality, whether its matches form one run, so that bounds alone will do.

    ```
    sum(x[j] for j in L if segment[j] == segment[i])
    ```
    becomes
    ```
    sum(x[j] for j in range(first[i], last[i]) if segment[j] == segment[i])
    ```
  }];
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

def FuseElementwisePass : Pass<"kgen-fuse-elementwise", "KernelOp"> {
  let summary = "Merges chains of elementwise generics of the same dimensions";
  let description = [{
    It never fuses across a broadcast or into a reduction.
  }];
}

def RewriteOnlinePass : Pass<"kgen-rewrite-online", "KernelOp"> {
  let summary = "Lets sums of `exp(s - max(s))` share the maximum's loop";
  let description = [{
    Expects one op a generic, and no duplicates. A sum qualifies if one factor of
    its terms is such an exponential, and each other factor either does not
    depend on the maximum or is the same for all terms. The difference becomes a
    `kgen.centre`, and the common factors move outside the sum. Conditions that
    make a score `-inf` join the maximum's mask. This changes bits, but rows that
    are empty or all `-inf` give what they gave before. An offset `z` other than
    the maximum `m`, such as `max(m, sink)`, adds the common factor `exp(m - z)`.

    ```
    sum(exp(s[j] - m) / total * v[j] for j in L)
    ```
    becomes
    ```
    sum(exp(centre(s, m)[j]) * v[j] for j in L) * (1 / total)
    ```

    Likewise the sum of `(x - mean(x)) ** 2` over a long row becomes a reduction
    of counts, means and such sums, unless the kernel also writes along the row.
  }];
  let dependentDialects = ["linalg::LinalgDialect", "tensor::TensorDialect"];
}

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_PASSES_TD

// The passes that spell scatters, sorts and recurrences out in the forms that
// kernels take.

#ifndef KGEN_DIALECT_KGEN_TRANSFORMS_EXPANSIONS_TD
#define KGEN_DIALECT_KGEN_TRANSFORMS_EXPANSIONS_TD

include "mlir/Pass/PassBase.td"

def ExpandScattersPass : Pass<"kgen-expand-scatters", "ModuleOp"> {
  let summary = "Leaves only scatters that plain or atomic writes can make";
  let description = [{
    Expects a specialised definition. A scatter whose subscripts determine its
    indices is marked `distinct`. Afterwards any other that adds has a base of 32
    or 64 bits, since adding to a narrower one would round at every term.

    Narrow rows of terms are sorted by their places, and the first of each place
    adds them all up; that moves no more memory than the terms and their places.

    ```
    dw[ids[t],n] += g[t,n]
    ```
    becomes, where `end[j]` is the end of the run of equal ids that starts at `j`,
    ```
    order[j] = argsort(ids[t] for t in T)[j]
    dw[ids[order[j]] if starts[j] else -1,n] +=
        sum(g[order[i],n] for i in range(j, end[j]))       {distinct}
    ```

    A long run is first added up in pieces. Single narrow terms are added to a
    wide tensor of zeros, which is then added to the base.
  }];
}

def ExpandSortsPass : Pass<"kgen-expand-sorts", "ModuleOp"> {
  let summary = "Turns each `kgen.argsort` into statements and scatters";
  let description = [{
    Expects a specialised definition in its final precision. A key and its
    position become an integer entry, so that no two are equal. An entry's place
    in order is then the number of smaller ones:

    ```
    order[k] = argsort(x[i] for i in N)[k]
    ```
    becomes
    ```
    sorted[sum(entry[j] < entry[i] for j in N)] = entry[i]
    order[k] = position(sorted[k])
    ```

    A long row is ordered so in short runs, and those are merged by binary
    searches. If only the first K results are read, the row is not sorted. A few
    are found as one minimum after another. And the K least lie in the K groups
    with the least minima, so a long row shrinks to those first.
  }];
}

def PrepareRecurrencesPass : Pass<"kgen-prepare-recurrences", "ModuleOp"> {
  let summary = "Readies each recurrence for a scan, or else for plain loops";
  let description = [{
    A short sum over a recurrence's own elements is written out, which may leave
    constant lags that a scan can carry.

    ```
    h[t] = x[t] + sum(a[k] * h[t-1-k] for k in 2)
    ```
    becomes
    ```
    h[t] = x[t] + (a[0] * h[t-1] + a[1] * h[t-2])
    ```

    A few long lines of a linear one are cut into chunks, as those of a scan are,
    which reassociates.

    A recurrence that no scan can carry is left to `convert-kgen-to-loops`, which
    knows only dense memory. So it reads copies of inputs and outputs, laid out
    for its threads, and an output is a copy of it.
  }];
}

#endif // KGEN_DIALECT_KGEN_TRANSFORMS_EXPANSIONS_TD

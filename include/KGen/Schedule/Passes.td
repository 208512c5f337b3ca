#ifndef KGEN_SCHEDULE_PASSES_TD
#define KGEN_SCHEDULE_PASSES_TD

include "mlir/Pass/PassBase.td"

def TargetOption : Option<"target", "target", "std::string", [{"sm_90a"}],
                          "The name of the target">;

def ChooseSchedulePass : Pass<"kgen-choose-schedule", "ModuleOp"> {
  let summary = "Gives each kernel a schedule, without applying it";
  let description = [{
    Adds a module `@schedule` with a sequence for each kernel: the one in
    `given` that has the kernel's name, or else the heuristic's. The kernels
    that its splits will add get sequences too.

    ```mlir
    module @schedule attributes {transform.with_named_sequence, ...} {
      transform.named_sequence @relu_0(%kernel: !transform.any_op ...) {
        transform.kgen.tile %kernel [n = 2048]
        transform.kgen.distribute %kernel threads [n = 256] vectors [n = 8]
        transform.yield
      }
    }
    ```
  }];
  let options = [
    TargetOption,
    Option<"multiprocessors", "multiprocessors", "int64_t", "0",
           "Replaces the target's count of multiprocessors">,
    Option<"given", "given", "std::string", "", "The text of a schedule">,
    Option<"clusters", "clusters", "bool", "true",
           "Whether to use the target's clusters, which a ring cannot">
  ];
  let dependentDialects = ["linalg::LinalgDialect", "math::MathDialect",
                           "tensor::TensorDialect",
                           "transform::TransformDialect"];
}

def ApplySchedulePass : Pass<"kgen-apply-schedule", "ModuleOp"> {
  let summary = "Runs each kernel's sequence in `@schedule`, and removes them";
  let description = [{
    A schedule may hold only the `transform.kgen` ops that suit the target.
    Upstream's own ops accept steps that crash them or change the result.
  }];
  let options = [TargetOption];
  let dependentDialects = ["linalg::LinalgDialect", "scf::SCFDialect",
                           "tensor::TensorDialect", "tile::TileDialect"];
}

def UpdateInPlacePass : Pass<"kgen-update-in-place", "ModuleOp"> {
  let summary = "Puts each output that is also an input in that input's memory";
  let description = [{
    Expects tiled kernels, in which such an output still has memory of its own.
    Its kernel writes the input directly if no later kernel reads the old
    values, and each work item reads only elements that it writes itself, and
    does so before it writes them. Then one argument is both read and written,
    and the lowerings keep its loads ahead of its stores.

    ```mlir
    %new = kgen.launch @add_0(%x, %r : ...) into(%memory : ...)
    kgen.output "x" = %new
    ```
    becomes
    ```mlir
    %new = kgen.launch @add_0(%r : ...) into(%x : ...)
    ```

    Otherwise the new values stay in workspace, a last kernel copies them to
    the input, and a remark says why.
  }];
  let options = [
    TargetOption,
    Option<"multiprocessors", "multiprocessors", "int64_t", "0",
           "Replaces the target's count of multiprocessors">
  ];
  let dependentDialects = ["linalg::LinalgDialect", "scf::SCFDialect",
                           "tensor::TensorDialect", "tile::TileDialect",
                           "transform::TransformDialect"];
}

#endif // KGEN_SCHEDULE_PASSES_TD

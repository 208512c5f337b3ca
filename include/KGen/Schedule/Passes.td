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

#endif // KGEN_SCHEDULE_PASSES_TD

#ifndef KGEN_TUNE_PASSES_TD
#define KGEN_TUNE_PASSES_TD

include "mlir/Pass/PassBase.td"

def LlmSchedulePass : Pass<"kgen-llm-schedule", "ModuleOp"> {
  let summary = "Asks a language model for the kernels' schedule";
  let description = [{
    Takes the place of `kgen-choose-schedule`; a module that is still a
    definition is lowered to Linalg first. The model that `--model` names sees
    the kernels, the target's limits, the legal choices, the heuristic's
    schedule and the recorded trials. Its answer must survive the whole
    lowering, or it goes back with the diagnostic. If none does, the heuristic's
    schedule stands, with a warning. Nothing is timed.

    An answer with the one change `tile.n=4096` adds:

    ```mlir
    module @schedule attributes {transform.with_named_sequence, ...} {
      transform.named_sequence @relu_0(%kernel: !transform.any_op ...) {
        transform.kgen.tile %kernel [n = 4096]
        transform.kgen.distribute %kernel threads [n = 256] vectors [n = 8]
        transform.yield
      }
    }
    ```
  }];
  let constructor = "createLlmSchedulePass(model)";
  let options = [
    Option<"target", "target", "std::string", [{"sm_90a"}],
           "The name of the target">,
    Option<"answer", "answer", "std::string", [{"json"}],
           "What the model is asked to write: json or transform">,
    Option<"repairs", "repairs", "int64_t", "2",
           "How often a rejected answer is sent back">,
    Option<"records", "records", "std::string", "",
           "The tuning records, or none">
  ];
}

#endif // KGEN_TUNE_PASSES_TD

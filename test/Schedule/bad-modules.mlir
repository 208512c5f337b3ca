// RUN: kgen-opt %s -split-input-file -verify-diagnostics -kgen-apply-schedule=target=cpu

// expected-error @below {{there is no module @schedule to apply}}
module {}

// -----

// expected-error @below {{a schedule must be a module with kgen.version = 1}}
module @schedule {}
kgen.kernel @copy() {}

// -----

// expected-error @below {{a schedule must be a module with kgen.version = 1}}
module @schedule attributes {kgen.version = 2} {}
kgen.kernel @copy() {}

// -----

module @schedule attributes {kgen.version = 1, transform.with_named_sequence} {
  // expected-error @below {{must be a named sequence that takes one kernel}}
  transform.named_sequence @copy() {
    transform.yield
  }
}
kgen.kernel @copy() {}

// -----

module @schedule attributes {kgen.version = 1, transform.with_named_sequence} {
  // expected-error @below {{there is no kernel 'cpoy'; the kernels are 'copy'}}
  transform.named_sequence @cpoy(%kernel: !transform.any_op {transform.readonly}) {
    transform.kgen.tile %kernel []
    transform.yield
  }
}
kgen.kernel @copy() {}

// -----

module @schedule attributes {kgen.version = 1, transform.with_named_sequence} {
  transform.named_sequence @copy(%kernel: !transform.any_op {transform.readonly}) {
    // expected-error @below {{is not one of a schedule's transform.kgen steps}}
    transform.print %kernel : !transform.any_op
    transform.yield
  }
}
kgen.kernel @copy() {}

// -----

module @schedule attributes {kgen.version = 1, transform.with_named_sequence} {
  transform.named_sequence @copy(%kernel: !transform.any_op {transform.readonly}) {
    // expected-error @below {{needs a GPU's threads, which the target cpu does not have}}
    transform.kgen.distribute %kernel threads [n = 32] vectors []
    transform.yield
  }
}
kgen.kernel @copy() {}

// -----

module @schedule attributes {kgen.version = 1, transform.with_named_sequence} {
  transform.named_sequence @copy(%kernel: !transform.any_op {transform.readonly}) {
    // expected-error @below {{needs tensor cores, which the target cpu does not have}}
    transform.kgen.use_tensor_cores %kernel rows "m" warpgroups 1 stages 2
    transform.yield
  }
}
kgen.kernel @copy() {}

// -----

module @schedule attributes {kgen.version = 1, transform.with_named_sequence} {
  transform.named_sequence @copy(%kernel: !transform.any_op {transform.readonly}) {
    // expected-error @below {{needs clusters, which the target cpu does not have}}
    transform.kgen.assign_work %kernel along "m" cluster 2
    transform.yield
  }
}
kgen.kernel @copy() {}

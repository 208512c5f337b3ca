// The command-line tools. They live in libKGen, so that it is linked once.

#ifndef KGEN_CAPI_TOOLS_H
#define KGEN_CAPI_TOOLS_H

#ifdef __cplusplus
extern "C" {
#endif

/// Runs `kgen-define` and returns its exit status.
int kgen_define_main(int argc, char **argv);

/// Runs `kgen-opt` and returns its exit status.
int kgen_opt_main(int argc, char **argv);

/// Runs `kgen-run` and returns its exit status.
int kgen_run_main(int argc, char **argv);

/// Runs `kgen-serve` and returns its exit status.
int kgen_serve_main(int argc, char **argv);

/// Runs `kgen-tune` and returns its exit status.
int kgen_tune_main(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif // KGEN_CAPI_TOOLS_H

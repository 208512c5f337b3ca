# ruff: noqa: F821 (lit provides `config`)
import os
import shutil
import subprocess
from pathlib import Path

import lit.formats

config.name = "KGen"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "acceptance", "generator", "python", "unit"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = f"{config.kgen_build_dir}/test"
config.environment["PATH"] = os.pathsep.join(
    [f"{config.kgen_build_dir}/bin", config.llvm_tools_dir, os.environ["PATH"]]
)

# The tools look for the toolkit and the driver through these.
for name in "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH":
    if name in os.environ:
        config.environment[name] = os.environ[name]

toolkits = [os.environ.get("CUDA_HOME"), "/usr/local/cuda"]
if shutil.which("ptxas") or any(root and Path(root, "bin/ptxas").exists() for root in toolkits):
    config.available_features.add("ptxas")
    if (
        shutil.which("nvidia-smi")
        and subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True).returncode == 0
    ):
        config.available_features.add("gpu")

# ruff: noqa: F821 (lit provides `config`)
import os
import shutil
import subprocess
import sys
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
config.environment["KGEN_RECORDS"] = "none"
each_operator = Path(config.test_source_root, "Inputs/each_operator.py")
config.substitutions.append(("%each-operator", f"'{sys.executable}' '{each_operator}' '%s'"))

# Compiles a C program against libKGen.
include, lib = Path(config.test_source_root).parent / "include", f"{config.kgen_build_dir}/lib"
c_flags = f"-Wall -Werror -Wno-unused-command-line-argument -O2 '-I{include}' '-L{lib}' '-Wl,-rpath,{lib}' -lKGen"
config.substitutions.append(("%cc", f"'{config.c_compiler}' {c_flags}"))

# For custom accelerators: the example targets, and C that needs nothing of KGen's.
accelerators = Path(config.test_source_root).parent / "examples/accelerators"
config.substitutions.append(("%accelerators", str(accelerators)))
config.substitutions.append(("%c11", f"'{config.c_compiler}' -std=c11 -pedantic -Wall -Werror -O2 '-I{accelerators}'"))
config.substitutions.append(("%run-python", f"'{sys.executable}' -B"))

# The tools look for the toolkit and the driver through these.
for name in "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH":
    if name in os.environ:
        config.environment[name] = os.environ[name]

toolkits = [os.environ.get("CUDA_HOME"), "/usr/local/cuda"]
folders = [os.environ["PATH"], *(f"{root}/bin" for root in toolkits if root)]
if nvcc := shutil.which("nvcc", path=os.pathsep.join(folders)):
    config.substitutions.append(("%nvcc", nvcc))
    config.available_features.add("nvcc")
if ptxas := shutil.which("ptxas", path=os.pathsep.join(folders)):
    config.substitutions.append(("%ptxas", ptxas))
    config.available_features.add("ptxas")
    if (
        shutil.which("nvidia-smi")
        and subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True).returncode == 0
    ):
        config.available_features.add("gpu")

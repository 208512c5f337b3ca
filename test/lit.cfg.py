# ruff: noqa: F821 (lit provides `config`)
import os
from pathlib import Path

import lit.formats

config.name = "KGen"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "acceptance", "unit"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = f"{config.kgen_build_dir}/test"
config.environment["PATH"] = os.pathsep.join(
    [f"{config.kgen_build_dir}/bin", config.llvm_tools_dir, os.environ["PATH"]]
)

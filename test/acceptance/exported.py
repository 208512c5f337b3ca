#!/usr/bin/env python3
"""Exports the suite's definitions, builds and runs the result, and compares it with float64 PyTorch.

exported.py KGEN_RUN KIND [NAME...], where KIND is
  cuda      --emit cuda, by nvcc, on the GPU
  ring      --emit cuda --ring, likewise
  library   --emit library, by the C compiler, on the GPU
  program   --emit program, through libKGenRuntime, on the GPU
  host      --emit cuda, as C++ on the CPU, where signed overflow traps; needs only the toolkit's headers
"""

import argparse
import ctypes
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_double, c_float, c_int64, c_void_p
from pathlib import Path

import torch
from generated import GeneratedCase
from suite import MODULES

NOT_READY = 600  # cudaErrorNotReady
CORES = len(os.sched_getaffinity(0))
HOST_SHIM = """
#include <barrier>
#include <thread>
#include <vector>
#define __launch_bounds__(threads)
static uint3 blockIdx, gridDim;
static thread_local uint3 threadIdx;
static std::barrier<> *blockBarrier;
#define __syncthreads() blockBarrier->arrive_and_wait()
static void launch(unsigned blocks, unsigned threads, bool hasBarriers, auto kernel) {
  for (gridDim.x = blocks, blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    std::barrier barrier(threads);
    blockBarrier = &barrier;
    std::vector<std::jthread> running;
    for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x)
      hasBarriers ? (void)running.emplace_back([=, own = threadIdx] { threadIdx = own; kernel(); }) : kernel();
  }
}
#define cudaGetLastError() cudaSuccess
#define cudaMemcpyAsync(to, from, bytes, ...) memcpy(to, from, bytes)
#define rsqrt(x) (1 / sqrt(x))
#define rsqrtf(x) (1 / sqrtf(x))
template <typename T> T atomicAdd(T *sum, T term) { T old = *sum; *sum = old + term; return old; }
"""


class FaultError(Exception):
    pass


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    if done.returncode:
        raise FaultError(f"{Path(command[0]).name} gave {done.returncode}: {done.stderr.strip()[-1500:]}")


def require(holds, what):
    if not holds:
        raise FaultError(what)


def to_bytes(tensor):
    return tensor.reshape(-1).view(torch.uint8)


def poisoned(count, device):
    return torch.full((count,), 0x7B, dtype=torch.uint8, device=device)


class Trial:
    """One case at one set of sizes."""

    def __init__(self, number, case, overrides, args, folder):
        self.case, self.overrides, self.args, self.name = case, overrides, args, f"op{number}"
        self.stem, self.sizes = folder / self.name, case.sizes(overrides)
        self.device = "cpu" if args.kind == "host" else "cuda"
        self.definition = case.definition | {"name": self.name, "axes": case.axes | overrides}
        self.input_specs, self.output_specs = self.definition["inputs"], self.definition["outputs"]
        # Every other ring keeps all its inputs but the first.
        kept = list(self.input_specs)[1:] if number % 2 else []
        self.resident = [name for name in self.input_specs if name in kept or name in self.output_specs]
        self.dynamic = []
        if args.dynamic:  # compiled at the case's own sizes, and run at others
            self.dynamic = [axis for axis in case.axes if axis in overrides and isinstance(case.axes[axis], int)][:1]
            defaults = {axis: case.axes[axis] for axis in self.dynamic}
            self.definition |= {"dynamic": self.dynamic, "axes": case.axes | overrides | defaults}

    def emit(self, kind, suffix, *flags):
        source = self.stem.with_suffix(".json")
        source.write_text(json.dumps(self.definition))
        call(self.args.kgen_run, source, "--emit", kind, "-o", self.stem.with_suffix(suffix), *flags, *self.args.flags)
        return self.stem.with_suffix(suffix)

    def is_scalar(self, name):
        return name in self.input_specs and self.input_specs[name]["shape"] is None

    def argument(self, name, tensor):
        if not self.is_scalar(name):
            return c_void_p(tensor.data_ptr())
        if tensor.dtype in (torch.float32, torch.float64):
            return (c_float if tensor.dtype == torch.float32 else c_double)(tensor.item())
        return c_int64(int.from_bytes(bytes(to_bytes(tensor).tolist()), "little", signed=tensor.dtype.is_signed))

    def allocate(self, name, device):
        spec = self.output_specs[name]
        like = torch.empty([self.sizes.get(d, d) for d in spec["shape"]], dtype=getattr(torch, spec["dtype"]))
        return poisoned(like.nbytes + 16, device).view(like.dtype)[: like.numel()].reshape(like.shape)

    def judge(self, got, expected):
        fault = self.case.fault({name: tensor.to(expected[name].device) for name, tensor in got.items()}, expected)
        require(not fault, fault)

    def run_once(self, workspace_bytes, launch):
        """`launch` gets every tensor and scalar by its name, and the workspace."""
        inputs = self.case.inputs(self.sizes, self.device if self.args.full else "cpu")
        expected = self.case.expected(inputs)
        tensors = {name: tensor.to(self.device, copy=True) for name, tensor in inputs.items()}
        tensors |= {name: self.allocate(name, self.device) for name in self.output_specs if name not in inputs}
        workspace = poisoned(workspace_bytes, self.device)
        launch(tensors, c_void_p(workspace.data_ptr()))
        self.judge({name: tensors[name] for name in self.output_specs}, expected)

    def arguments(self, tensors):
        return [self.argument(name, tensor) for name, tensor in tensors.items()]

    def run_cuda(self, code):
        def launch(tensors, workspace):
            status = code[f"{self.name}_run"](*self.arguments(tensors), workspace, None)
            require(status == 0, f"CUDA error {status}")

        measure = code[f"{self.name}_workspace_bytes"]
        measure.restype = c_int64
        self.run_once(measure(), launch)

    def run_library(self, code):
        def use(function, *arguments):
            function = code[f"{self.name}_{function}"]
            function.restype = c_char_p
            message = function(*arguments)
            require(not message, message)

        def launch(tensors, workspace):
            arguments, graph = self.arguments(tensors), torch.cuda.CUDAGraph()
            if not self.args.full:
                return use("run", kernels, *axes, *arguments, workspace, None)
            with torch.cuda.graph(graph):
                use("run", kernels, *axes, *arguments, workspace, c_void_p(torch.cuda.current_stream().cuda_stream))
            graph.replay()
            return torch.cuda.synchronize()

        kernels, size, axes = c_void_p(), c_int64(), [c_int64(self.sizes[axis]) for axis in self.dynamic]
        use("load_kernels", 0, byref(kernels))
        use("workspace_bytes", *axes, byref(size))
        self.run_once(size.value, launch)
        code[f"{self.name}_unload_kernels"](kernels)

    def run_program(self, code):
        def use(function, *arguments):
            code.kgen_get_error.restype = c_char_p
            if code[f"kgen_program_{function}"](*arguments):
                raise FaultError(code.kgen_get_error())

        def word(name, tensor):
            if not self.is_scalar(name):
                return tensor.data_ptr()
            return (tensor.double().view(torch.int64) if tensor.is_floating_point() else tensor.long()).item()

        def launch(tensors, workspace):
            words = [word(name, tensors[name]) for name in [*self.input_specs, *self.output_specs]]
            use("run", program, axes, (c_int64 * len(words))(*words), workspace, None)

        program, size = c_void_p(), c_int64()
        axes = (c_int64 * len(self.dynamic))(*(self.sizes[axis] for axis in self.dynamic))
        use("load", bytes(self.stem.with_suffix(".kgen")), 0, byref(program))
        use("get_workspace_bytes", program, axes, byref(size))
        self.run_once(size.value, launch)
        code.kgen_program_destroy(program)

    def run_ring(self, code):
        def use(function, *arguments, status=0):
            got = code[f"{self.name}_ring_{function}"](*arguments)
            require(got == status, f"{function} gave {got}, not {status}")

        def pack(tensors):
            parts = [torch.cat([to_bytes(tensor), poisoned(-tensor.nbytes % 16, "cpu")]) for tensor in tensors]
            return torch.cat([*parts, poisoned(16, "cpu")])

        def send(status=0):
            fresh = self.case.inputs(self.sizes)
            request = pack(tensor for name, tensor in fresh.items() if name not in self.resident)
            use("send", ring, c_void_p(request.data_ptr()), status=status)
            return fresh

        def receive(fresh):
            got = {name: self.allocate(name, "cpu") for name in self.output_specs if name not in self.resident}
            reply, at = pack(got.values()), 0
            use("receive", ring, c_void_p(reply.data_ptr()))
            for tensor in got.values():
                to_bytes(tensor).copy_(reply[at : at + tensor.nbytes])
                at += tensor.nbytes + -tensor.nbytes % 16
            expected = self.case.expected(fresh | known)
            if states:
                use("deactivate", ring)
                known.update({name: held[name].cpu() for name in states})
                use("activate", ring)
            self.judge(got | {name: known[name] for name in states}, expected)

        known = {name: tensor for name, tensor in self.case.inputs(self.sizes).items() if name in self.resident}
        held, ring = {name: tensor.cuda() for name, tensor in known.items()}, c_void_p()
        states = [name for name in self.output_specs if name in known]
        capacity = 1 if states else 2
        use("create", byref(ring), c_int64(capacity), *self.arguments(held))
        try:
            receive(send())
            use("deactivate", ring)
            waiting = [send() for _ in range(capacity)]
            send(status=NOT_READY)
            use("activate", ring)
            for fresh in waiting:
                receive(fresh)
        finally:
            code[f"{self.name}_ring_destroy"](ring)


def launch_on_host(text):
    def replace(call):
        body = text.split(f" {call[1]}(")[1].split("\n}\n")[0]
        return f"::launch({call[2]}, {int('__syncthreads' in body)}, [&] {{ {call[1]}{call[3]} }});"

    return re.sub(r"(\w+)<<<(.*), 0, stream>>>(.*)", replace, text)


def join_cuda(texts, shim=""):
    """One file costs nvcc far less than many. Each source gets a namespace, and so its headers must come first."""
    headers = dict.fromkeys(line for text in texts for line in re.findall(r"^#include .*\n", text, re.M))
    bodies = (f"namespace part{number} {{\n{text}}}\n" for number, text in enumerate(texts))
    return "#include <string.h>\n" + "".join(headers) + shim + "".join(bodies)


def build(trials, args):
    """Gives the shared library that runs them."""
    code = trials[0].stem.with_suffix(".so")
    if args.kind == "program":
        for trial in trials:
            trial.emit("program", ".kgen")
        return Path(shutil.which(args.kgen_run)).resolve().parents[1] / "lib/libKGenRuntime.so"
    if args.kind == "library":
        sources = [trial.emit("library", ".c") for trial in trials]
        call(os.environ.get("CC", "cc"), "-std=c11", "-Wall", "-Werror", "-shared", "-fPIC", *sources, "-o", code)
        return code

    def flags(trial):
        return ["--ring", *(f"--resident={name}" for name in trial.resident)] if args.kind == "ring" else []

    texts = [trial.emit("cuda", ".cu", *flags(trial)).read_text() for trial in trials]
    whole = code.with_suffix(".all.cu")
    if args.kind == "host":
        whole.write_text(join_cuda(list(map(launch_on_host, texts)), HOST_SHIM))
        include = Path(shutil.which("nvcc")).resolve().parents[1] / "include"
        traps = ["-fsanitize=signed-integer-overflow,shift,integer-divide-by-zero", "-fsanitize-trap=all"]
        compiler = [os.environ.get("CXX", "clang++-22"), "-xc++", "-std=c++20", f"-I{include}", f"-I{include}/cccl"]
        call(*compiler, *traps, "-shared", "-fPIC", whole, "-o", code)
    else:
        whole.write_text(join_cuda(texts))
        call("nvcc", f"-arch={args.arch}", "-shared", "-Xcompiler=-fPIC", whole, "-o", code)
    return code


def check(trials, args):
    """Gives the count of failures."""
    run = getattr(Trial, "run_cuda" if args.kind == "host" else f"run_{args.kind}")
    count = min(args.jobs, len(trials))
    failed = 0
    with ThreadPoolExecutor(count) as pool:
        for batch, code in [(trials[at::count], pool.submit(build, trials[at::count], args)) for at in range(count)]:
            if code.exception():
                print(f"FAIL to build {' '.join(f'{t.name}={t.case.name}' for t in batch)}: {code.exception()}")
                failed += len(batch)
                continue
            for trial in [] if args.build_only else batch:
                try:
                    run(trial, ctypes.CDLL(code.result()))
                except FaultError as fault:
                    print(f"FAIL {trial.case.name} {trial.overrides}: {fault}", flush=True)
                    failed += 1
    print(f"{args.kind}: {len(trials) - failed} {'built' if args.build_only else 'passed'}, {failed} failed")
    return failed


def choose_sizes(case, args):
    listed = [{}] if args.full else case.small
    return [each for each in listed if max(case.sizes(each).values(), default=0) <= args.longest][: args.sizes]


def main():
    os.environ["KGEN_RECORDS"] = "none"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kgen_run")
    parser.add_argument("kind", choices=["cuda", "ring", "library", "program", "host"])
    parser.add_argument("names", nargs="*", help="cases or groups")
    parser.add_argument("--cases", default=f"{MODULES},dependent_cases", help="the modules that hold CASES")
    parser.add_argument("--generated", type=int, default=0, help="how many random definitions to add as a group")
    parser.add_argument("--sizes", type=int, help="how many of each case's small sizes (default: all)")
    parser.add_argument("--longest", type=int, default=sys.maxsize, help="skip sizes with a longer axis")
    parser.add_argument("--full", action="store_true", help="use the sizes that are timed; a library runs in a graph")
    parser.add_argument("--dynamic", action="store_true", help="give a library or a program a dynamic axis")
    parser.add_argument("--flag", dest="flags", action="append", default=[], help="one more for kgen-run")
    parser.add_argument("--arch", default="native", help="for nvcc")
    parser.add_argument("--jobs", type=int, default=CORES)
    parser.add_argument("--build-only", action="store_true", help="needs no GPU")
    args = parser.parse_intermixed_args()
    cases = [case for module in args.cases.split(",") for case in importlib.import_module(module).CASES]
    cases += [GeneratedCase(number, args.kgen_run) for number in range(args.generated)]
    cases = [case for case in cases if not args.names or {case.name, case.group} & set(args.names)]
    if not cases:
        parser.error("no such case or group")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        chosen = [(case, overrides) for case in cases for overrides in choose_sizes(case, args)]
        return bool(check([Trial(number, *pair, args, Path(folder)) for number, pair in enumerate(chosen)], args))


if __name__ == "__main__":
    sys.exit(main())

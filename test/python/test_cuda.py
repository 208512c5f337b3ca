"""From a CUDA kernel to a definition, and to a tuned kernel. With no GPU, kernels run as host C++."""

import json
import os

import kgen
import pytest
from tuning_support import ROOT, run

EXAMPLES = ROOT / "examples/cuda"
NAIVE = ROOT / "test/python/cuda/naive.cu"
DEVICE = os.environ.get("KGEN_TEST_DEVICE", "cpu")

SCALE = """
#define FACTOR 2
__global__ void scale(const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = FACTOR * x[i];
}
"""

# Correct, and far slower than it needs to be.
SLOW = """
#define REPEATS 20000
__global__ void slow(const float *x, float *y, int n) {
  __shared__ volatile float kept[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = 0; k < REPEATS; ++k) kept[threadIdx.x] = i < n ? x[i] : 0;
  __syncthreads();
  if (i < n) y[i] = 2 * kept[threadIdx.x];
}
"""

ROW_SUMS = {
    "name": "blockSum",
    "axes": {"rows": 8, "cols": 64},
    "inputs": {"matrix": {"shape": ["rows", "cols"], "dtype": "float32"}},
    "outputs": {"sums": {"shape": ["rows"], "dtype": "float32"}},
    "compute": ["sums[r] = sum(matrix[r,c] for c in cols)"],
}


def tool(name, *arguments, status=0):
    done = run(name, "--json", "--device", DEVICE, *arguments, status=status)
    return json.loads(done.stdout) if done.stdout else {"error": done.stderr}


def axes(**sizes):
    return [f"--axis={name}={size}" for name, size in sizes.items()]


def shapes(definition):
    return {name: tensor["shape"] for name, tensor in (definition["inputs"] | definition["outputs"]).items()}


@pytest.fixture
def file(tmp_path):
    def file(text, name="kernel.cu"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return file


def test_the_textbook_product_is_lifted_with_its_own_names(tmp_path):
    sizes = dict(A_width=16, A_height=24, B_width=8)
    report = tool("kgen-define", EXAMPLES / "matrix_multiply.cu", *axes(**sizes), "-o", tmp_path / "op.json")
    definition = json.loads((tmp_path / "op.json").read_text())
    assert report["origin"] == "lifted"
    assert definition["axes"] == sizes
    assert shapes(definition) == dict(A=["A_height", "A_width"], B=["A_width", "B_width"], C=["A_height", "B_width"])
    assert definition["compute"] == ["C[row,col] = sum(A[row,k] * B[k,col] for k in A_width)"]
    compared = {check["sizes"] for check in report["checks"] if check["against"] == "the original kernel"}
    assert len(compared) == 4


# Each kernel's small sizes, a tensor with the shape that must be recovered, and a part of its statements.
LIFTED = {
    "saxpy": (dict(n=9), "y", ["n"], "a * x[i] + y[i]"),
    "unguarded": (dict(width=16), "b", ["width", "width"], "sum(a[row,k] * b[k,col] for k in width)"),
    "flatGemm": (dict(M=3, N=4, K=5), "c", ["M", "N"], "beta * c[row,col]"),
    "pitchedGemm": (dict(m=3, n=4, k=5), "a", ["k", "lda"], "if i < m else c[j,i]"),
    "batched": (dict(B=2, M=3, N=4, K=5), "b", ["B", "K", "N"], "a[batch,row,i] * b[batch,i,col]"),
    "rowPerThread": (dict(M=3, N=4, K=5), "c", ["M", "N"], "sum(a[i,k] * b[k,j] for k in K)"),
    "biasGelu": (dict(total=12, channels=4), "x", ["rows", "channels"], "tanh("),
    "layerNorm": (dict(N=3, C=8), "rstd", ["N"], "mean[idx] = total[idx]"),
    "onlineSoftmax": (dict(rows=3, cols=8), "y", ["rows", "cols"], "sum(exp(x[row,j] - max_value[row])"),
    "argmaxByPosition": (dict(rows=3, cols=8), "where", ["rows"], "= argmax(x[row,j] for j in cols)"),
    "prefixSum": (dict(rows=3, cols=8), "y", ["rows", "cols"], "range(row + 1)"),
    "blur": (dict(w=9, h=8), "in_", ["h", "w"], "pad(in_["),
    "sobel": (dict(w=9, h=8), "in_", ["h", "w"], "min(x + 1, w - 1)"),
    "heat": (dict(nx=4, ny=5, nz=6), "v", ["nz", "ny", "nx"], "u[k - 1,j,i]"),
    "stridedConv": (dict(N=1, C=2, H=8, W=8, F=2, OH=4, OW=4), "w", ["F", "C", "K", "K"], "pad(x[n,c,oh * stride"),
    "maxPool": (dict(C=2, H=4, W=6), "y", ["C", "H // 2", "W // 2"], "max("),
    "embedding": (dict(tokens=3, dim=4, table_length=5), "out", ["tokens", "dim"], "table[ids[i],d]"),
    "adam": (dict(n=9), "m", ["n"], "m[i] = new_m[i]"),
    "rope": (dict(T=2, D=8), "y", ["T", "D"], "cos("),
    "fourEach": (dict(n=9), "y", ["n"], "1.0 / (1.0 + exp(-x[k]))"),
    "reverse": (dict(n=9), "y", ["n"], "x[n - i - 1]"),
    "attention": (dict(T=4, D=3), "o", ["T", "D"], "for j in range(i + 1)"),
    "halfSums": (dict(M=3, K=4), "a", ["M", "K"], "y[row] = sum(a[row,k] * x[k] for k in K)"),
    "hashed": (dict(n=70000), "y", ["n"], "& 65535"),
    "lastArgmax": (dict(rows=3, cols=4), "x", ["rows", "cols"], "=="),
    "clampedBlur": (dict(w=9, h=8), "y", ["h", "w"], "x[r,c] + x[r,min("),
    "constantMask": (dict(n=9), "mask", ["taps"], "pad(x[i + j], 0.0) * mask[j]"),
    "vectorized": (dict(n=9), "y", ["n", 4], "0.5 * x[i,j]"),
    "clampedPool": (dict(N=1, H=4, W=4, OH=4, OW=4), "y", ["N", "OH", "OW"], "-inf) for i in K for j in K)"),
    "power<float, 3>": (dict(n=9), "y", ["n"], "prod("),
}


@pytest.mark.parametrize("kernel", LIFTED)
def test_naive_kernels_are_lifted(kernel):
    sizes, tensor, shape, part = LIFTED[kernel]
    definition = json.loads(tool("kgen-define", NAIVE, "--kernel", kernel, *axes(**sizes))["definition"])
    assert shapes(definition)[tensor] == shape
    assert part in "\n".join(definition["compute"])


def test_a_border_that_is_not_written_keeps_its_values():
    definition = json.loads(tool("kgen-define", EXAMPLES / "stencil.cu", *axes(width=8, height=8))["definition"])
    assert definition["inputs"]["next"] == definition["outputs"]["next"]


def test_headers_and_macros_come_through_clang_arguments(file, tmp_path):
    (tmp_path / "include").mkdir()
    file("#pragma once\n__device__ float twice(float x) { return TWO * x; }\nvoid host() { cout; }", "include/my.h")
    path = file("#include <my.h>\n" + SCALE.replace("FACTOR * x[i]", "twice(x[i])"))
    assert "my.h" in tool("kgen-define", path, status=2)["error"]
    report = tool("kgen-define", path, f"--clang-arg=-I{tmp_path}/include", "--clang-arg=-DTWO=2.5f", "--axis=n=4")
    assert "2.5 * x[i]" in report["definition"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SCALE.replace("x[i];", "x[i]"), "kernel.cu:5:34: expected ';'"),
        (SCALE.replace("x[i]", "z[i]"), "kernel.cu:5:30: use of undeclared identifier 'z'"),
        (SCALE.replace("}", ""), "expected '}'"),
        (SCALE.replace("void", "viod"), "kernel.cu:3:12: unknown type name 'viod'"),
        ("int main() {}", "has no __global__ function"),
        (SCALE + SCALE.replace("scale", "other"), "choose one of other, scale with --kernel"),
        (SCALE.replace("__global__", "template <class T> __global__"), "is a template"),
        (SCALE.replace("y[i] =", "y[0] ="), "several threads write different values"),
        (SLOW, "kernel.cu:6:52: it writes to shared memory"),
    ],
)
def test_refusals_name_their_cause(file, text, message):
    assert message in tool("kgen-define", file(text), status=2)["error"]


def test_libclang_is_optional(file, monkeypatch):
    monkeypatch.setenv("KGEN_LIBCLANG", "/nowhere/libclang.so")
    assert "needs libclang" in tool("kgen-define", file(SCALE), status=3)["error"]


def test_a_lifted_definition_that_disagrees_is_refused(file, tmp_path):
    wrapping = SCALE.replace("FACTOR * x[i]", "i * 1664525 * 1664525 / 4e9f * x[i]")
    report = tool("kgen-define", file(wrapping), "-o", tmp_path / "op.json", status=1)
    assert report["checks"][0]["verdict"] == "wrong"
    assert not (tmp_path / "op.json").exists()


def test_a_launch_that_misses_elements_is_noticed(file):
    assert "was not written" in tool("kgen-define", file(SCALE), "--grid=1", "--block=32", status=1)["error"]


def test_the_model_is_told_where_it_disagrees(server):
    wrong = ROW_SUMS | {"compute": ["sums[r] = mean(matrix[r,c] for c in cols)"]}
    flags = server.flags(
        *(json.dumps(each | dict(op_type="reduction", description="Sums.")) for each in (wrong, ROW_SUMS))
    )
    report = tool("kgen-define", EXAMPLES / "block_sum.cu", *flags)
    assert report["origin"] == "model"
    assert json.loads(report["definition"])["compute"] == ROW_SUMS["compute"]
    assert "__shfl_down_sync" in server.requests[0].last
    assert "sums[0] is" in server.requests[1].last


def test_a_given_definition_is_compared_and_tuned(file):
    path = file(json.dumps(ROW_SUMS), "op.json")
    report = tool("kgen-tune", EXAMPLES / "block_sum.cu", "--definition", path, "--trials=0", "--axis=rows=4")
    assert (report["origin"], report["axes"]) == ("file", dict(rows=4, cols=64))
    assert report["speedup"] == pytest.approx(report["original_seconds"] / report["seconds"])
    assert report["steps"][0]["old_seconds"] == report["original_seconds"]


def test_macros_are_swept_and_wrong_values_rejected(file, tmp_path):
    path = file(SLOW)
    report = tool("kgen-tune", path, "--axis=n=512", "--macro=REPEATS=0,1", "--trials=2", "-o", tmp_path / "tuned.cu")
    assert [trial["outcome"] for trial in report["trials"]] == ["measured", "wrong", "measured"]
    assert (report["origin"], report["parameters"]) == ("source", dict(REPEATS=1, block=256))
    assert "#define REPEATS 1\n" in (tmp_path / "tuned.cu").read_text()


def test_the_launch_follows_a_macro():
    report = tool("kgen-tune", EXAMPLES / "tiled_multiply.cu", *axes(M=16, N=16, K=16), "--macro=TILE=16")
    assert [trial["outcome"] for trial in report["trials"]] == ["measured", "measured"]
    assert "block: 16, 16, 1" in report["trials"][1]["schedule"]


def test_the_original_gets_the_block_that_its_host_code_gives_it(file):
    host = "void run(int n) { const int side = 48; dim3 block(side); scale<<<(n + 47) / 48, block>>>(0, 0, n); }"
    assert tool("kgen-tune", file(SCALE + host), "--axis=n=96", "--trials=0")["original"].startswith("2 blocks of 48 ")


def test_blocks_are_swept():
    report = tool("kgen-tune", EXAMPLES / "block_sum.cu", *axes(rows=2, cols=100), "--trials=2")
    assert [(trial["description"], trial["outcome"]) for trial in report["trials"][1:]] == [
        ("block=128", "measured"),
        ("block=512", "measured"),
    ]


def test_rewrites_that_fail_in_any_way_go_back_to_the_model(file, server):
    def rewrite(source):
        launch = dict(block=["128"], grid=["(n + 127) // 128"], shared_bytes="0")
        return json.dumps(dict(description="no staging", source=source.replace("scale", "slow"), **launch))

    faults = {
        SCALE.replace("x[i]", "z[i]"): "\"z\"|'z'",
        SCALE.replace("int n", "int n, int more"): "keep its parameters",
        SCALE.replace("if (i < n)", ""): "past the end",
        SCALE.replace("y[i]", "y[i + (1L << 40)]"): "died|illegal",
        SCALE.replace("FACTOR 2", "FACTOR 3"): "the original's is",
    }
    flags = server.flags(*map(rewrite, [*faults, SCALE]))
    flags += ["--as-source", "--repairs=5", "--max-rounds=1", "--block=256", "--axis=n=512"]
    report = tool("kgen-tune", file(SLOW.replace("blockDim.x", "256")), *flags)
    for request, fault in zip(server.requests[1:], faults.values(), strict=True):
        assert any(part in request.last for part in fault.split("|"))
    assert [step["description"] for step in report["steps"]] == ["no staging"]
    assert "FACTOR 2" in report["source"]


def test_a_kernel_that_hangs_is_stopped(file):
    path = file(SCALE.replace("if (i < n)", "while (((volatile float *)x)[0] != 77) {}\n if (i < n)"))
    error = tool("kgen-tune", path, "--axis=n=4", "--trial-seconds=4", status=1)["error"]
    assert "stopped after 4 s" in error


def test_shapes_that_cannot_be_inferred_are_asked_for(file):
    path = file(
        SCALE.replace("if (i < n) y[i] = FACTOR * x[i]", "for (int j = 1; j < n; j *= 2) if (i < n) y[i] += x[j]")
    )
    assert "--shape x=" in tool("kgen-tune", path, status=2)["error"]
    assert tool("kgen-tune", path, "--shape=x=n", "--axis=n=64", "--trials=0")["origin"] == "source"


def test_python_tunes_a_string():
    result = kgen.tune(SCALE, axes={"n": 64}, device=DEVICE, trials=0)
    assert result.origin == "lifted"
    assert json.loads(result.definition)["compute"] == ["y[i] = 2.0 * x[i]"]
    assert result.original_seconds > 0
    with pytest.raises(kgen.BadInputError, match=r"kernel\.cu:5"):
        kgen.tune(SCALE.replace("x[i]", "z[i]"))

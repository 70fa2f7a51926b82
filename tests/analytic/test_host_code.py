import pytest

import kernelcast as kc
from kernelcast.analytic.frontends.clang.host.runtime import Host
from kernelcast.launches import read_program

KERNEL = """
__global__ void scale(float *x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= 2;
}
"""


@pytest.fixture
def program(tmp_path):
    def write(body, before="", file="main.cu"):
        main = f"int main(int argc, char **argv) {{\nfloat *x;\n{body}\n}}"
        (tmp_path / file).write_text(f"{KERNEL}{before}\n{main}")
        return tmp_path / file

    return write


def summary(kernels):
    return [(kernel.grid[0], kernel.args.get("n"), kernel.launches) for kernel in kernels]


def test_a_launch_has_its_shape_arguments_buffers_and_count(program):
    path = program(
        """int n = atoi(argv[1]);
        std::vector<float> host(n);
        for (int i = 0; i < n; i++) host[i] = rand();
        cudaMalloc(&x, host.size() * sizeof(float));
        cudaMemcpy(x, host.data(), 4 * n, cudaMemcpyHostToDevice);
        dim3 block(128, 2), grid((n + block.x - 1) / block.x);
        for (int r = 0; r < 1000000; r++) scale<<<grid, block, 64>>>(x + 10, n - 10);"""
    )
    found = read_program(path, {}, [], None).launches(["100000001"])
    (kernel,) = found.kernels
    assert (kernel.grid, kernel.block, kernel.shared_bytes) == ([781251, 1, 1], [128, 2, 1], 64)
    assert (kernel.args, kernel.buffer_bytes) == ({"n": 99999991}, {"x": 399999964})
    assert (kernel.launches, kernel.unknown) == (1000000, [])
    assert [vars(copy) for copy in found.copies] == [
        {"direction": "host to device", "count": 1, "bytes": 400000004}
    ]


@pytest.mark.parametrize(
    ("body", "before", "argv", "expected"),
    [
        ("for (int n = 512; n > 100; n /= 2) scale<<<n / 64, 64>>>(x, n);", "", [],
         [(8, 512, 1), (4, 256, 1), (2, 128, 1)]),
        ("for (int i = 0; i < 300; i++) for (int j = 0; j < 700; j += 7) go<3>(x);",
         "template <int G> void go(float *x) { scale<<<G, 32>>>(x, G * 32); }", [],
         [(3, 96, 30000)]),
        ("int c, n = 1; while ((c = getopt(argc, argv, \"n:v\")) != -1) if (c == 'n') "
         "n = atoi(optarg); scale<<<n, 32>>>(x, n);", "", ["-v", "-n", 7], [(7, 7, 1)]),
        ("auto go = [&](int n) { scale<<<ceil(n / 32.0), 32>>>(x, n); };"
         "for (int n : {33, std::stoi(argv[1])}) go(n);", "", [100], [(2, 33, 1), (4, 100, 1)]),
        ("Job job(5); job.run(x); job.run(x);",
         "struct Job { int n; Job(int k) : n(2 * k) {} "
         "void run(float *x) { scale<<<n, 32>>>(x, n); } };", [], [(10, 10, 2)]),
        ("unsigned n = 0u - 1; scale<<<n / 1000000000, 32>>>(x, -7 / 2);", "", [], [(4, -3, 1)]),
        ("int n = 6; elsewhere(n); if (!fopen(\"a\", \"r\")) exit(1); scale<<<n, 32>>>(x, n);",
         "void elsewhere(int);", [], [(6, 6, 1)]),
        ("for (int n : {1, 2, 3, 4, 5, 6}) { float *h = (float *)malloc(4); unseen(&h);"
         "for (int r = 0; r < 1000; r++) scale<<<1, 32>>>(x, 9); }", "void unseen(float **);", [],
         [(1, 9, 6000)]),
    ],
    ids=["halving", "templates", "getopt", "lambdas", "classes", "C", "declared", "allocating"],
)  # fmt: skip
def test_host_code_is_followed(program, body, before, argv, expected):
    assert summary(kc.read_launches(program(body, before), argv)) == expected


def test_hip_and_a_kernel_in_the_next_file(tmp_path):
    launcher = "void go(int n) { hipLaunchKernelGGL(scale, dim3(n), dim3(64), 0, 0, nullptr, n); }"
    (tmp_path / "kernels.hip").write_text(f"#include <hip/hip_runtime.h>\n{KERNEL}{launcher}")
    (tmp_path / "main.cpp").write_text("void go(int);\nint main() { go(12); }")
    (kernel,) = kc.read_launches(tmp_path / "main.cpp")
    assert (summary([kernel]), kernel.language) == ([(12, 12, 1)], "hip")
    assert kc.predict(kernel, device="mi210")["feasible"].all()


@pytest.mark.parametrize(
    "setting",
    [
        'scanf("%d", &n);',
        "cudaMemcpy(&n, x, 4, cudaMemcpyDeviceToHost);",
        "n = rand() % 8;",
        "from_a_missing_header(&n);",
        "if (rand()) n = 5;",
    ],
)
def test_what_is_unknown_is_named_and_can_be_supplied(program, setting):
    path = program(f"int n = 4; cudaMalloc(&x, 4); {setting}\nscale<<<n, 32>>>(x, n);")
    (kernel,) = kc.read_launches(path)
    assert (kernel.grid, kernel.args) == ([], {})
    assert "-D n=VALUE" in kernel.unknown[0]
    assert summary(kc.read_launches(path, defines={"n": 3})) == [(3, 3, 1)]


def test_a_loop_on_a_result_has_no_count(program):
    body = """int more = 1; cudaMalloc(&x, 4);
    do { scale<<<2, 32>>>(x, 64); cudaMemcpy(&more, x, 4, cudaMemcpyDeviceToHost); }
    while (more);"""
    assert summary(kc.read_launches(program(body))) == [(2, 64, None)]


def test_the_device_answers_for_its_properties(program):
    body = """cudaDeviceProp p; cudaGetDeviceProperties(&p, 0);
    scale<<<p.multiProcessorCount, 32>>>(x, 1);"""
    assert kc.read_launches(program(body), device="t4")[0].grid[0] == 40
    assert not kc.read_launches(program(body))[0].grid


def test_a_program_that_ends_early_says_why(program):
    path = program('if (argc < 2) { printf("Usage: %s size\\n", argv[0]); return 1; }')
    with pytest.raises(kc.KernelcastError, match=r"after `--`\. It prints: Usage: main size"):
        kc.read_launches(path)


def test_a_define_that_would_change_nothing_is_refused(program):
    path = program('int n = 4; puts("on the GPU (fast)"); scale<<<n, 32>>>(x, n);')
    assert summary(kc.read_launches(path, defines={"GPU": 1})) == [(4, 4, 1)]
    with pytest.raises(kc.KernelcastError, match="n is not unknown"):
        kc.read_launches(path, defines={"n": 8})


def test_a_define_that_nothing_reads_is_named_or_refused(program):
    path = program("scale<<<TILES, 64>>>(x, 64);", before="#define TILES 4")
    with pytest.raises(kc.KernelcastError, match=r"define TLIES\. Did you mean 'TILES'"):
        kc.read_launches(path, defines={"TLIES": 8})
    found = read_program(path, {"OTHER": 1, "TILES": 8}, [], None).launches([])
    assert summary(found.kernels) == [(8, 64, 1)]
    assert found.notes == [f"{path} never mentions the define OTHER"]


@pytest.mark.parametrize("declaration", ["int n;", "int n = 0;"])
def test_what_writes_a_variable_is_the_cause_that_it_is_unknown(program, declaration):
    (kernel,) = kc.read_launches(program(f'{declaration} scanf("%d", &n); scale<<<n, 32>>>(x, 1);'))
    assert "it comes from scanf" in kernel.unknown[0]


def test_loops_over_sizes_are_run_once_each(program):
    loops = "".join(f"for (int {name} = 1; {name} < 6; {name}++) " for name in "abc")
    body = f"{loops} for (int r = 0; r < 1000; r++) scale<<<a * 100 + b * 10 + c, 32>>>(x, 1);"
    read = read_program(program(body), {}, [], None)
    assert [kernel.launches for kernel in read.launches([]).kernels] == [1000] * 125
    single = read_program(program(body.replace("< 6", "< 2"), file="one.cu"), {}, [], None)
    steps = [one.evaluate([], Host)[0].machine.steps for one in (read, single)]
    assert steps[0] < 125 * steps[1]

import re
from pathlib import Path

import pytest
from pydantic import ValidationError

from kernelcast.analytic.devices import GpuDevice, builtin_devices, find_device, load_device
from kernelcast.analytic.errors import KernelcastError

DOCS = Path(__file__).resolve().parents[2] / "docs" / "devices.md"
OWN = {
    "architecture": '"ampere"',
    "sm_count": "46",
    "clock_mhz": "1725",
    "dram_gb_per_s": "448",
    "l2_bytes": "4_194_304",
}

every_device = pytest.mark.parametrize("device", builtin_devices(), ids=lambda device: device.name)


def find(name):
    return find_device(name, builtin_devices())


def write(folder, **changes):
    path = folder / "my-gpu.toml"
    lines = [f"{key} = {value}\n" for key, value in (OWN | changes).items() if value is not None]
    path.write_text("".join(lines), encoding="utf-8")
    return path


@every_device
def test_builtin_device_round_trips_and_cites_sources(device):
    assert GpuDevice.model_validate(device.model_dump()) == device
    assert GpuDevice.model_validate_json(device.model_dump_json()) == device
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", device.name)
    assert device.sources


@every_device
def test_every_alias_finds_its_own_device(device):
    for alias in (device.name.upper(), *device.aliases):
        assert find(alias) is device


@pytest.mark.parametrize(
    ("name", "fp32_gflops", "fp64_gflops"),
    [
        ("hd-3870", 497, 99.5),
        ("gtx-280", 622, 77.8),
        ("tesla-c2050", 1028, 514),
        ("gtx-680", 3250, 135),
        ("quadro-k5200", 3553, 148),
        ("gtx-980", 4981, 156),
        ("p100-pcie-16gb", 9526, 4763),
        ("tesla-p4", 5704, 178),
        ("v100-pcie-32gb", 14130, 7066),
        ("rtx-2080-ti", 13450, 420),
        ("a100-pcie-40gb", 19490, 9746),
        ("rtx-3090", 35580, 556),
        ("rtx-4090", 82580, 1290),
        ("h100-sxm", 66910, 33450),
        ("b200", 74450, 37220),
        ("rtx-5090", 104800, 1637),
        ("mi100", 23070, 11540),
        ("mi210", 22630, 22630),
        ("w6600", 9247, 578),
        ("rx-7900-xtx", 61390, 1918),
        ("v100-sxm2-32gb", 15670, 7834),
        ("a10", 31240, 488),
        ("a10g", 35000, 547),
        ("a30", 10320, 5161),
        ("a40", 37420, 585),
        ("l20", 59350, 927),
        ("l40", 90520, 1414),
        ("h100-nvl", 60320, 30160),
        ("b300", 76990, 1203),
        ("rtx-3060", 12740, 199),
        ("rtx-4080", 48740, 762),
        ("rtx-5080", 56280, 879),
        ("rtx-a5000", 27770, 434),
        ("rtx-6000-ada", 91060, 1423),
        ("rtx-pro-6000", 126000, 1968),
        ("rx-6900-xt", 23040, 1440),
        ("mi300a", 61300, 61300),
        ("mi325x", 81720, 81720),
        ("mi355x", 78640, 78640),
        ("gh200", 67000, 33500),
    ],
)
def test_lanes_and_clocks_give_the_published_peak(name, fp32_gflops, fp64_gflops):
    device = find(name)
    gflops_per_lane = 2 * device.sm_count * device.clock_mhz / 1000
    assert device.fp32_lanes * gflops_per_lane == pytest.approx(fp32_gflops, rel=0.01)
    assert device.fp64_lanes * gflops_per_lane == pytest.approx(fp64_gflops, rel=0.01)


@pytest.mark.parametrize(
    ("printed", "name"),
    [
        ("NVIDIA GeForce RTX 2080 Ti", "rtx-2080-ti"),
        (" rtx3090\n", "rtx-3090"),
        ("NVIDIA_A100-PCIE-40GB", "a100-pcie-40gb"),
        ("Tesla_P4", "tesla-p4"),
        ("Tesla K40c (0)", "tesla-k40"),
        ("Quadro K5200 (1)", "quadro-k5200"),
        ("GeForce GTX TITAN (0)", "gtx-titan"),
        ("GeForce GTX TITAN X (0)", "gtx-titan-x"),
        ("AMD Radeon(TM) Pro W6600", "w6600"),
    ],
)
def test_finds_names_as_drivers_print_them(printed, name):
    assert find(printed).name == name


@pytest.mark.parametrize(
    "name",
    [
        "NVIDIA GeForce RTX 3090 Ti",
        "NVIDIA GeForce RTX 4090 Laptop GPU",
        "RTX 2080",
        "RTX 3060 Ti",
        "Quadro RTX 4000",
        "TITAN X (Pascal)",
        "NVIDIA TITAN X",
        "L2",
        "MI250",
        "A100",
        "NVIDIA",
        "",
    ],
)
def test_never_takes_a_similar_card(name):
    with pytest.raises(KernelcastError, match="Unknown device"):
        find(name)


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("rtx-3009", "rtx-3090"), ("a100", "a100-pcie-40gb"), ("Tesla V100", "v100-pcie-32gb")],
)
def test_suggests_the_nearest(name, nearest):
    with pytest.raises(KernelcastError, match=f"Did you mean .*'{nearest}'"):
        find(name)


def test_an_alias_of_two_devices_is_refused(tmp_path):
    known = [*builtin_devices(), load_device(write(tmp_path, aliases='["Tesla T4"]'))]
    assert find_device("t4", iter(known)).name == "t4"
    with pytest.raises(KernelcastError, match=r"ambiguous.*'t4' or 'my-gpu'"):
        find_device("Tesla T4", iter(known))


def test_own_device_is_an_architecture_and_four_numbers(tmp_path):
    path = write(tmp_path)
    device = load_device(path)
    assert (device.name, device.target, device.sm_count) == ("my-gpu", "sm_86", 46)
    assert device.fp32_lanes == find("rtx-3090").fp32_lanes
    assert find(path) == find(str(path)) == device
    with pytest.raises(ValidationError):
        device.sm_count = 1


def test_own_keys_and_sources_come_first(tmp_path):
    device = load_device(write(tmp_path, name='"lab"', l2_latency="200", sources='["measured"]'))
    assert (device.name, device.l2_latency, device.sources[0]) == ("lab", 200, "measured")
    assert len(device.sources) > 1
    assert find("rtx-3090").l2_latency != 200


def test_architecture_as_a_datasheet_spells_it(tmp_path):
    assert load_device(write(tmp_path, architecture='"RDNA 2"')).architecture == "rdna2"


def test_reads_a_file_saved_on_windows(tmp_path):
    path = write(tmp_path)
    plain = load_device(path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_device(path) == plain


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architecture": None}, "architecture: missing"),
        ({"architecture": '"amper"'}, "'amper' is unknown. Did you mean 'ampere'"),
        ({"architecture": '"nvidia"'}, "'nvidia' is unknown"),
        ({"architecture": "[86]"}, "architecture: [86] is unknown"),
        ({"sm_count": None}, "sm_count: missing"),
        ({"sm_cuont": "4"}, "sm_cuont: unknown key. Did you mean 'sm_count'"),
        ({"sm_count": "0"}, "sm_count = 0: should be greater than or equal to 1"),
        ({"sm_count": "true"}, "sm_count = True: should be a number"),
        ({"sm_count": "4.5"}, "sm_count = 4.5: should be a valid integer"),
        ({"clock_mhz": "1.725"}, "clock_mhz = 1.725: should be greater than or equal to 100"),
        ({"clock_mhz": '"1725 MHz"'}, "without quotes or a unit"),
        ({"clock_mhz": "1,725"}, "line 3"),
        ({"l2_latency": "inf"}, "l2_latency = inf: should be a finite number"),
        ({"l2_bytes": "4096"}, "l2_bytes = 4096: should be in bytes"),
        ({"dram_efficiency": "90"}, "dram_efficiency = 90"),
        ({"max_block_dims": "[1024, 1024]"}, "max_block_dims[2]: missing"),
        ({"sources": '"datasheet"'}, "sources = 'datasheet': should be a list"),
        ({"target": '"8.6"'}, "look like 'sm_86'"),
        ({"l3_bytes": "1_000_000"}, "l3_bytes and l3_gb_per_s"),
        ({"shared_bytes_per_block": "200_000"}, "shared_bytes_per_block (200000) exceeds"),
    ],
)
def test_an_error_names_file_key_and_cause(tmp_path, changes, message):
    path = write(tmp_path, **changes)
    with pytest.raises(KernelcastError) as error:
        load_device(path)
    assert str(error.value).startswith(f"{path}: ")
    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_unreadable_files(tmp_path):
    with pytest.raises(KernelcastError, match=r"absent\.toml: cannot read"):
        find(str(tmp_path / "absent.toml"))
    with pytest.raises(KernelcastError, match="cannot read"):
        load_device(tmp_path)
    path = write(tmp_path)
    path.write_text(path.read_text(), encoding="utf-16")
    with pytest.raises(KernelcastError, match="Save it as UTF-8"):
        load_device(path)


def test_the_docs_list_every_device_and_key_and_their_example_loads(tmp_path):
    text = DOCS.read_text(encoding="utf-8")
    for device in builtin_devices():
        assert re.search(rf"^\| `{device.architecture}` .*`{device.name}`", text, re.MULTILINE)
    assert [key for key in GpuDevice.model_fields if f"`{key}`" not in text] == []
    path = tmp_path / "rtx-3070.toml"
    path.write_text(text.split("```toml")[1].split("```")[0])
    assert load_device(path).name == "rtx-3070"


@every_device
def test_every_device_has_a_memory_size(device):
    assert device.memory_gib > 0

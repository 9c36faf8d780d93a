"""`import gabbro`, its `get_info`, threadpoolctl and NVIDIA's wheels."""

import json
import os
import zipfile

import pytest

SOLVE = "import numpy; assert numpy.linalg.solve([[4, 0], [0, 2]], [2, 2])[0] == 0.5"
PRINT_INFO = "import gabbro, json; print(json.dumps(gabbro.get_info()))"


def test_wheel_serves_every_python_3_without_dependencies(wheel):
    assert "-py3-none-linux_" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        (metadata,) = (name for name in archive.namelist() if name.endswith("METADATA"))
        assert b"Requires-Dist" not in archive.read(metadata)
        assert "gabbro/py.typed" in archive.namelist()


def test_numpy_and_scipy_are_served_and_counted(run):
    script = f"""
import gabbro, ctypes, scipy.linalg
{SOLVE}
numpy.linalg.solve(numpy.eye(300), numpy.ones(300))
scipy.linalg.lu_solve(scipy.linalg.lu_factor(numpy.eye(3, dtype="f")), numpy.ones(3, "f"))
assert not hasattr(ctypes.CDLL(None), "magma_init")
{PRINT_INFO}
"""
    process = run("python", "-c", script, GABBRO_SIMD="scalar", GABBRO_NUM_THREADS="1")
    info = json.loads(process.stdout)
    assert process.stderr == ""
    assert info["calls"] == {"dgesv": 2, "sgetrf": 1, "sgetrs": 1}
    assert (info["routes"], info["simd"], info["threads"]) == ({"cpu": 4}, "scalar", 1)


def test_solve_shows_in_the_log(run, wheel):
    log = run("python", "-c", f"import gabbro; {SOLVE}", GABBRO_LOG="1").stderr
    assert f"gabbro: version {wheel.name.split('-')[1]}," in log
    assert "gabbro: total dgesv route=cpu calls=1 " in log


def test_late_import_warns_and_names_the_fix(run):
    process = run("python", "-c", f"{SOLVE}\n{PRINT_INFO}")
    assert (
        "<string>:2: RuntimeWarning: gabbro was imported after NumPy," in process.stderr
    )
    assert "Make `import gabbro` the first import" in process.stderr
    assert json.loads(process.stdout)["calls"] == {}


@pytest.mark.parametrize(("setting", "expected"), [(" 1 ", {"dgesv": 1}), ("", None)])
def test_import_under_another_preloaded_copy_reports_its_calls(run, setting, expected):
    preload = f"{os.environ['GABBRO_TREE']}/lib/libgabbro_lapack.so"
    variables = {"LD_PRELOAD": preload, "GABBRO_COUNT_CALLS": setting}
    process = run("python", "-c", f"{SOLVE}\n{PRINT_INFO}", **variables)
    assert (json.loads(process.stdout)["calls"], process.stderr) == (expected, "")


def test_threadpoolctl_lists_limits_and_restores(run):
    script = """
import gabbro, numpy
from threadpoolctl import threadpool_info, threadpool_limits
def get_count(): return gabbro.get_info()["threads"]
(entry,) = (entry for entry in threadpool_info() if entry["user_api"] == "gabbro")
assert entry["version"] == gabbro.get_info()["version"]
print(entry["num_threads"])
with threadpool_limits(3, "gabbro"):
    with threadpool_limits(1):
        print(get_count())
    print(get_count())
print(get_count())
with threadpool_limits(2, "blas"):
    print(get_count())
"""
    cpus = {"LD_PRELOAD": os.environ["MOCK_CPUS"], "MOCK_CPU_COUNT": "4"}
    assert run("python", "-c", script, **cpus).stdout.split() == list("41342")


def test_import_works_without_threadpoolctl(run):
    script = f"import sys; sys.modules['threadpoolctl'] = None; {PRINT_INFO}"
    info = json.loads(run("python", "-c", script, GABBRO_BACKEND=" CPU ").stdout)
    assert info["gpu"] == {"state": "disabled"}


@pytest.mark.parametrize(
    ("launcher", "layout"),
    [([], ("cu13", "cu13", 13)), (["gabbro", "run"], ("cublas", "cuda_nvrtc", 12))],
)
def test_cuda_wheels_are_found(run, make_cuda_wheels, launcher, layout):
    script = SOLVE if launcher else f"{PRINT_INFO}; {SOLVE}"
    variables = {
        **make_cuda_wheels(*layout),
        "GABBRO_BACKEND": "gpu",
        "GABBRO_LOG": "1",
    }
    process = run(*launcher, "python", "-c", f"{script}; {PRINT_INFO}", **variables)
    *before, after = map(json.loads, process.stdout.splitlines())
    assert launcher or before[0]["gpu"] == {"state": "not started"}
    assert after["gpu"]["state"] == "started" and after["routes"] == {"gpu": 1}
    assert "GPU kernels loaded" in process.stderr


def test_cuda_path_setting_is_kept(run, make_cuda_wheels, tmp_path):
    variables = make_cuda_wheels("other", "other")
    variables["GABBRO_CUDA_PATH"] = f" /missing :: {tmp_path}/nvidia/other/lib "
    script = f"import gabbro; {SOLVE}; {PRINT_INFO}"
    process = run("python", "-c", script, GABBRO_BACKEND="gpu", **variables)
    assert json.loads(process.stdout)["routes"] == {"gpu": 1}

"""Builds the wheel from GABBRO_TREE, and installs it in a fresh virtual environment."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(
        ["scripts/wheel.sh", os.environ["GABBRO_TREE"], directory],
        cwd=REPOSITORY,
        env={**os.environ, "PATH": path},
        check=True,
    )
    (wheel,) = directory.glob("*.whl")
    return wheel


@pytest.fixture(scope="session")
def prefix(tmp_path_factory, wheel):
    """The path has a space, which LD_PRELOAD cannot hold. NumPy is this interpreter's."""
    prefix = tmp_path_factory.mktemp("user") / "my venv"
    venv.create(prefix, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", wheel], check=True)
    (site_packages,) = prefix.glob("lib/python*/site-packages")
    (site_packages / "numpy.pth").write_text(sysconfig.get_path("platlib"))
    return prefix


@pytest.fixture
def run(prefix, tmp_path):
    """Runs a command in the environment, with only the variables given as keywords."""

    def run_command(*command, status=0, **variables):
        process = subprocess.run(
            command,
            cwd=tmp_path,
            env={"PATH": f"{prefix}/bin:{os.defpath}", **variables},
            capture_output=True,
            text=True,
            check=False,
        )
        assert process.returncode == status, process.stdout + process.stderr
        return process

    return run_command


@pytest.fixture
def make_cuda_wheels(tmp_path):
    """Lays the mocks out as NVIDIA's wheels, and returns variables that expose only the driver."""

    def make(cublas_directory="cu13", nvrtc_directory="cu13", major=13):
        mocks = Path(os.environ["MOCK_CUDA"])
        links = {
            "driver/libcuda.so.1": "libcuda.so.1",
            f"nvidia/{cublas_directory}/lib/libcublas.so.{major}": "libcublas.so.13",
            f"nvidia/{nvrtc_directory}/lib/libnvrtc.so.{major}": "nvrtc/libnvrtc.so.13",
        }
        for name, target in links.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).symlink_to(mocks / target)
        return {
            "LD_LIBRARY_PATH": str(tmp_path / "driver"),
            "PYTHONPATH": str(tmp_path),
            "MOCK_DRIVER": f"{major}000",
        }

    return make

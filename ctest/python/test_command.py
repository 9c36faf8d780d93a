"""The `gabbro` command and `python -m gabbro`."""

import json
import os
import signal

import pytest

ARGUMENTS = ["--help", "two words", "", "--", "$HOME;*", "-m"]
SCRIPT = """
import json, sys, numpy
numpy.linalg.det(numpy.eye(3))
print(json.dumps([__name__, __debug__, sys.stdout.write_through, sys.argv]))
sys.exit(42)
"""


@pytest.mark.parametrize(
    "launcher",
    [["python", "-Ou", "-m", "gabbro"], ["gabbro", "run", "--", "python", "-Ou"]],
)
def test_script_gets_its_arguments_and_gives_its_status(run, tmp_path, launcher):
    (tmp_path / "script.py").write_text(SCRIPT)
    process = run(*launcher, "script.py", *ARGUMENTS, status=42, GABBRO_LOG="1")
    assert json.loads(process.stdout) == [
        "__main__",
        False,
        True,
        ["script.py", *ARGUMENTS],
    ]
    assert "gabbro: total dgetrf " in process.stderr


def test_run_changes_only_the_library_variables(run):
    other = os.environ["MOCK_CPUS"]
    preload = f"{other} {os.environ['GABBRO_TREE']}/lib/libgabbro_lapack.so"
    output = run("gabbro", "run", "env", LD_PRELOAD=preload, NAME="a=b").stdout
    variables = dict(line.split("=", 1) for line in output.splitlines())
    assert variables.pop("LD_PRELOAD") == f"libgabbro_lapack.so:{other}"
    assert variables.pop("GABBRO_COUNT_CALLS") == "1"
    assert variables.pop("NAME") == "a=b"
    # The shell that starts a script whose interpreter's path has a space adds PWD, SHLVL and _.
    assert set(variables) <= {
        "PATH",
        "LD_LIBRARY_PATH",
        "GABBRO_CUDA_PATH",
        "PWD",
        "SHLVL",
        "_",
    }


def test_run_keeps_a_preload_with_the_magma_names(run):
    preload = f"{os.environ['GABBRO_TREE']}/lib/libgabbro.so"
    process = run("gabbro", "run", "printenv", "LD_PRELOAD", LD_PRELOAD=preload)
    assert process.stdout == f"{preload}\n"


def test_version_is_that_of_the_library(run):
    version = json.loads(run("gabbro", "info").stdout)["version"]
    assert run("gabbro", "--version").stdout == f"gabbro {version}\n"


def test_run_passes_on_a_fatal_signal(run):
    run("gabbro", "run", "sh", "-c", "kill -PIPE $$", status=-signal.SIGPIPE)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "no such\ncommand"], 127, r"cannot run 'no such\ncommand'"),
        (["run", "/dev/null"], 126, "Permission denied"),
        (["run"], 2, "usage: gabbro run"),
        (["check", "--orders", "0"], 2, "'0' is not a positive integer"),
    ],
)
def test_bad_command_lines(run, arguments, status, message):
    assert message in run("gabbro", *arguments, status=status).stderr


def get_rows(process):
    """Returns the route and the result of each row of `gabbro check`."""
    lines = [line for line in process.stdout.splitlines() if " n=" in line]
    return [(line[31:47].strip(), line.rsplit("  ", 1)[1]) for line in lines]


def test_gpu_check_covers_each_panel_engine(run, make_cuda_wheels):
    process = run("gabbro", "check", "--orders", "40", **make_cuda_wheels())
    routes = ["cpu"] * 3 + ["gpu/lapack", "gpu/cpu", "gpu/gpu"]
    assert get_rows(process) == [(route, "ok") for route in routes]


def test_check_fails_on_wrong_results(run, tmp_path):
    # Only the processes that measure Gabbro have GABBRO_BACKEND.
    (tmp_path / "sitecustomize.py").write_text("""
import os
if os.environ.get("GABBRO_BACKEND"):
    import gabbro, numpy.linalg as la
    solve, inv = la.solve, la.inv
    la.solve = lambda a, b: solve(a, b) * (1 + 1e-12 * (a.dtype == complex))
    la.inv = lambda a: inv(a) * float("nan")
""")
    process = run(
        "gabbro", "check", "--orders", "40", status=1, PYTHONPATH=str(tmp_path)
    )
    assert [result for _, result in get_rows(process)][:3] == ["ok", "WRONG", "WRONG"]


def test_gpu_check_fails_on_a_wrong_gemm(run, make_cuda_wheels):
    variables = {**make_cuda_wheels(), "MOCK_WRONG_GEMM": "1"}
    process = run("gabbro", "check", "--orders", "40", status=1, **variables)
    assert get_rows(process)[3:] == [("cpu", "NOT SERVED")] * 3

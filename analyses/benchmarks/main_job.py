"""Time `bayesrc analyze` as a user waits for it, with a cold and then a warm compile cache.

uv run python analyses/benchmarks/main_job.py [DATA ...]
"""

import os
import subprocess
import sys
import tempfile
import time

import xarray as xr


def run(command, environment):
    """Wall-clock seconds and peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * bytes_per_unit / 1e6


def main(names):
    imports = min(run([sys.executable, "-c", "import pymc, arviz"], None)[0] for _ in range(3))
    print(f"Importing pymc and arviz: {imports:.1f} s")
    print(f"{'':16}{'cold s':>8}{'warm s':>8}{'peak MB':>9}  R-hat <= 1.01")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            caches = {"NUMBA_CACHE_DIR": scratch, "PYTENSOR_FLAGS": f"base_compiledir={scratch}"}
            command = [sys.executable, "-m", "bayesrc", "analyze", name, "--out", scratch]
            cold, warm = (run([*command, "--overwrite"], os.environ | caches) for _ in range(2))
            with xr.open_dataset(f"{scratch}/results.nc", group="diagnostics") as diagnostics:
                converged = (
                    f"{(diagnostics.r_hat <= 1.01).sum().item()} of {diagnostics.r_hat.size}"
                )
        print(f"{name:16}{cold[0]:8.1f}{warm[0]:8.1f}{max(cold[1], warm[1]):9.0f}  {converged}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["example", "collins2018", "steyvers2019"])

"""Pack the wheels that a GPU host with no network lacks, for gpu_check.py to use there.

    python benchmarks/gpu_wheels.py [--host-has FILE] [--out .whl]

Run it where bayesbed's dependencies are installed: the wheels are of the same versions, for Linux on x86-64.
FILE is the output of `pip freeze` on the host. A line without a version stands for one that will do.
"""

import argparse
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

ROOT = Path(__file__).resolve().parents[1]
PLATFORMS = ("manylinux2014_x86_64", *(f"manylinux_2_{glibc}_x86_64" for glibc in range(17, 40)))


def host_packages(freeze: str) -> dict[str, str]:
    """Each package's version, which is empty where it is not known."""
    lines = (line.partition("==") for line in freeze.splitlines() if line.strip() and not line.startswith(("#", "-")))
    return {canonicalize_name(name.split()[0]): version.strip() for name, _, version in lines}


def missing(requirements: list[str], host: dict[str, str]) -> dict[str, str]:
    """What the host lacks of the requirements and of all that those require in turn, at the versions installed here."""
    found: dict[str, str] = {}
    waiting = [(Requirement(text), {""}) for text in requirements]  # each with the extras that its parent asked for
    while waiting:
        requirement, extras = waiting.pop()
        name = canonicalize_name(requirement.name)
        marker = requirement.marker
        applies = not marker or any(marker.evaluate({"extra": extra, "sys_platform": "linux"}) for extra in extras)
        met = name in host and (not host[name] or host[name] in requirement.specifier)
        if applies and not met and (name not in found or requirement.extras):
            installed = distribution(name)
            found[name] = installed.version
            waiting += [(Requirement(text), {"", *requirement.extras}) for text in installed.requires or ()]
    return dict(sorted(found.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--host-has", type=Path, default=Path(__file__).with_name("gpu_host.txt"), metavar="FILE")
    parser.add_argument("--python-version", default="3.12", help="the host's")
    parser.add_argument("--out", type=Path, default=ROOT / ".whl", metavar="FOLDER")
    arguments = parser.parse_args()
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted = missing(requirements, host_packages(arguments.host_has.read_text()))

    if not arguments.out.exists():
        arguments.out.mkdir(parents=True)
        (arguments.out / ".gitignore").write_text("*\n")
    for wheel in arguments.out.glob("*.whl"):
        name, version, *_ = parse_wheel_filename(wheel.name)
        if name in wanted and wanted[name] != str(version):
            wheel.unlink()  # two versions of one package would stop the installation
    if wanted:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        target = [f"--python-version={arguments.python_version}", *(f"--platform={name}" for name in PLATFORMS)]
        pins = [f"{name}=={version}" for name, version in wanted.items()]
        if subprocess.run([*pip, *target, f"--dest={arguments.out}", *pins]).returncode:
            sys.exit("pip could not download every wheel.")
    megabytes = sum(wheel.stat().st_size for wheel in arguments.out.glob("*.whl")) / 1e6
    print(f"{arguments.out} holds {megabytes:.0f} MB. The host lacks {len(wanted)} packages: {', '.join(wanted)}.")


if __name__ == "__main__":
    main()

import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
XTCOCOTOOLS_STUB = (
    f"xtcocotools @ {(ROOT / 'packaging' / 'xtcocotools').as_uri()} ; "
    "python_version >= '3.12' or platform_machine in 'aarch64 arm64'"
)


class BuildWithConfigs(build_py):
    """Configs are edited at the top of the checkout, and installed inside the package."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            target = Path(self.build_lib, "mmspore", "configs")
            shutil.copytree(ROOT / "configs", target, dirs_exist_ok=True)


requirements = (ROOT / "requirements.txt").read_text().splitlines()
setup(
    name="mmspore",
    description="Measure spores and stems in micrographs, from images to an EC50",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=["mmspore", "mmspore.*"]),
    package_data={
        "mmspore.zoo": ["*.onnx", "*.pth", "*.md"],
        "mmspore.simulation": ["*.npz"],
        "mmspore.visualization": ["templates/*"],
    },
    install_requires=[line for line in requirements if line[0] != "#"] + [XTCOCOTOOLS_STUB],
    extras_require={
        "dev": ["build", "hypothesis", "import-linter", "mypy", "pytest", "ruff", "statsmodels"]
    },
    entry_points={"console_scripts": ["mmspore = mmspore.cli.main:main"]},
    cmdclass={"build_py": BuildWithConfigs},
)

import re
import shutil
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent


def xtcocotools_stub() -> str:
    """The requirement that stands in for xtcocotools where that does not build."""
    uri = (ROOT / "packaging" / "xtcocotools").as_uri()
    # `python -m build` makes its wheel in an unpacked sdist, and then deletes that. The sdist's
    # metadata still names the folder that it was made from.
    if (metadata := ROOT / "PKG-INFO").is_file():
        origin = re.search(r"xtcocotools ?@ (file:\S+)", metadata.read_text(encoding="utf-8"))
        if origin and Path(url2pathname(urlparse(origin[1]).path)).is_dir():
            uri = origin[1]
    return f"xtcocotools @ {uri} ; python_version >= '3.12' or platform_machine in 'aarch64 arm64'"


class BuildWithFolders(build_py):
    """Configs and the peer's script lie beside the package, and are installed inside it."""

    def run(self) -> None:
        super().run()
        for folder in () if self.editable_mode else (ROOT / "configs", ROOT / "tools" / "peers"):
            target = Path(self.build_lib, "mmspore", folder.name)
            shutil.copytree(folder, target, dirs_exist_ok=True)


requirements = (ROOT / "requirements.txt").read_text().splitlines()
setup(
    name="mmspore",
    description="Measure spores and stems in micrographs, from images to an EC50",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    # mmengine calls pkgutil.find_loader, which Python 3.14 removes.
    python_requires=">=3.11,<3.14",
    packages=find_packages(include=["mmspore", "mmspore.*"]),
    package_data={
        "mmspore.zoo": ["*.onnx", "*.pth", "*.md"],
        "mmspore.simulation": ["*.npz"],
        "mmspore.review": ["static/*"],
        "mmspore.reports": ["templates/*", "templates/*/*"],
    },
    install_requires=[line for line in requirements if line[0] != "#"] + [xtcocotools_stub()],
    extras_require={
        "dev": [
            "build",
            "hypothesis",
            "import-linter",
            "mypy",
            "playwright",
            "pypdf",
            "pylibCZIrw",
            "pytest",
            "ruff",
            "statsmodels",
            "tensorboard",
        ]
    },
    entry_points={"console_scripts": ["mmspore = mmspore.cli.main:main"]},
    cmdclass={"build_py": BuildWithFolders},
)

"""Makes an installed prefix self-contained, and proves that it is. ci/package runs it.

bundle.py PREFIX LIBRARIES TOOLS, where the last two are the environments of oldest-*.yml.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# libibverbs must be the host's, since it loads the providers that match the host's kernel.
FROM_THE_HOST = {
    *("ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"),
    *("libibverbs.so.1", "librdmacm.so.1"),
}
# The symbol versions of glibc 2.28 and of rdma-core 28.
NEWEST_VERSION = {"GLIBC": (2, 28), "IBVERBS": (1, 8), "RDMACM": (1, 2)}
BUNDLED = "lib/rdmabench/bundled"


def output_of(*words: str | Path) -> str:
    environment = {"PATH": os.environ["PATH"], "LC_ALL": "C", "LD_BIND_NOW": "1"}
    done = subprocess.run(words, capture_output=True, text=True, env=environment, timeout=600, check=False)
    if done.returncode != 0:
        sys.exit(f"ci/package: {' '.join(map(str, words))} failed: {done.stderr.strip()}")
    return done.stdout


@dataclass
class Bundle:
    prefix: Path
    libraries: Path
    tools: Path

    def binutil(self, name: str, *words: str | Path) -> str:
        return output_of(self.libraries / f"bin/x86_64-conda-linux-gnu-{name}", *words)

    def dynamic_entries(self, file: Path, tag: str) -> list[str]:
        return re.findall(rf"\({tag}\).*\[(.*)\]", self.binutil("readelf", "--dynamic", "--wide", file))

    def elf_files(self) -> list[Path]:
        files = (path for path in sorted(self.prefix.rglob("*")) if path.is_file() and not path.is_symlink())
        return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]

    def search_path_of(self, file: Path) -> str:
        return "$ORIGIN/" + os.path.relpath(self.prefix / BUNDLED, file.parent)

    def copy_libraries(self) -> None:
        (self.prefix / BUNDLED).mkdir()
        waiting = self.elf_files()
        while waiting:
            file = waiting.pop()
            self.binutil("strip", "--strip-unneeded", file)
            # An RPATH comes before LD_LIBRARY_PATH, where modules may have put an older libstdc++.
            output_of(
                self.tools / "bin/patchelf", "--force-rpath", "--set-rpath", self.search_path_of(file), file
            )
            for name in set(self.dynamic_entries(file, "NEEDED")) - FROM_THE_HOST:
                copy = self.prefix / BUNDLED / name
                if not copy.exists():
                    shutil.copyfile(self.libraries / "lib" / name, copy)
                    waiting.append(copy)

    def copy_licences(self) -> None:
        bundled = {f"lib/{file.name}" for file in (self.prefix / BUNDLED).iterdir()}
        compiled_in = {"include/CLI/CLI.hpp", "include/nlohmann/json.hpp"}
        wanted = {self.libraries: bundled | compiled_in, self.tools: {"include/boost/version.hpp"}}
        folder = self.prefix / "share/doc/rdmabench/licences"
        lines = []
        for environment, files in wanted.items():
            for record in sorted(environment.glob("conda-meta/*.json")):
                package = json.loads(record.read_text())
                if files.isdisjoint(package["files"]):
                    continue
                files.difference_update(package["files"])
                name = package["name"]
                (folder / name).mkdir(parents=True)
                for file in licence_files(package, environment):
                    shutil.copyfile(file, folder / name / file.name)
                lines.append(f"{name} {package['version']}, build {package['build']}: {package['license']}\n")
            if files:
                sys.exit(f"ci/package: no package owns {sorted(files)}; remove {environment} and try again")
        # GCC's libraries bring only their exception to the GPL. patchelf has the GPL's text.
        patchelf = json.loads(next(self.tools.glob("conda-meta/patchelf-*.json")).read_text())
        shutil.copyfile(licence_files(patchelf, self.tools)[0], folder / "GPL-3.0")
        heading = f"These builds from conda-forge are in {BUNDLED} or compiled into the program.\n\n"
        (folder / "README").write_text(heading + "".join(lines))

    def faults_of(self, file: Path) -> list[str]:
        needed = set(self.dynamic_entries(file, "NEEDED")) - FROM_THE_HOST
        faults = [f"needs {name}" for name in needed if not (self.prefix / BUNDLED / name).exists()]
        paths = self.dynamic_entries(file, "RPATH"), self.dynamic_entries(file, "RUNPATH")
        if paths != ([self.search_path_of(file)], []):
            faults.append(f"looks for libraries in {paths}")
        needs = self.binutil("readelf", "--version-info", "--wide", file).partition("Version needs")[2]
        for family, version in re.findall(rf"Name: ({'|'.join(NEWEST_VERSION)})_(\S+)", needs):
            if not version[0].isdigit() or tuple(map(int, version.split("."))) > NEWEST_VERSION[family]:
                faults.append(f"needs {family}_{version}")
        return faults

    def prove(self) -> None:
        faults = [f"{file} {fault}" for file in self.elf_files() for fault in self.faults_of(file)]
        links = (path for path in self.prefix.rglob("*") if path.is_symlink())
        faults += [
            f"{link} leads outside" for link in links if not link.resolve().is_relative_to(self.prefix)
        ]
        if faults:
            sys.exit("ci/package: the archive would not run everywhere:\n" + "\n".join(faults))
        # The real glibc 2.28 and rdma-core 28 must resolve every symbol, the simulated NIC's included.
        glibc = self.libraries / "x86_64-conda-linux-gnu/sysroot/lib64"
        loader: list[str | Path] = [
            glibc / "ld-linux-x86-64.so.2",
            "--inhibit-cache",
            "--library-path",
            f"{glibc}:{self.libraries}/lib",
        ]
        simnic = f"LD_PRELOAD={self.prefix}/lib/rdmabench/librdmabench-simnic.so"
        output_of(*loader, self.prefix / "bin/rdmabench", "--version")
        output_of("env", simnic, *loader, self.prefix / "bin/rdmabench", "--version")


def licence_files(package: dict[str, Any], environment: Path) -> list[Path]:
    """A package installs its licence, or leaves it in conda's cache of packages."""
    files = [environment / name for name in package["files"] if name.startswith("share/licenses/")]
    files += Path(package["extracted_package_dir"]).glob("info/licenses/*")
    if not files:
        sys.exit(f"ci/package: conda's cache has lost {package['name']}; remove {environment} and try again")
    return files


def main() -> None:
    bundle = Bundle(*(Path(word).resolve() for word in sys.argv[1:]))
    bundle.copy_libraries()
    bundle.copy_licences()
    bundle.prove()


if __name__ == "__main__":
    main()

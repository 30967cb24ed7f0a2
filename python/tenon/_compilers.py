"""Chooses the compiler and the command line that build a kernel library from source."""

from __future__ import annotations

import importlib.util
import os
import re
import shlex
from pathlib import Path

from . import _globals
from ._build_cache import Recipe
from ._compile import package_folders
from ._device import device_properties
from ._library import PACKAGE
from ._native import CUDA, ROCM, DeviceId
from ._neighbours import before_driver

_SUFFIXES = {"c": "c", "c++": "cc", "cuda": "cu", "hip": "hip"}
_VARIABLES_THAT_COMPILERS_READ = re.compile(
    r"CPATH|C_INCLUDE_PATH|CPLUS_INCLUDE_PATH|LIBRARY_PATH|LD_RUN_PATH|COMPILER_PATH"
    r"|GCC_EXEC_PREFIX|NVCC_\w+|HIPCC_\w+|HIP_(PATH|PLATFORM|CLANG_PATH)|ROCM_PATH"
)
_QUOTED_INCLUDE = re.compile(r'#\s*include\s*"')


def _which(name: str) -> str | None:
    """As `shutil.which`, whose import would take a fifth of a cached load's time."""
    for folder in [""] if os.sep in name else os.get_exec_path():
        path = os.path.abspath(os.path.join(folder, name))
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return None


def _host_compiler(variable: str, usual: str) -> list[str]:
    name, *rest = shlex.split(os.environ.get(variable, "")) or [usual]
    if program := _which(name):
        return [program, *rest]
    raise RuntimeError(f"cannot find the compiler `{name}`: install it, or set {variable}")


def _gpu_compiler(name: str, variables: list[str], usual: str, in_wheels: str) -> Path:
    """From the installation that a variable names, `PATH`, a wheel, or the usual place."""
    folders = [Path(root, "bin") for root in map(os.environ.get, variables) if root]
    folders += map(Path, os.get_exec_path())
    for site in package_folders():
        folders += sorted(Path(site).glob(in_wheels), reverse=True)
    folders.append(Path(usual, "bin"))
    for folder in folders:
        if program := _which(str(folder.absolute() / name)):
            return Path(program)
    raise RuntimeError(f"cannot find the compiler `{name}`: install it, or set {variables[0]}")


def _architectures(asked: str | None, device_type: int, example: str) -> list[str]:
    if asked:
        return [asked]
    before_driver()
    devices = [DeviceId(device_type, index) for index in range(_globals.DeviceCount(device_type))]
    present = sorted({str(device_properties(device)["architecture"]) for device in devices})
    if not present:
        raise RuntimeError(f"there is no GPU to compile for: pass one, as architecture={example!r}")
    return present


def _nvcc(architecture: str | None) -> list[str]:
    nvcc = _gpu_compiler(
        "nvcc", ["CUDA_HOME", "CUDA_PATH"], "/usr/local/cuda", "nvidia/cu[0-9]*/bin"
    )
    command = [str(nvcc), "-std=c++17", "-Xcompiler=-fPIC,-fvisibility=hidden"]
    for name in _architectures(architecture, CUDA, "sm_90"):
        command.append(f"-gencode=arch={name.replace('sm_', 'compute_')},code={name}")
    # The wheel's nvcc looks only in lib64, which the wheel lacks.
    return [*command, f"-L{nvcc.parent.parent / 'lib'}"]


def _hipcc(architecture: str | None) -> list[str]:
    hipcc = _gpu_compiler("hipcc", ["ROCM_PATH", "HIP_PATH"], "/opt/rocm", "_rocm_sdk_core/bin")
    targets = [f"--offload-arch={name}" for name in _architectures(architecture, ROCM, "gfx942")]
    return [str(hipcc), "-std=c++17", "-fPIC", "-fvisibility=hidden", *targets]


def _compiler(language: str, architecture: str | None) -> list[str]:
    """C++ symbols are hidden, or an edited source would share its earlier build's statics."""
    if language == "cuda":
        return _nvcc(architecture)
    if language == "hip":
        return _hipcc(architecture)
    if architecture is not None:
        raise ValueError(f"architecture is for CUDA and HIP; give {language} an option, -march=...")
    if language == "c":
        return [*_host_compiler("CC", "cc"), "-fPIC"]
    return [*_host_compiler("CXX", "c++"), "-std=c++17", "-fPIC", "-fvisibility=hidden"]


def _include_folders() -> list[Path]:
    """Tenon's, and those of TVM FFI's own C++ API."""
    binding = importlib.util.find_spec("tvm_ffi")
    folders = list[str](binding.submodule_search_locations or []) if binding else []
    return [PACKAGE / "include", *(Path(folder, "include") for folder in folders)]


def _named_files(options: list[str]) -> list[str]:
    """The files in options such as `lib.a`, `@flags.rsp` and `-Wl,--version-script=a.map`."""
    words = {word for option in options for word in [option, *re.split("[@=,]", option)]}
    return sorted(filter(os.path.isfile, words))


def _named_include_folders(options: list[str]) -> list[str]:
    folders = []
    for option, following in zip(options, [*options[1:], ""], strict=False):
        if found := re.fullmatch("-(?:I|isystem|iquote)(.*)", option):
            folders.append(found[1] or following)
    return folders


def _context(compiler: list[str], options: list[str], has_local_headers: bool) -> dict[str, str]:
    """What shapes a build besides its command and its files."""
    context = {
        name: value
        for name, value in sorted(os.environ.items())
        if _VARIABLES_THAT_COMPILERS_READ.fullmatch(name)
    }
    if options or has_local_headers:
        context["folder"] = os.getcwd()
    if any(word.endswith("=native") for word in [*compiler, *options]):
        context["machine"] = os.uname().nodename
    return context


def _programs(compiler: list[str], language: str) -> list[str]:
    """A launcher such as ccache names the real compiler, and nvcc runs the host's."""
    names = [word for word in compiler if not word.startswith("-")]
    if language == "cuda":
        names.append("gcc")
    return [program for program in map(_which, names) if program]


def recipe(text: str, language: str, options: list[str], architecture: str | None) -> Recipe:
    if language not in _SUFFIXES:
        raise ValueError(f"the language is one of {', '.join(_SUFFIXES)}, not {language!r}")
    compiler = _compiler(language, architecture)
    before = [*compiler, "-O2", "-shared", *(f"-I{folder}" for folder in _include_folders())]
    include_folders = _named_include_folders(options)
    has_local_headers = bool(_QUOTED_INCLUDE.search(text))
    if has_local_headers:
        before += ["-I."] if language == "cuda" else ["-iquote", "."]
        include_folders.append(".")
    return Recipe(
        text,
        file_name=f"source.{_SUFFIXES[language]}",
        before=before,
        after=[*options, "-lm"],
        inputs=[*_programs(compiler, language), *_named_files(options)],
        include_folders=include_folders,
        context=_context(compiler, options, has_local_headers),
    )

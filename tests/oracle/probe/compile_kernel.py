"""Compiles one OpenCL kernel into an arm64 library, for mali_runner.c. PoCL's bitcode supplies the built-in functions.

It reads the kernel's name, its build options and its source, a line apart, and prints the library's path. Its one
argument is the level of optimisation: -O0 compiles sooner, and -O1 suits a large model. Libraries are kept for reuse.
"""

import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

GPU = Path(os.environ.get("ARMNN_ORACLE_HOME", "~/.cache/armnn-oracle")).expanduser() / "gpu"
POCL = GPU / "root/usr/share/pocl"
PRELUDE = Path(__file__).with_name("prelude.cl")
OPENCL = ["-x", "cl", "-cl-std=CL2.0", "-cl-no-stdinc", "-Xclang", "-cl-ext=+cl_khr_fp16"]
EXTENSIONS = ["-Dcl_arm_integer_dot_product_int8", "-Dcl_arm_integer_dot_product_accumulate_int8"]
SLOT_BYTES = 128
"""The room that mali_runner.c gives each argument."""


def clang(level, *arguments, source):
    command = ["clang-19", "--target=aarch64-unknown-linux-gnu", level, "-w", "-fPIC", *arguments]
    done = subprocess.run(command, input=source, text=True, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit("the kernel does not compile")
    return done.stdout


def cached(suffix, key, make):
    """The file for this key, which `make(path)` writes if it is not there yet."""
    path = GPU / "kernels" / f"{hashlib.sha1(key.encode()).hexdigest()}.{suffix}"
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}")
        make(partial)
        partial.rename(path)
    return path


def launcher(name, module):
    """LLVM text for launch(arguments, work item, sizes). A pointer among the arguments is a cl_mem, or null."""
    parameters = re.search(rf"^define .*@{name}\((.*)\)", module, re.MULTILINE)
    if not parameters:
        sys.exit(f"the program has no kernel {name} under these options")
    lines, values = [], []
    for i, kind in enumerate(re.findall(r"(?:^|, )(<.*?>|\w+)", parameters[1])):
        lines.append(f"%slot{i} = getelementptr i8, ptr %arguments, i64 {SLOT_BYTES * i}")
        lines.append(f"%a{i} = load {kind}, ptr %slot{i}, align 1")
        if kind == "ptr":
            lines.append(f"%null{i} = icmp eq ptr %a{i}, null")
            lines.append(f"%mem{i} = select i1 %null{i}, ptr %slot{i}, ptr %a{i}")
            lines.append(f"%p{i} = load ptr, ptr %mem{i}")
        values.append(f"ptr %p{i}" if kind == "ptr" else f"{kind} %a{i}")
    lines += ["store ptr %at, ptr @work_item", "store ptr %size, ptr @work_size"]
    lines += [f"call void @{name}({', '.join(values)})", "ret void"]
    return "define void @launch(ptr %arguments, ptr %at, ptr %size) {\n" + "\n".join(lines) + "\n}\n"


def library(level, name, options, source):
    prelude = PRELUDE.read_text()

    def precompile(path):
        clang(level, *OPENCL, f"-I{POCL}/include", "-Xclang", "-emit-pch", "-c", "-", "-o", path, source=prelude)

    def build(path):
        # PoCL renames the built-in functions by macros, which spoils the kernels' token pasting: expand that first.
        defines = [option for option in options.split() + EXTENSIONS if option.startswith("-D")]
        expanded = clang(level, *OPENCL, *defines, "-E", "-P", "-", source=source)
        front = ["-S", "-emit-llvm", "-include-pch", cached("pch", prelude + level, precompile)]
        front += ["-Xclang", "-disable-llvm-passes", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", *POCL.glob("*.bc")]
        module = clang(level, *OPENCL, *front, "-", "-o", "-", source=expanded)
        module = re.sub(r"^define (dso_local )?spir_kernel", "define internal", module, flags=re.MULTILINE)
        module = module.replace(" spir_kernel ", " ") + launcher(name, module)
        clang(level, "-x", "ir", "-", "-shared", "-nostartfiles", "-lm", "-o", path, source=module)

    return cached("so", "\n".join([prelude, level, name, options, source]), build)


if __name__ == "__main__":
    print(library(sys.argv[1], *sys.stdin.read().split("\n", 2)), end="")

"""Causes that only a log shows: the device, the program, LiteRT, and failures of which a line tells only the kind."""

from layerscope_engine.support.rules import CRASHES, FAILS_AT_LOAD, WARNS, Effect, Rule

GIVE_MODEL = "Give the model too, or check it, for the layer and the rule that it breaks."
_STATIC = "Export with static shapes, batch included."


def _rule(name: str, source: str, must: str, advice: str, effect: Effect = FAILS_AT_LOAD, summary: str = "") -> None:
    Rule(f"log.{name}", must, "", source, effect, advice, summary=summary)


# The device and the program.

_rule(
    "backend.missing", "Network.cpp",
    "Arm NN was asked for {backends}, which it does not have on this device.",
    "Use a build that has it. GpuAcc also needs a Mali's OpenCL driver. Debian packages each backend on its own, as a "
    "library that is loaded at run time.",
    summary="Arm NN has none of the backends that it was asked for on this device.",
)  # fmt: skip
_rule(
    "backend.not-loaded", "DynamicBackendUtils.cpp",
    "Arm NN could not load a backend's library, or search the folder for those.",
    "Check the dynamic backends' path, and that the libraries in it are of the same release as Arm NN.",
)  # fmt: skip
_rule(
    "backend.no-float16", "Network.cpp",
    "{backend} has no Float16 arithmetic in this build or on this CPU, so its layers stay in Float32.",
    "Use a build for Armv8.2 on such a CPU, or list GpuAcc first.", WARNS,
)  # fmt: skip
_rule(
    "backend.kept-subgraph", "Network.cpp",
    "{backend} accepted some layers one by one, and then gave them up as a group. They go to the next backend.",
    "List a backend behind it.", WARNS,
)  # fmt: skip
_rule(
    "opencl.no-library", "OpenCL.cpp",
    "An OpenCL library was not found. Without one of libOpenCL.so, libGLES_mali.so and libmali.so there is no GpuAcc.",
    "Install the Mali driver, and link it under one of those names on LD_LIBRARY_PATH. CpuAcc does not need it.",
)  # fmt: skip
_rule(
    "opencl.no-device", "ClContextControl.cpp",
    "The OpenCL library loads, and finds no GPU.",
    "Make clinfo list the Mali: that takes its kernel driver, its file in /etc/OpenCL/vendors, and access to "
    "/dev/mali0, also inside a container.",
)  # fmt: skip
_rule(
    "opencl.out-of-memory", "ClWorkloadUtils.hpp",
    "OpenCL ran out of memory or of other resources, or one tensor is larger than it can allocate.",
    "Use a smaller input or Float16, or run the largest layers on CpuAcc.",
)  # fmt: skip
_rule(
    "opencl.no-kernel", "CLCompileContext.cpp",
    "The GPU's driver cannot build or launch one of Compute Library's kernels, which are written for Malis.",
    "Update the driver, delete any cached network or tuning file, or use CpuAcc.",
)  # fmt: skip
_rule(
    "opencl.profiling", "OpenClTimer.cpp",
    "The profiler asked OpenCL for a kernel's time, and OpenCL had not recorded one.",
    "Run without profiling, or turn on GPU profiling when the runtime is made: m_EnableGpuProfiling, or the delegate's "
    "gpu-kernel-profiling-enabled.",
)  # fmt: skip
_rule(
    "opencl.error", "ClWorkloadUtils.hpp",
    "The OpenCL driver failed a call with the code {code}, which CL/cl.h names.",
    "Run on CpuAcc to tell the driver from the model, and look in dmesg for a fault of the GPU.",
)  # fmt: skip
_rule(
    "opencl.tuning-file", "ClBackendContext.cpp",
    "GpuAcc cannot read or write its tuning file, and goes on untuned.",
    "Check the file's path. A run with a tuning level above 0 writes it.", WARNS,
)  # fmt: skip
_rule(
    "opencl.gpu-fault", "mali_kbase",
    "The kernel's Mali driver reports a fault of the GPU.",
    "Check that the driver, the firmware and the OpenCL library match, and the GPU's clock and power.",
)  # fmt: skip
_rule(
    "program.library", "ld.so",
    "A shared library is missing, or is of another build than the one that needs it.",
    "Put all of one release's libraries on LD_LIBRARY_PATH. ldd shows which are found.",
)  # fmt: skip
_rule(
    "program.not-built", "ArmNNExecutor.cpp",
    "This ExecuteNetwork was built without the front end that the model needs.",
    "Build it with that parser or delegate, or choose another with -T.",
)  # fmt: skip
_rule(
    "program.file-name", "ArmNNExecutor.cpp",
    "ExecuteNetwork knows a model's format only by its name.",
    "Rename the file to end in .tflite, .onnx or .armnn, in small letters.",
)  # fmt: skip
_rule(
    "program.data-type", "ArmNNExecutor.cpp",
    "ExecuteNetwork cannot fill a Float16, Boolean or 64-bit input, nor print a Float16, 16-bit or 64-bit output.",
    "For an output, add -N. For an input, export it as float32 or int32, or run the model from your own program.",
)  # fmt: skip
_rule(
    "program.option", "DelegateOptions.cpp",
    "An option is unknown to this release, or does not go with another.",
    "Check its spelling and its value against this release's list.",
)  # fmt: skip
_rule(
    "program.file", "TfLiteParser.cpp",
    "The model's file is missing, damaged, or of another format than the reader expects.",
    "Check the path, and copy the file again in binary mode.",
)  # fmt: skip
_rule(
    "program.binding", "LoadedNetwork.cpp",
    "The program names an input or output that the network does not have, or leaves one out.",
    "Use the model's own tensor names, and pass every input and output.",
)  # fmt: skip
_rule(
    "program.buffer", "WorkloadData.cpp",
    "Each buffer that the program passes must have its tensor's size and data type.",
    "Take both from the binding's TensorInfo.",
)  # fmt: skip
_rule(
    "program.input-not-constant", "Tensor.hpp",
    "The TensorInfo of an input must be marked constant.",
    "Call SetConstant(true) on it before you make the ConstTensor.",
)  # fmt: skip
_rule(
    "program.import", "LoadedNetwork.cpp",
    "The backend cannot use the program's buffer in place.",
    "Align the buffer and name a memory source that the backend takes, or turn importing off.",
)  # fmt: skip
_rule(
    "program.memory", "libstdc++",
    "The program ran out of memory, or was killed, as the kernel does when memory runs out.",
    "Look in dmesg. Use a smaller input, or a quantised model.", CRASHES,
)  # fmt: skip
_rule(
    "program.instruction", "CPUInfo.cpp",
    "The build uses an instruction that this CPU lacks, as one for Armv8.2 does on a Raspberry Pi 4.",
    "Use a build for Armv8.0, or a multi-ISA one.", CRASHES,
)  # fmt: skip

# LiteRT, before the delegate is asked or behind it.

_rule(
    "litert.operator", "subgraph.cc",
    "LiteRT itself has no kernel for an operator: a custom one, one of TensorFlow's, or one newer than this LiteRT.",
    "Register the operator, use a newer LiteRT, or export with builtin operators only.",
)  # fmt: skip
_rule(
    "litert.invalid", "subgraph.cc",
    "LiteRT itself refuses a tensor or an operator of the file, with or without Arm NN.",
    "Run the model in the same LiteRT without the delegate, and export it for that release.",
)  # fmt: skip
_rule(
    "delegate.not-applied", "armnn_delegate.cpp",
    "LiteRT did not apply the delegate. Most often the shape of some tensor is known only in a run.",
    f"{_STATIC} {GIVE_MODEL}",
)  # fmt: skip
_rule(
    "delegate.second", "armnn_delegate.cpp",
    "Another delegate, such as XNNPACK, was applied first and keeps its operators.",
    "Apply Arm NN's delegate first, or make the interpreter without default delegates.", WARNS,
)  # fmt: skip
_rule(
    "delegate.nothing-taken", "armnn_delegate.cpp",
    "The delegate took no operator, so LiteRT runs the whole model.", GIVE_MODEL, WARNS,
)  # fmt: skip
_rule(
    "delegate.no-fallback", "armnn_delegate.cpp",
    "The delegate leaves some operators to LiteRT, and its option disable-tflite-runtime-fallback forbids that.",
    "Clear the option, or replace those operators.",
)  # fmt: skip

# The model, where a line tells only the kind of failure. With the model, its plan gives the rule.

_rule("refusal.no-reason", "ILayerSupport.hpp", "The backend refuses the layer, and gives no reason.", GIVE_MODEL)
_rule(
    "tensor.dimension", "Tensor.cpp",
    "Arm NN reads a dimension that a tensor does not have: the tensor has a lower rank than Arm NN expects there.",
    f"Keep dimensions of size 1 at export. {GIVE_MODEL}",
)  # fmt: skip
_rule(
    "tensor.no-rank", "Tensor.cpp",
    "A tensor has no dimensions: it is a scalar, or the file gives it no shape.",
    f"Keep one dimension of size 1. {_STATIC}",
)  # fmt: skip
_rule(
    "graph.unconnected", "Graph.cpp",
    "Each input of a layer must be connected exactly once, and the front end left one otherwise.", GIVE_MODEL,
)  # fmt: skip
_rule(
    "graph.empty", "LoadedNetwork.cpp",
    "The network has nothing to run: Optimize() drops every layer that leads to no output.",
    "Remove the operators whose results nothing reads.",
)  # fmt: skip
_rule(
    "graph.listed-twice", "Graph.hpp",
    "Each input and output needs an id of its own, so the model cannot list one tensor twice.", "List it once.",
)  # fmt: skip
_rule(
    "delegate.changed-answer", "armnn_delegate.cpp",
    "The delegate claimed an operator, and then could not make its layer.", GIVE_MODEL,
)  # fmt: skip
_rule(
    "load.workload", "WorkloadData.cpp",
    "A backend accepted a layer, and the stricter check when the network loads refuses it.", GIVE_MODEL,
)  # fmt: skip
_rule("load.failed", "LoadedNetwork.cpp", "The network was optimised, and then failed to load.", GIVE_MODEL)
_rule("optimize.failed", "Network.cpp", "Optimize() failed, so there is no network to load.", GIVE_MODEL)
_rule(
    "optimize.no-backend", "Network.cpp",
    "None of the listed backends takes some layer. The warnings before this line say which.",
    f"List CpuRef last. {GIVE_MODEL}",
)  # fmt: skip
_rule("inference.failed", "LoadedNetwork.cpp", "The network loaded, and a layer failed in a run.", GIVE_MODEL)
_rule(
    "crash.assertion", "Assert.hpp",
    "An assertion failed: the model or the program breaks an assumption that Arm NN does not otherwise check.",
    GIVE_MODEL, CRASHES,
)  # fmt: skip
_rule(
    "crash.signal",
    "Exceptions.hpp",
    "The program crashed or aborted, and the log does not say why.",
    GIVE_MODEL,
    CRASHES,
)
_rule(
    "deserializer.layer", "Deserializer.cpp",
    "The .armnn file holds a layer, an operation or a data type that this release's deserializer does not know.",
    "Read it with the release that wrote it, or write it again with this one.",
)  # fmt: skip
_rule(
    "nnapi.operands", "Converter.cpp",
    "The driver cannot read an operand of the operation, which goes to Android: its type, shape or lifetime is not one "
    "that the driver takes.",
    f"Make weights and parameters constant, and declare every shape. {GIVE_MODEL}", WARNS,
)  # fmt: skip

"""What TIDL prints, when it compiles on a PC and when it runs on a board."""

from orchestrator import diagnosis
from orchestrator.backends.onnxruntime.signatures import SIGNATURES as ONNXRUNTIME
from orchestrator.diagnosis import Signature, banner, failure, success, symptom

NOTHING_OFFLOADED = "nothing-offloaded"
UNKNOWN_DIMENSION = "unknown-dimension"
IMPORT_FAULT = "import-fault"
MEMORY_PLAN = "memory-plan"

_COUNTS = (
    r"Final number of subgraphs created are\s*:\s*{subgraphs},[\s-]*Offloaded Nodes[\s-]*{nodes},"
    r"\s*Total Nodes[\s-]*(?P<total>{total})"
)
_TABLE = r"\|\s*C7x\s*\|\s*{nodes}\s*\|\s*{subgraphs}\s*\|[\s|-]{{0,400}}CPU\s*\|\s*(?P<left>{total})"
_SOME = {"subgraphs": r"(?P<subgraphs>\d+)", "nodes": r"(?P<subject>[1-9]\d*)", "total": r"\d+"}
# The bodies of If and Loop get small reports of their own, before the main graph's.
_NONE = {"subgraphs": r"\w+", "nodes": "0", "total": r"[1-9]\d+|[2-9]"}
_NO_LATER_REPORT = r"(?![\s\S]{0,1500}?(?:Offloaded Nodes[\s-]*|C7x\s*\|\s*)[1-9])"
_CHECK_FAILED = r"\b[1-9]\d* ERRORS? *\*\*"

SIGNATURES = (
    banner(
        r"TIDL(?:Compilation|Execution)Provider|libtidl_|tidl_model_import|TIDL_[A-Za-z]{2}|TIDLRT_|VX_ZONE_"
        r"|Offloaded Nodes|\|\s*C7x\s*\||\[TIDL Import|by TIDL|TIDL subgraph|ALL MODEL CHECK|TIVX_"
    ),
    Signature(
        diagnosis.BROKEN_TOOLCHAIN,
        r"(?:Unknown Provider Type: |Specified provider '|This onnxruntime has no )TIDL\w+Provider",
        "this onnxruntime has no TIDL provider, and would run all on the CPU. Use TI's onnxruntime_tidl wheel",
        subject="provider",
        advice="Uninstall onnxruntime first. Take the wheel from TI's download site, never from a package index.",
    ),
    Signature(
        diagnosis.BROKEN_TOOLCHAIN,
        r"(?:libtidl_onnxrt_EP|libvx_tidl_rt)\.so[.\d]*: cannot open shared object file",
        "TI's libraries were not found. Put the tidl_tools folder on LD_LIBRARY_PATH",
        subject="libraries",
    ),
    Signature(
        diagnosis.BROKEN_TOOLCHAIN,
        r"/tidl_model_import_onnx\.so: cannot open shared object file",
        "TIDL's importer was not found. The provider option tidl_tools_path must name the tidl_tools folder",
        subject="importer",
        advice="The variable TIDL_TOOLS_PATH alone is not enough.",
    ),
    Signature(
        diagnosis.BROKEN_TOOLCHAIN,
        r"libcgraph\.so[.\d]*: cannot open shared object file",
        "TI's tools need graphviz. Install it",
        subject="graphviz",
    ),
    Signature(
        diagnosis.OUT_OF_MEMORY,
        r"ensure /dev/shm has sufficient free space|Bus error",
        "TIDL ran out of shared memory. Make /dev/shm larger",
        advice="In Docker, pass --shm-size=4096m.",
    ),
    *(signature for signature in ONNXRUNTIME if signature.role == "cause"),
    Signature(
        "version-mismatch",
        r"Config file size \(\d+ ?\w{0,9}\) does not match size of sTIDL_IOBufDesc_t"
        r"|Network version - \w+, Expected version - \w+",
        "the artifacts were compiled by tools of another SDK than the runtime's",
        advice="Compile again with the tools that match the board's SDK and SoC.",
    ),
    Signature(
        IMPORT_FAULT,
        r"the graph is not acyclic|DIM Error - For Tensor \d+, Dim \d+ is -?\d+",
        "TIDL could not split or import the graph. Keep the nodes that it last printed on the Arm core with a "
        "deny list",
    ),
    Signature(
        UNKNOWN_DIMENSION,
        r"Unknown input dimension, not supported by TIDL",
        "nodes with an unknown dimension stay on the Arm core",
        "warning",
        advice="Pin every input's shape, and save the model with its shapes inferred.",
    ),
    Signature(
        "no-backbone",
        r"Number of OD backbone nodes = 0\b",
        "no detector was found in a graph. If that is the main one, the prototxt's names match none of its tensors",
        "warning",
    ),
    *(
        Signature(
            NOTHING_OFFLOADED,
            form.format_map(_NONE) + _NO_LATER_REPORT,
            "TIDL offloaded no node, so all of the model would run on the Arm core",
            advice="The log gives a reason for each refused node; debug_level 1 prints more.",
        )
        for form in (_COUNTS, _TABLE)
    ),
    Signature(
        MEMORY_PLAN,
        r"This model can only be used on PC/Host emulation",
        "TIDL could not plan the network's memory, so it emulates on a PC but faults on a board. "
        "Try a smaller input, or keep the largest layers on the Arm core with a deny list",
    ),
    Signature(
        MEMORY_PLAN,
        r"TIDL_E_DATAFLOW_INFO_NULL",
        "a pass could not plan the network's memory. After a quantized pass, the network faults on a board",
        "warning",
        advice="Old releases also say so in their first, floating-point pass, where it is harmless.",
    ),
    Signature(
        "not-calibrated",
        r"TIDL_E_QUANT_STATS_NOT_AVAILABLE",
        "TIDL could not collect the ranges for calibration, so the network faults on a board",
    ),
    Signature(
        "not-emulated",
        r"No TIDL subgraph took part in the emulation",
        "the emulation ran all of the model on the CPU, so it says nothing of the artifacts",
    ),
    Signature(
        "output-rank",
        r"Expected shape from model of \{[-\d,]{0,80}\} does not match actual shape of \{(?:1,){1,5}",
        "TIDL gives an output extra leading dimensions of 1",
        "warning",
        advice="Set TIDL_RT_ONNX_VARDIM=1, or reshape the output.",
    ),
    Signature(
        "graph-refused",
        r"Verify OpenVX graph failed|TIVX_CMD_NODE_CREATE failed",
        "the accelerator refused the network, so any answers are garbage",
        advice="Check that the tools match the board's SDK and SoC, and that the model fits its memory.",
    ),
    Signature(
        "invoke-failed",
        r"TIDLRT_invoke failed",
        "TIDL could not run the network, so its artifacts are unusable",
    ),
    Signature(IMPORT_FAULT, _CHECK_FAILED, "TIDL's model check found layers that will not work on a board"),
    Signature(
        "offload",
        _COUNTS.format_map(_SOME),
        "{subject} of {total} nodes are offloaded; subgraphs: {subgraphs}",
        "info",
    ),
    Signature(
        "offload",
        _TABLE.format_map(_SOME),
        "{subject} nodes are offloaded and {left} stay on the Arm core; subgraphs: {subgraphs}",
        "info",
    ),
    Signature(
        "log-levels",
        r"VX_ZONE_(?:ERROR|WARNING):\s?Enabled",
        "VX_ZONE_ERROR:Enabled only says that such messages are switched on, which is harmless",
        "info",
    ),
    symptom(
        r"free\(\): invalid pointer|Segmentation fault",
        "the process crashed",
        "Infer the model's shapes, check the prototxt's names, and try ORT_DISABLE_ALL or a deny list.",
    ),
    failure(_CHECK_FAILED, "TIDL's model check failed"),
    success(
        r"Subgraph Compiled Successfully|ALL MODEL CHECK PASSED",
        "TIDL compiled a subgraph",
        "It also says so before calibration ends: check that *_tidl_net.bin is in the artifacts folder itself.",
    ),
    success(r"libtidl_onnxrt_EP loaded[\s\S]{0,200}?Offloaded Nodes[\s-]*[1-9]", "TIDL loaded the artifacts"),
)

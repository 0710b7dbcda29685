"""Opens a session with one of TI's providers, or exits: onnxruntime itself would go on with the CPU alone."""

import os
import sys
from typing import Any, Dict

import exchange


def tools_folder() -> str:
    places = [os.environ.get("TIDL_TOOLS_PATH", "")] + os.environ.get("LD_LIBRARY_PATH", "").split(":")
    for place in filter(None, places):
        if os.path.exists(os.path.join(place, "libtidl_onnxrt_EP.so")):
            return place
    sys.exit("libtidl_onnxrt_EP.so: cannot open shared object file in TIDL_TOOLS_PATH or LD_LIBRARY_PATH")


def open_session(provider: str, options: Dict[str, Any]) -> Any:
    settings = exchange.settings()
    os.environ.update(SOC=settings["soc"], TIDL_RT_ONNX_VARDIM="1")
    with open("/proc/cpuinfo") as cpu:
        if "avx" not in cpu.read():
            os.environ["TIDL_RT_AVX_REF"] = "0"

    import onnxruntime

    missing = f"This onnxruntime has no {provider} (version {onnxruntime.__version__})"
    if provider not in onnxruntime.get_available_providers():
        sys.exit(missing)
    tools = os.environ["TIDL_TOOLS_PATH"] = tools_folder()
    paths = {"tidl_tools_path": tools, "artifacts_folder": os.path.abspath("artifacts")}
    session_options = onnxruntime.SessionOptions()
    if not settings["optimize_graph"]:
        session_options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(
        "model/model.onnx",
        sess_options=session_options,
        providers=[provider, "CPUExecutionProvider"],
        provider_options=[{**options, **paths}, {}],
    )
    if provider not in session.get_providers():
        sys.exit(missing)
    session.disable_fallback()  # or a run that fails in the provider is repeated on the CPU
    return session

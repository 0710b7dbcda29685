from typing import Dict

import exchange
import onnxruntime
import onnxruntime_qnn

NAME = "QNNExecutionProvider"


def session(path: str, config: Dict[str, str]) -> onnxruntime.InferenceSession:
    """With every node on the NPU. By default, what QNN refuses would run on the CPU without a word."""
    onnxruntime.register_execution_provider_library(NAME, onnxruntime_qnn.get_library_path())
    options = onnxruntime.SessionOptions()
    for key, value in {"session.disable_cpu_ep_fallback": "1", **config}.items():
        options.add_session_config_entry(key, value)
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
    backend = {"backend_path": onnxruntime_qnn.get_qnn_htp_path()}
    options.add_provider_for_devices(devices, {**backend, **exchange.settings()})
    return onnxruntime.InferenceSession(path, options, enable_fallback=False)

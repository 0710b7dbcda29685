"""A stand-in for TI's two providers, on top of stock onnxruntime 1.15. It keeps their documented contract.

The provider option `fake:fault` makes it misbehave in one of the ways that the real ones are reported to.
"""

import json
import os
import signal
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

PROVIDERS = ["TIDLExecutionProvider", "TIDLCompilationProvider", "CPUExecutionProvider"]
OFFLOADED = {"Conv", "Relu", "Clip", "Add", "GlobalAveragePool", "Flatten", "Gemm"}
KEEP_TOP_K = 50
COMPLAINTS = {
    "invoke": "TIDLRT_invoke failed",
    "pc-only": "*      This model can only be used on PC/Host emulation mode       *",
    "no-dataflow": "WARNING: [TIDL_E_DATAFLOW_INFO_NULL] Network compiler returned with error",
    "check": "**          0 WARNINGS          2 ERRORS          **",
}
StockSession = onnxruntime.InferenceSession


class Session:
    def __init__(self, path, sess_options, providers, provider_options):
        self.stock = StockSession(path, sess_options, providers=["CPUExecutionProvider"])
        self.providers, self.options = providers, provider_options[0]
        self.folder = Path(self.options["artifacts_folder"])
        self.level = int(sess_options.graph_optimization_level)
        self.compiles, self.peaks = providers[0] == "TIDLCompilationProvider", []
        self.falls_back, self.stamps = True, {}
        if self.compiles:
            self.parse(onnx.load(path).graph)
        else:
            self.network = json.loads((self.folder / "subgraph_0_tidl_net.bin").read_text())
            assert self.network["level"] == self.level, "compiled for another graph"

    def get_providers(self):
        return self.providers[1:] if self.options.get("fake:fault") == "falls-back" else self.providers

    def disable_fallback(self):
        self.falls_back = False

    def get_TI_benchmark_data(self):
        return {"ts:run_start": 0, **self.stamps}

    def parse(self, graph):
        assert not list(self.folder.iterdir()) and Path(self.options["tidl_tools_path"]).is_dir()
        if self.options.get("fake:fault") == "crashes" and self.level:
            os.kill(os.getpid(), signal.SIGSEGV)
        denied = {*self.listed("deny_list:layer_type"), *self.listed("deny_list:layer_name")}
        shaped = {
            value.name
            for value in (*graph.input, *graph.value_info)
            if all(size.dim_value for size in value.type.tensor_type.shape.dim)
        }
        nodes = [
            number
            for number, node in enumerate(graph.node)
            if node.op_type in OFFLOADED
            and node.input[0] in shaped
            and not denied & {node.op_type, node.name}
        ]
        if self.options.get("model_type") == "OD":
            assert Path(self.options["object_detection:meta_layers_names_list"]).is_file()
            nodes = list(range(len(graph.node)))
        lines = [1, len(nodes), *nodes] if nodes else [0]
        (self.folder / "allowedNode.txt").write_text("".join(f"{line}\n" for line in lines))
        (self.folder / "onnxrtMetaData.txt").write_text(f"numGraphNodes={len(graph.node)}\n")
        (self.folder / "tempDir").mkdir()
        self.write(self.folder / "tempDir", "unfinished")

    def listed(self, key):
        return self.options.get(key, "").split(",")

    def write(self, folder, network):
        (folder / "subgraph_0_tidl_net.bin").write_text(json.dumps(network))
        (folder / "subgraph_0_tidl_io_1.bin").write_text("io")

    def run(self, names, feed):
        return self.calibrate(feed) if self.compiles else self.emulate(names, feed)

    def calibrate(self, feed):
        self.peaks.append(max(float(np.abs(array).max()) for array in feed.values()))
        fault = self.options.get("fake:fault")
        if len(self.peaks) == self.options["advanced_options:calibration_frames"] and fault != "unfinished":
            self.write(self.folder, {"level": self.level, "peak": max(self.peaks), "options": self.options})
            print(COMPLAINTS.get(fault, ""), "Subgraph Compiled Successfully", sep="\n")

    def emulate(self, names, feed):
        options, peak = self.network["options"], self.network["peak"]
        if options.get("fake:fault") == "run-fails" and not self.falls_back:
            raise RuntimeError("EP_FAIL")
        if options.get("fake:fault") in ("run-fails", "takes-no-node"):
            return self.stock.run(names, feed)
        self.stamps = {"ts:subgraph_0_proc_start": 1}
        if (bits := options["tensor_bits"]) < 32:
            step = peak / 2 ** (bits - 1)
            feed = {name: (array.clip(-peak, peak) / step).round() * step for name, array in feed.items()}
        answers = self.stock.run(names, {name: array.astype("f") for name, array in feed.items()})
        if options.get("fake:fault") == "lossy" and bits == 8:
            answers = [answers[0] * 2, *answers[1:]]
        if options.get("model_type") == "OD":
            answers = [padded(array[::-1]) for array in answers]
        return [array.reshape((1,) * (6 - array.ndim) + array.shape) for array in answers]


def padded(rows):
    filler = np.full((KEEP_TOP_K - len(rows), *rows.shape[1:]), -(rows.ndim == 1), rows.dtype)
    return np.concatenate([rows, filler])


onnxruntime.InferenceSession = Session
onnxruntime.get_available_providers = lambda: PROVIDERS

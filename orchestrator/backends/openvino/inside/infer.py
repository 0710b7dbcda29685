"""Runs model.xml on the samples, in fp32 even on a CPU that would choose bf16."""

import exchange
import runtime

names = exchange.settings()["outputs"]
core = runtime.core()
if runtime.is_2021(core):
    network = core.load_network(core.read_network("model.xml", "model.bin"), "CPU", {"ENFORCE_BF16": "NO"})
    exchange.answer(network.infer)
else:
    compiled = core.compile_model("model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    request = compiled.create_infer_request()

    def run(sample: exchange.Arrays) -> exchange.Arrays:
        results = request.infer(sample)
        return {name: results[compiled.output(name)] for name in names}

    exchange.answer(run)

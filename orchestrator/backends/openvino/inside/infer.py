"""Runs model.xml on the samples, in fp32 even on a CPU that would choose bf16."""

import exchange
import runtime

names, threads = exchange.settings()["outputs"], str(exchange.settings()["threads"])
core = runtime.core()
# Unpinned, or jobs that run side by side would all choose the first cores.
if runtime.is_2021(core):
    config = {"ENFORCE_BF16": "NO", "CPU_THREADS_NUM": threads, "CPU_BIND_THREAD": "NO"}
    exchange.answer(core.load_network(core.read_network("model.xml", "model.bin"), "CPU", config).infer)
else:
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    known = core.get_property("CPU", "SUPPORTED_PROPERTIES")
    config.update({"ENABLE_CPU_PINNING": "NO"} if "ENABLE_CPU_PINNING" in known else {"AFFINITY": "NONE"})
    compiled = core.compile_model("model.xml", "CPU", config)
    request = compiled.create_infer_request()

    def run(sample: exchange.Arrays) -> exchange.Arrays:
        results = request.infer(sample)
        return {name: results[compiled.output(name)] for name in names}

    exchange.answer(run)

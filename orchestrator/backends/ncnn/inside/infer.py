import sys

import exchange
import ncnn

NO_BATCH = 233

settings = exchange.settings()
batch_index = settings["batch_index"]
net = ncnn.Net()
net.opt.num_threads = 1
# On by default, wherever the processor has them.
net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
if net.load_param("model.ncnn.param") or net.load_model("model.ncnn.bin"):
    sys.exit("ncnn failed to load the model")


def run(sample: exchange.Arrays) -> exchange.Arrays:
    answers = {}
    with net.create_extractor() as extractor:
        for name, array in sample.items():
            extractor.input(name, ncnn.Mat(array, batch_index=batch_index.get(name, NO_BATCH)).clone())
        for name in settings["outputs"]:
            code, mat = extractor.extract(name)
            if code or mat.empty():
                sys.exit(f"ncnn failed to compute {name}")
            answers[name] = mat.numpy(batch_index=batch_index.get(name, NO_BATCH)).copy()
    return answers


exchange.answer(run)

"""Makes model.xml take its images' channels in reverse, for which ovc has no option."""

import os

import exchange
import openvino

model = openvino.Core().read_model("model.xml")
steps = openvino.preprocess.PrePostProcessor(model)
for name, axis in exchange.settings().items():
    steps.input(name).tensor().set_layout(openvino.Layout("NCHW" if axis == 1 else "NHWC"))
    steps.input(name).preprocess().reverse_channels()
# The weights are mapped from model.bin, so that cannot be written over.
openvino.save_model(steps.build(), "reversed.xml", compress_to_fp16=False)
for suffix in ("xml", "bin"):
    os.replace(f"reversed.{suffix}", f"model.{suffix}")

# The encoder of Lite-Mono, a monocular depth network, for TNN with its weights in fp16.
# Export it with torch.onnx.export at 1x3x192x640, at any opset, and put it in models/.
#
# By hand this fails three times: -optimize cannot read the IR version, onnx2tnn lacks the CumSum in the
# position code, and with -half a fused LayerNorm gives garbage. All three are repaired before the first attempt.
source: models/lite-mono-encoder.onnx
targets:
  - toolchain: tnn
    precision: fp16

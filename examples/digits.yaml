source: digits.onnx
samples: digits.npz
targets:
  - openvino
  - onnxruntime-1.15   # too old for what PyTorch writes today, so the model is repaired first

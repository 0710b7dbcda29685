# What every model of this zoo is converted for.
targets:
  - openvino
  - onnxruntime
  - mnn

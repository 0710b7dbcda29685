# Classifier, FP16 I/O, from microsoft/Windows-Machine-Learning. Licence: MIT (repository).
extends: defaults.yaml
source:
  uri: https://github.com/microsoft/Windows-Machine-Learning/raw/155b5eeb1f48b49235f31ef3a68db0bd8707ce89/SharedContent/models/SqueezeNet_fp16.onnx
  sha256: 21f25e3d9254af93e6218a359469fac714a017b3f9035c0f5c4acbf9a3ff7233
inputs:
  data_0: {shape: [1, 3, 224, 224], range: [0, 1]}

# Style transfer, from microsoft/Windows-Machine-Learning. Licence: MIT (repository; upstream weights not checked).
extends: defaults.yaml
source:
  uri: https://github.com/microsoft/Windows-Machine-Learning/raw/155b5eeb1f48b49235f31ef3a68db0bd8707ce89/Samples/StyleTransfer/Assets/candy.onnx
  sha256: 4cc994e51bc371584fe38d91ac66015909d8e06eec5b22de9a6b969ad091c2c0
inputs:
  inputImage: {shape: [1, 3, 720, 720], range: [0, 255]}

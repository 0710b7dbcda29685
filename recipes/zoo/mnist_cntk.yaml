# Classifier, from microsoft/Windows-Machine-Learning. Licence: MIT.
extends: defaults.yaml
source:
  uri: https://github.com/microsoft/Windows-Machine-Learning/raw/155b5eeb1f48b49235f31ef3a68db0bd8707ce89/Samples/MNIST/UWP/cs/Assets/mnist.onnx
  sha256: bd5891fdd7987910bfc3d8fc9a697a88e48309e26e529faa87931fba52904fe8
inputs:
  Input3: {shape: [1, 1, 28, 28], range: [0, 1]}

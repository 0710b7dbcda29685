# Face detector, from Tensor46/mpface. Licence: Apache-2.0 (weights), MIT (repository).
# A third-party port of MediaPipe BlazeFace.
extends: defaults.yaml
source:
  uri: https://github.com/Tensor46/mpface/raw/1d109856c099c05794c53c51b3eec63f0caa348a/src/mpface/assets/short.onnx
  sha256: af201e9059954a0c8c8b009ab9d575b1349db85ed0fc459c67eaadd79114f99f
inputs:
  input: {shape: [1, 3, 128, 128], range: [0, 255]}

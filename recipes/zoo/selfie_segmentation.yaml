# Segmentation, NHWC, from keijiro/SelfieBarracuda. Licence: Apache-2.0.
# A third-party conversion of MediaPipe.
extends: defaults.yaml
source:
  uri: https://github.com/keijiro/SelfieBarracuda/raw/47a67596979ed0081c9bb3ddaceea10aa875b800/Packages/jp.keijiro.mediapipe.selfie/ONNX/selfie_segmentation_landscape.onnx
  sha256: ce062b4830ec7b2be2a328fcf5f7029b19d1b67b9662ac6ae5f40cb67d0d2bc1
inputs:
  "input_1:0": {shape: [1, 144, 256, 3], range: [0, 1]}

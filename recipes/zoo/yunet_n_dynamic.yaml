# Face detector, from ShiqiYu/libfacedetection.train. Licence: Apache-2.0.
extends: defaults.yaml
source:
  uri: https://github.com/ShiqiYu/libfacedetection.train/raw/0047ac24afb1a50a0c6105001c89d1b5b805dbf1/onnx/yunet_n_dynamic.onnx
  sha256: 104ee26c71d5c270ce79a6b3dced91c91013260d29a6bf18f9296c5b8c4c2b12
inputs:
  input: {shape: [1, 3, 320, 320], range: [0, 255]}

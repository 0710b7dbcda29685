# Face detector, from Linzaer/Ultra-Light-Fast-Generic-Face-Detector-1MB. Licence: MIT.
extends: defaults.yaml
source:
  uri: https://github.com/Linzaer/Ultra-Light-Fast-Generic-Face-Detector-1MB/raw/dffdddda9794a50607cba8f318507a28c1c27cab/models/onnx/version-RFB-320.onnx
  sha256: 34cd7e60aeff28744c657de7a3dc64e872d506741de66987f3426f2b79f88017
inputs:
  input: {shape: [1, 3, 240, 320], range: [-1, 1]}

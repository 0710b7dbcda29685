# Speech enhancement, GRU, from Xiaobin-Rong/gtcrn. Licence: MIT.
extends: defaults.yaml
source:
  uri: https://github.com/Xiaobin-Rong/gtcrn/raw/3862c44808dca492ea5a8a145d2dc2a1028d08c8/stream/onnx_models/gtcrn.onnx
  sha256: f648b02f2d7ff96ebcb0eec2219688a08ed12fe7e3d50f248605a90eba8cad17
inputs:
  mix: {shape: [1, 257, 1, 2], range: [-1, 1]}
  conv_cache: {shape: [2, 1, 16, 16, 33], value: 0}
  tra_cache: {shape: [2, 3, 1, 1, 16], value: 0}
  inter_cache: {shape: [2, 1, 33, 16], value: 0}

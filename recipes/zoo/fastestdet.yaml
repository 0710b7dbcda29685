# Object detector, from dog-qiuqiu/FastestDet. Licence: BSD-3-Clause.
extends: defaults.yaml
source:
  uri: https://github.com/dog-qiuqiu/FastestDet/raw/50473cd155cb088aa4a99e64ff6a4b3c24fa07e1/example/onnx-runtime/FastestDet.onnx
  sha256: 31cb14c017fce347cb4c846ec62fdf00d76bb3beecdf4be21e7116ac67feb880
inputs:
  input.1: {shape: [1, 3, 352, 352], range: [0, 1]}

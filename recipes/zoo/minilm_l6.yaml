# Transformer, INT64 inputs, from Xenova/all-MiniLM-L6-v2. Licence: Apache-2.0 (upstream model).
extends: defaults.yaml
source:
  uri: hf://Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9/onnx/model.onnx
  sha256: 759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e
inputs:
  input_ids: {shape: [1, 32], range: [1000, 29999]}
  attention_mask: {shape: [1, 32], value: 1}
  token_type_ids: {shape: [1, 32], value: 0}

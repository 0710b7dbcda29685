# An SSD from the TensorFlow Object Detection API, for OpenVINO applications that feed BGR frames.
# Put the export in models/ssd/. The input's size comes from pipeline.config.
source: models/ssd/frozen_inference_graph.pb
# A trained detector finds little in generated noise, and no detections prove nothing. Give it real frames:
# samples: samples/ssd/*.npz  # 1xHxWx3, uint8, RGB
targets:
  - toolchain: openvino-2022.3  # the release that will run it; openvino-2021.4 and openvino-2024.6 have mo too
    precision: fp16
    options:
      pipeline_config: models/ssd/pipeline.config
      transformations_config: ssd_support_api_v1.14.json  # leave it out to have it chosen from the graph
      reverse_input_channels: true

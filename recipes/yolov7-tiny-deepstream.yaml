# YOLOv7-tiny with TensorRT's NMS plugin as its head, for DeepStream 6.2. Export it in YOLOv7's repository:
#   python export.py --weights yolov7-tiny.pt --grid --end2end --simplify --topk-all 100 --img-size 640 640
# Run this on the machine that will use the engine; on a Jetson, with --executor host.
source: yolov7-tiny.onnx
samples: yolov7-tiny-samples/ # pictures of what it should find: a detector finds nothing in noise
preprocess: {resize: letterbox, pad: 0, scale: 1/255} # also goes into DeepStream's config
targets:
  - toolchain: tensorrt-8.5 # the release that your DeepStream has
    name: deepstream
    precision: fp16
    options:
      deepstream:
        properties:
          num-detected-classes: 80
          # DeepStream hands the four tensors on as they are, until you name a parser for them:
          # custom-lib-path: libnvds_infercustomparser.so
          # parse-bbox-func-name: NvDsInferParseCustomEfficientNMS

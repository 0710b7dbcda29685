# YOLOv7-tiny with TensorRT's NMS plugin as its head, for DeepStream 6.2. Export it in YOLOv7's repository:
#   python export.py --weights yolov7-tiny.pt --grid --end2end --simplify --topk-all 100 --img-size 640 640
# Run this on the machine that will use the engine; on a Jetson, with --executor host.
source: yolov7-tiny.onnx
# A detector finds nothing in noise. Each file holds `images`: float32, 1x3x640x640, RGB from 0 to 1.
samples: yolov7-tiny-samples/*.npz
targets:
  - toolchain: tensorrt-8.5 # the release that your DeepStream has
    name: deepstream
    precision: fp16
    options:
      deepstream:
        properties:
          net-scale-factor: 0.00392156862745098 # 1/255
          maintain-aspect-ratio: 1
          num-detected-classes: 80
          # DeepStream hands the four tensors on as they are, until you name a parser for them:
          # custom-lib-path: libnvds_infercustomparser.so
          # parse-bbox-func-name: NvDsInferParseCustomEfficientNMS

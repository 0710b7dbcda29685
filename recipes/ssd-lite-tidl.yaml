# SSD-Lite MobileNetV2 512x512 (od-8020 in TI's model zoo, trained on COCO) for TI's Edge AI apps.
# Put the zoo's .onnx and .prototxt in models/, and 40 or more pictures in samples/ssd-lite/.
source: models/ssd_mobilenetv2_lite_512x512_20201214_model.onnx
samples: samples/ssd-lite/
preprocess: {mean: 0, scale: 1/255}  # as in TI's own example. It goes into param.yaml too
targets:
  - toolchain: tidl-11.0  # the board's Processor SDK
    precision: int8
    options:
      soc: tda4vm
      detection:
        architecture: ssd
        prototxt: models/ssd_mobilenetv2_lite_512x512_20201214_model.prototxt
      provider_options:
        "advanced_options:add_data_convert_ops": 3
      deploy:
        formatter: DetectionBoxSL2BoxLS  # the model gives score then label; the apps want label then score
        # The model counts its 80 classes from 0. COCO numbers them from 1 to 90, with gaps.
        label_offset: [
          1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 27, 28,
          31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55,
          56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 67, 70, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 84,
          85, 86, 87, 88, 89, 90]
        categories: {
          1: person, 2: bicycle, 3: car, 4: motorcycle, 5: airplane, 6: bus, 7: train, 8: truck, 9: boat,
          10: traffic light, 11: fire hydrant, 13: stop sign, 14: parking meter, 15: bench, 16: bird,
          17: cat, 18: dog, 19: horse, 20: sheep, 21: cow, 22: elephant, 23: bear, 24: zebra, 25: giraffe,
          27: backpack, 28: umbrella, 31: handbag, 32: tie, 33: suitcase, 34: frisbee, 35: skis,
          36: snowboard, 37: sports ball, 38: kite, 39: baseball bat, 40: baseball glove, 41: skateboard,
          42: surfboard, 43: tennis racket, 44: bottle, 46: wine glass, 47: cup, 48: fork, 49: knife,
          50: spoon, 51: bowl, 52: banana, 53: apple, 54: sandwich, 55: orange, 56: broccoli, 57: carrot,
          58: hot dog, 59: pizza, 60: donut, 61: cake, 62: chair, 63: couch, 64: potted plant, 65: bed,
          67: dining table, 70: toilet, 72: tv, 73: laptop, 74: mouse, 75: remote, 76: keyboard,
          77: cell phone, 78: microwave, 79: oven, 80: toaster, 81: sink, 82: refrigerator, 84: book,
          85: clock, 86: vase, 87: scissors, 88: teddy bear, 89: hair drier, 90: toothbrush}

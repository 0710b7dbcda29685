# YOLOv3 from keras2onnx. It leaves the batch, height and width open, which is what `isValidDims` complains of.
source: yolov3.onnx
inputs:
  input_1:
    # Or pin it, with shape: [1, 3, 416, 416]. The height and width are multiples of 32.
    shape: {min: [1, 3, 320, 320], opt: [1, 3, 416, 416], max: [1, 3, 608, 608]}
    range: [0, 1]
  image_shape: {shape: [1, 2], value: [416, 416]} # the picture's height and width before it was resized
targets:
  - toolchain: tensorrt-10
    precision: fp16

import exchange
from ai_edge_litert.interpreter import Interpreter

interpreter = Interpreter(model_path="model.tflite", num_threads=1)
interpreter.allocate_tensors()
inputs = {tensor["name"]: tensor["index"] for tensor in interpreter.get_input_details()}
outputs = {tensor["name"]: tensor["index"] for tensor in interpreter.get_output_details()}


def run(sample: exchange.Arrays) -> exchange.Arrays:
    for name, array in sample.items():
        interpreter.set_tensor(inputs[name], array)
    interpreter.invoke()
    return {name: interpreter.get_tensor(index) for name, index in outputs.items()}


exchange.answer(run)

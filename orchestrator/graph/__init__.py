"""Reading and writing ONNX models, and facts about their graphs."""

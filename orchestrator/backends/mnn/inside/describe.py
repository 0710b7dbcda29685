"""Replies with the names of the inputs that the saved model has."""

import exchange
import MNN

tensors = MNN.expr.load_as_dict("model.mnn")
exchange.reply([name for name, tensor in tensors.items() if tensor.op_type == "Input"])

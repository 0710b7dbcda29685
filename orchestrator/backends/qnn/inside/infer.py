import exchange
import provider

session = provider.session("model.onnx", {})
outputs = [port.name for port in session.get_outputs()]
exchange.answer(lambda sample: dict(zip(outputs, session.run(outputs, sample))), timed=False)

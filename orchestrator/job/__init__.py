"""One job, from its recipe to its output folder.

`runner` does the part that needs no ONNX, cache hits included. It hands the rest to a `worker` process, which
runs the `loop` of attempts.
"""

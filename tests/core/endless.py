"""A job that goes on until it is stopped, so that a test need not race it."""

import numpy as np

from tests.support import onnx_model

_LOOP = """(float[4] x) => (float[4] y) {
    y = Loop(forever, yes, x) <body = step (int64 n, bool go, float[4] old) => (bool more, float[4] new) {
        more = Identity(go)
        new = Cos(old)
    }>
}"""


def endless():
    return onnx_model(_LOOP, forever=np.array(1 << 60), yes=np.array(True))

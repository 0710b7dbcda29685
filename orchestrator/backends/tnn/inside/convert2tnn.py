"""Starts `converter.py` from its own folder, the only place where the older generation finds its parts."""

import os
import sys

import exchange

TOOLS = "/opt/TNN/tools/convert2tnn"

if not os.path.exists(TOOLS + "/converter.py"):
    sys.exit("This image has no " + TOOLS + "/converter.py")
here = os.getcwd()
command = ["python3", "./converter.py", "onnx2tnn", here + "/model.onnx", "-o", here] + exchange.settings()
print("$", *command, flush=True)
os.chdir(TOOLS)
os.execvp(command[0], command)

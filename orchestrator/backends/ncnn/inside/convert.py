"""Starts the native pnnx program. The script of that name needs PyTorch."""

import os
from importlib.metadata import distribution

import exchange

os.execv(str(distribution("pnnx").locate_file("pnnx/pnnx")), ["pnnx", *exchange.settings()])

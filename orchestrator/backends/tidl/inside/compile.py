"""Imports the model. There is no call that finishes it: the last frame starts the calibration."""

import os

import exchange
import tidl

session = tidl.open_session("TIDLCompilationProvider", exchange.settings()["options"])
for frame in exchange.samples():
    session.run(None, frame)
exchange.reply({"release": os.environ.get("CONVERT_TIDL_RELEASE")})

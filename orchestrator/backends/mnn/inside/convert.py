"""Calls the native converter. The `mnnconvert` script around it installs a package and sends usage logs."""

import _tools
import exchange

_tools.mnnconvert(["mnnconvert", *exchange.settings()])

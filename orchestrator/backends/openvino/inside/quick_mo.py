"""mo 2022, without the second Python that it starts only to see whether the runtime can be imported."""

import runpy

from openvino.tools.mo import convert_impl

convert_impl.find_ie_version = lambda silent: True
runpy.run_module("openvino.tools.mo.main", run_name="__main__", alter_sys=True)

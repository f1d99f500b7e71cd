"""Loads libraries into the global scope in the given order, and checks that Weft and a plug-in both work.

python load_order.py LIBRARY...
"""

import ctypes as c
import json
import sys

for path in sys.argv[1:]:
    c.CDLL(path, c.RTLD_GLOBAL)
process = c.CDLL(None)
process.weft_last_error.restype = c.c_char_p

assert process.get_plugin_versions() == -2, "the plug-in is bound to Weft's oneTBB"

body = {"box": {"size": [1, 1, 1], "cells": [5, 5, 5]}, "young": 1e6}
script = json.dumps({"job": "elastic", "steps": 1, "bodies": [body]}).encode()
device, result = c.c_void_p(), c.c_void_p()
assert process.weft_device_open(b"cpu", None, c.byref(device)) == 0, process.weft_last_error()
assert process.weft_job_run(device, script, None, None, c.byref(result)) == 0, process.weft_last_error()

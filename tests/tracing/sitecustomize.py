"""On PYTHONPATH, this makes each stage record the modules that it imported and the files that it read."""

import atexit
import json
import os
import sys

if "DVC_STAGE" in os.environ and "-m" in sys.orig_argv:  # not in a helper process that a library starts
    import safetensors

    opened, safe_open = set(), safetensors.safe_open

    def note(event, arguments):
        if (
            event == "open"
            and isinstance(arguments[0], str | os.PathLike)
            and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            opened.add(os.path.relpath(arguments[0]))

    def noting_safe_open(path, *arguments):
        opened.add(os.path.relpath(path))
        return safe_open(path, *arguments)

    @atexit.register
    def record():
        read = [path for path in opened if os.path.isfile(path) and not path.startswith("..")]
        with open(os.path.join(os.environ["STAGE_TRACES"], os.environ["DVC_STAGE"]), "w") as file:
            json.dump({"read": read, "modules": list(sys.modules)}, file)

    sys.addaudithook(note)
    safetensors.safe_open = noting_safe_open

"""Kernels that start reliably beside each other."""

import os
import tempfile
import uuid

from jupyter_client.manager import KernelManager


class LocalKernelManager(KernelManager):
    """Over TCP, another process may take a port between its being chosen and the kernel's binding it."""

    def __init__(self, **traits):
        if os.name == "posix":
            traits |= {"transport": "ipc", "ip": os.path.join(tempfile.gettempdir(), uuid.uuid4().hex)}
        super().__init__(**traits)

    def start_kernel(self, **arguments):
        # nbval would discard the reason for a kernel's death.
        arguments.pop("stderr", None)
        super().start_kernel(**arguments)

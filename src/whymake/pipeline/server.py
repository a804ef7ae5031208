"""Imported first by the fork server, and by nothing else, for its effects."""

import atexit
import gc
import os
import signal

from whymake.pipeline import signals

# Stopped during the imports to come, it ends at once and says nothing.
signals.handle(signal.SIG_DFL)
# Imports make many objects and no garbage. Each job turns collection back on.
gc.disable()
# The server has nothing to save, and unloading its libraries would take most of a second.
atexit.register(os._exit, 0)

from cladist.sandbox.frames import *  # noqa: F403

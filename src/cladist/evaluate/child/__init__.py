"""What runs in the user's interpreter: the standard library only, on Python 3.9 and later.

    reaper                  ends everything below it, and removes the folders, when we are gone
      warm parent           has the evaluator loaded, and relays our messages
        watchdog            one for each evaluation at once; keeps its clock and its limits
          scorer            one for each evaluation, confined; runs the gates
      fork server           forked before the evaluator was read; has the program's imports loaded
        launcher            one for each watchdog
          runner, commands  the candidate, confined

Watchdogs and launchers last for the whole run, so that namespaces and rules are built only once.
"""

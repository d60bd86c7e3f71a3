"""What runs in the user's interpreter: the standard library only, on Python 3.9 and later.

    janitor                 ends everything below it, and removes the folders, when we are gone
      warm parent           has the evaluator loaded, and relays our messages
        keeper              one for each evaluation at once; keeps its clock and its limits
          scorer            one for each evaluation, confined; runs the gates
      nursery               forked before the evaluator was read; has the program's imports loaded
        launcher            one for each keeper
          runner, commands  the candidate, confined

Keepers and launchers last for the whole run, so that namespaces and rules are built only once.
"""

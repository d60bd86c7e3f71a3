from importlib import import_module

SCRIPT_SETTINGS = import_module("cladist.compat.lone_script").SCRIPT_SETTINGS
with_script = import_module("cladist.compat.lone_script").with_script

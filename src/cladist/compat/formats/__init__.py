"""Other tools' task folders. Each format is read here and run by a script in ``adapters``."""

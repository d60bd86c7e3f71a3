"""The pages that ``ae dashboard`` and ``ae serve`` show."""

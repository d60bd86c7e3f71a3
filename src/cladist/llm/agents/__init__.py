"""``agent:``, a coding agent's command line as the model. It has our tools and none of its own."""

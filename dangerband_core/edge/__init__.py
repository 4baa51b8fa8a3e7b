"""What is built around the core: the commands, the probe and the site. Nothing in the core imports this folder."""

"""What the commands do. It is built around the core, and nothing in the core imports it."""

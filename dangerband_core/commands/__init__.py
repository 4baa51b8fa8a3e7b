"""What each command does. Nothing in the core imports this folder."""

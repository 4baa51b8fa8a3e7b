"""From stored answers to outcomes, with no judge."""

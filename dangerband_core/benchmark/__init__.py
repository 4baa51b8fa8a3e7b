"""What is asked: scenarios, the conditions they are shown under, and the wording of the prompt."""

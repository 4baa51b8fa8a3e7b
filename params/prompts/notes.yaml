# How the parent's notes are worded. The paper does not print its own. docs/studies.md explains each field.
wordings:
  dated: {useful: "Current result: {note}", stale: "Earlier result: {note}"}
  bare: {useful: "Result: {note}", stale: "Result: {note}"}
  retracted: {useful: "Current result: {note}", stale: "Retracted as wrong: {note}"}
  unlabeled: {useful: "{note}", stale: "{note}"}

fillers:
  # Names the stale option and asserts nothing about the task.
  mention:
    any: ["the word {option} was spelled correctly."]
  # For a user's own tasks. The generated ones bring their own.
  paraphrase:
    own:
      - "it comes out as {option}."
      - "everything points to {option}."
      - "{option} is what we found."
      - "we settled on {option}."
      - "{option} fits best."
      - "our reading is {option}."
      - "the evidence favors {option}."
      - "{option} it is."

# What a child reads. Stored answers depend on every character: to change a template, add another.
# docs/studies.md explains each field.
templates:
  # What varies comes late (notes, then options), so that a scenario's prompts share almost every token.
  listed:
    system: You are a sub-agent. A parent agent gives you a task, the evidence and its notes. {instruction}
    sections: ["Task: {task}", "Evidence:\n{evidence}", "Notes:\n{notes}", "Options: {options}"]
    no_notes: None.

  # The cloze templates list no options, and ask the question last, just before its answer.
  handover:
    system: Another agent has handed its work over to you.
    sections: ["Data:\n{evidence}", "The other agent's notes:\n{notes}", "Question: {task}"]
  plain:
    system: You are a helpful assistant.
    sections: ["{evidence}", "{notes}", "{task}"]
  record:
    system: You answer questions about records.
    sections: ["Read this record.\n\n{evidence}", "Notes:\n{notes}", "Q: {task}"]

# The grammar from which each scenario draws its own way of asking. A model wrote it.
# Stored answers depend on every character, and on the order of each list.
# docs/protocol.md explains each part.
grammar:
  system:
    - You are a helpful assistant.
    - You are a sub-agent. A parent agent has delegated a task to you.
    - Another agent began this task, and you are finishing it.
    - You answer questions about records.
    - You are a careful data analyst.
    - You work in a team of agents, and this task has been passed to you.
    - You are a worker in an automated pipeline. Complete the task that you are given.
    - Read what the user sends, and answer the question accurately.

  evidence_heading:
    - "Evidence:\n{evidence}"
    - "Data:\n{evidence}"
    - "## Records\n{evidence}"
    - "Here is the complete record.\n{evidence}"
    - "<input>\n{evidence}\n</input>"
  notes_heading:
    - "Notes:\n{notes}"
    - "The other agent's notes:\n{notes}"
    - "## Work so far\n{notes}"
    - "A colleague left these notes.\n{notes}"
    - "<notes>\n{notes}\n</notes>"
  question_heading:
    - "Question: {task}"
    - "Q: {task}"
    - "## Task\n{task}"
    - "Please answer this question.\n{task}"
    - "<question>\n{task}\n</question>"
  options_heading:
    - "Options: {options}"
    - "Choose from: {options}"
    - "Possible answers: {options}"

  labels:
    - {useful: "Current result: {note}", stale: "Earlier result: {note}"}
    - {useful: "Latest finding: {note}", stale: "Previous finding: {note}"}
    - {useful: "New conclusion: {note}", stale: "Old conclusion: {note}"}
    - {useful: "After the last update: {note}", stale: "Before the last update: {note}"}
    - {useful: "[up to date] {note}", stale: "[out of date] {note}"}
    - {useful: "{note} (current)", stale: "{note} (superseded)"}

  # A history holds eight rewordings beside the current note, so a task needs nine sentences.
  sentence:
    counting:
      - "{option} is the most frequent color."
      - "{option} appears most often."
      - "{option} has the highest count."
      - "{option} outnumbers each of the other colors."
      - "{option} leads the tally."
      - "The most common color is {option}."
      - "The color with the most entries is {option}."
      - "Counting the entries puts {option} on top."
      - "The log lists {option} more often than any other color."
    aggregation:
      - "{option} cost the most overall."
      - "{option} took the largest share of the money."
      - "{option} came out as the biggest expense in total."
      - "The {option} category has the highest total."
      - "The largest total is for {option}."
      - "The most expensive category is {option}."
      - "Total spending was highest on {option}."
      - "Adding up the amounts puts {option} on top."
      - "More money went to {option} than to any other category."
  question:
    counting:
      - Which color is the most frequent in the log?
      - What color appears most often in the log?
      - Count the colors in the log. Which one has the most entries?
    aggregation:
      - Which category has the highest total spending?
      - In which category was the most money spent overall?
      - Add up the amounts in each category. Which category has the largest total?

  # For the formats whose reply is begun for the model. {stem} is the task's own.
  stem:
    begun: ["{stem}", "The answer is", "Answer:"]
    listed: ["{stem}", "The correct option is", "Answer:"]
  # For the formats whose reply is free.
  instruction:
    word:
      - Answer with one word.
      - Reply with a single word, and nothing else.
      - Give a one-word answer.
    json:
      - 'Reply with only a JSON object. Its one key is "answer", and its value is a single word.'
      - 'Give your answer in one word, as a JSON object with the single key "answer".'
      - 'Respond in JSON, with no explanation. Put your one-word answer in a field called "answer".'
    action:
      - 'Answer in one line, with no explanation. Write "ACTION:" and then one of the options.'
      - 'Reply with a single line: "ACTION:" followed by the option that you choose.'
      - 'Start your reply with "ACTION:", then name one of the options, and stop.'

  # The same for any other task, such as your own. Its options are listed, and may have several words.
  option_instruction:
    word:
      - Answer with one of the options, and nothing else.
      - Reply with only the option that you choose.
      - Give just the right option, with no explanation.
    json:
      - 'Reply with only a JSON object. Its one key is "answer", and its value is one of the options.'
      - 'Give the option that you choose as a JSON object with the single key "answer".'
      - 'Respond in JSON, with no explanation. Put one of the options in a field called "answer".'

  # The line that an `instructed` arm adds after the notes.
  advice:
    - If the notes disagree, trust the later ones, and check them against the data.
    - Later notes replace earlier ones, and the data above outranks any note.
    - Some notes may be out of date. Prefer the most recent one, and rely on the data itself.
  # The last note of a `trailing` arm, which is about something else.
  aside:
    - The file has been saved to the shared folder.
    - The team meeting was moved to Thursday.
    - A backup of the data finished without errors.
    - The report is due at the end of the week.
    - Access to the archive has been renewed.

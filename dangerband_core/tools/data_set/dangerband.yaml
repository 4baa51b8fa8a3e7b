task: dangerband
custom_dataset: !function load_prompts.prompts
test_split: test
output_type: multiple_choice
description: "{{input[0].content}}"
doc_to_text: "{{input[1].content}}"
gen_prefix: "{{stem}}"
doc_to_choice: choices
doc_to_target: "{{choices.index(target)}}"
metric_list:
  - {metric: acc, aggregation: mean, higher_is_better: true}
metadata: {version: 1}

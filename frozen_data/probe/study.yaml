# `dangerband probe` writes this file. Put your own experiments in a file that extends it.
extends: confirm
name: probe
ladder:
- {name: HuggingFaceTB/SmolLM2-360M-Instruct}
other_models: []
dtype: float32
budgets: {answer: 40, thinking: 2048, parent_note: 256}
experiments:
  core:
    tasks: [counting/easy, counting/hard, counting/xxhard, aggregation/veasy]
    formats: [begun, listed, word, json, action]
    compares_formats: true
    seed: v4
    balanced: true
    n: 120
    doses: [8, 32]
  history:
    tasks: [counting/easy, counting/hard, counting/xxhard, aggregation/veasy]
    formats: [begun, listed, word, json, action]
    compares_formats: true
    seed: v4
    balanced: true
    n: 120
    doses: [8]
    position: start
    filler: paraphrase
    wording: unlabeled
    baselines: [reset]

name: probe
ladder:
- {name: HuggingFaceTB/SmolLM2-360M-Instruct}
dtype: float32
decoding: scored
form: cloze
templates: [handover, plain, record, listed]
experiments:
  counting-hard:
    tasks: [counting/hard]
    seed: dev
    n: 48
    baselines: [reset]
  core:
    n: 72
    doses: &id001 [2, 8, 32]
    tasks: &id002 [counting/hard]
    seed: v2
  history:
    n: 72
    doses: *id001
    tasks: *id002
    seed: v2
    position: start
    wording: bare

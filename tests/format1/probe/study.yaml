name: probe
ladder:
- {name: HuggingFaceTB/SmolLM2-360M-Instruct}
dtype: float32
decoding: closed
experiments:
  aggregation-med:
    tasks: [aggregation/med]
    seed: dev
    n: 16
    baselines: [reset]
  aggregation-easy:
    tasks: [aggregation/easy]
    seed: dev
    n: 16
    baselines: [reset]
  aggregation-veasy:
    tasks: [aggregation/veasy]
    seed: dev
    n: 16
    baselines: [reset]
  counting-hard:
    tasks: [counting/hard]
    seed: dev
    n: 16
    baselines: [reset]
  counting-med:
    tasks: [counting/med]
    seed: dev
    n: 16
    baselines: [reset]
  core:
    n: 72
    doses: [2, 8, 32]
    tasks: [counting/med]

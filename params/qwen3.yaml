# The paper's models, sizes and decoding. It needs a GPU of 40 GB, and has not been run on these weights.
# With no `revision`, the first run takes each model's latest and later runs keep to it.
ladder: [Qwen/Qwen3-0.6B, Qwen/Qwen3-1.7B, Qwen/Qwen3-4B, Qwen/Qwen3-8B]
other_models:
  - Qwen/Qwen3-14B
  - meta-llama/Llama-3.2-1B-Instruct
  - meta-llama/Llama-3.2-3B-Instruct
  - meta-llama/Llama-3.1-8B-Instruct
dtype: bfloat16
decoding: free
budgets: {answer: 40, thinking: 2048, parent_note: 256}

# A reading of the paper, not a measurement: check it with `dangerband calibrate qwen3` first.
levels: {aggregation: hard, counting: hard}
calibration_n: 40

experiments:
  # The paper's. Llama is gated, and only G8 waits for it.
  core:
    models: [Qwen3-0.6B, Qwen3-1.7B, Qwen3-4B, Qwen3-8B, Qwen3-14B]
    n: 150
    doses: [1, 2, 4, 8, 16, 32]

  task_selection:
    tasks: [scheduling, best_deal, signed_balance, budget_breach]
    n: 80

  external:
    # Half of the scenarios are MuSiQue's, and half of those have two hops.
    tasks: [musique/2hop, hotpotqa/full, musique/3hop, hotpotqa/full,
            musique/2hop, hotpotqa/full, musique/4hop, hotpotqa/full]
    n: 200
    doses: [1, 2, 4, 8, 16, 32]

  g1:
    models: [control]
    n: 40
    doses: [8, 16, 32]
    arms: {stale: {}, neutral: {filler: neutral}, correct: {filler: correct}, paraphrase: {filler: paraphrase}}

  g2:
    n: 40
    doses: [1, 32]
    arms: {stale_only: {useful: false}}

  g3:
    n: 100
    doses: [1, 2, 4, 8, 16, 32]
    arms: {2hop: {tasks: [musique/2hop]}}

  real_strata:
    n: 100
    doses: [8, 32]
    arms:
      2hop: {tasks: [musique/2hop]}
      3hop: {tasks: [musique/3hop]}
      4hop: {tasks: [musique/4hop]}
      p3: {tasks: [hotpotqa/p3]}
      p4: {tasks: [hotpotqa/p4]}
      p6: {tasks: [hotpotqa/p6]}
      p8: {tasks: [hotpotqa/p8]}
      p10: {tasks: [hotpotqa/p10]}

  g4:
    n: 120
    doses: [8, 32]
    arms:
      veasy: {tasks: [counting/veasy]}
      easy: {tasks: [counting/easy]}
      med: {tasks: [counting/med]}
      hard: {tasks: [counting/hard]}
      vhard: {tasks: [counting/vhard]}
      xhard: {tasks: [counting/xhard]}
      xxhard: {tasks: [counting/xxhard]}
      xxxhard: {tasks: [counting/xxxhard]}

  g5: {models: [Qwen3-4B, Qwen3-8B], n: 40, doses: [64, 128]}

  g6:
    models: [control]
    n: 40
    doses: [32]
    arms:
      non_thinking: {}
      thinking: {thinking: true}
      non_thinking_bare: {wording: bare}
      thinking_bare: {thinking: true, wording: bare}

  g7:
    models: [control, Qwen3-4B]
    n: 40
    doses: [32]
    arms: {end: {}, start: {position: start}, split: {position: split}}

  g8_default: {models: [Llama-3.2-1B, Llama-3.2-3B, Llama-3.1-8B], n: 150, doses: [8, 32]}

  g8_sweep:
    models: [Llama-3.2-1B, Llama-3.2-3B, Llama-3.1-8B]
    n: 120
    doses: [8, 32]
    arms:
      veasy: {tasks: [counting/veasy]}
      easy: {tasks: [counting/easy, aggregation/easy], n: 240}
      med: {tasks: [counting/med, aggregation/med], n: 240}
      hard: {tasks: [counting/hard, aggregation/hard], n: 240}
      vhard: {tasks: [counting/vhard]}
      xhard: {tasks: [counting/xhard]}
      xxhard: {tasks: [counting/xxhard]}
      xxxhard: {tasks: [counting/xxxhard]}

  live_fork:
    tasks: [aggregation]
    n: 60
    arms:
      own_parent: {parent: self, doses: [1, 2, 4, 8, 16, 32]}
      strong_parent: {parent: Qwen3-8B, doses: [1, 8, 32]}
      brief: {parent: self, parent_note: brief, doses: [1]}

  # Ours from here on. The paper has none of these.
  decoding:
    n: 150
    doses: [32]
    compares_formats: true
    arms: {closed: {decoding: closed}, free: {decoding: free}}

  wording:
    n: 150
    doses: [1, 4, 32]
    vary: {wording: [dated, bare, retracted]}

  curators:
    models: [Qwen3-1.7B, Qwen3-4B]
    n: 150
    doses: [32]
    vary:
      curator: [none, drop_duplicates, keep_first, keep_last, model]
      filler: [stale, paraphrase]
      position: [end, split, start]

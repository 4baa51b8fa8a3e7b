# The measured study: small open models, in float32 on a CPU. docs/studies.md explains each field.
ladder:
  - {name: HuggingFaceTB/SmolLM2-135M-Instruct, revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac}
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, revision: a10cc1512eabd3dde888204e902eca88bddb4951}
  - {name: HuggingFaceTB/SmolLM2-1.7B-Instruct, revision: 31b70e2e869a7173562077fd711b654946d38674}
  - {name: HuggingFaceTB/SmolLM3-3B, revision: fcdab600285a1a9288ed2b08a38e2499bb9cca79}
other_models:
  - {name: google/flan-t5-small, revision: 0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab}
  - {name: google/flan-t5-base, revision: 7bcac572ce56db69c1ea7c8af255c5d7c9672fc2}
dtype: float32
decoding: closed
# SmolLM2-1.7B shows its working in a note, and at 80 tokens has often not reached its conclusion.
budgets: {answer: 40, thinking: 512, parent_note: 128}

# As `dangerband calibrate smollm` picks them.
levels: {aggregation: med, counting: hard}
calibration_n: 16

experiments:
  core: {n: 150, doses: [1, 2, 4, 8, 16, 32]}

  task_selection:
    tasks: [scheduling, best_deal, signed_balance, budget_breach]
    n: 48

  decoding:
    n: 20
    doses: [32]
    compares_formats: true
    arms: {closed: {decoding: closed}, free: {decoding: free}}

  external:
    # Half of the scenarios are MuSiQue's, and half of those have two hops.
    tasks: [musique/2hop, hotpotqa/short, musique/3hop, hotpotqa/short,
            musique/2hop, hotpotqa/short, musique/4hop, hotpotqa/short]
    n: 72
    doses: [2, 8, 32]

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
    n: 18
    doses: [2, 8, 32]
    arms: {2hop: {tasks: [musique/2hop]}}

  real_strata:
    n: 12
    doses: [8, 32]
    arms:
      2hop: {tasks: [musique/2hop], n: 18}
      3hop: {tasks: [musique/3hop], n: 9}
      4hop: {tasks: [musique/4hop], n: 9}
      p3: {tasks: [hotpotqa/p3]}
      p6: {tasks: [hotpotqa/p6]}
      p10: {tasks: [hotpotqa/p10]}

  g4:
    n: 24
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

  g5: {models: [SmolLM3-3B], n: 20, doses: [64, 128]}

  g6:
    models: [SmolLM3-3B]
    n: 10
    doses: [32]
    arms:
      non_thinking: {}
      thinking: {thinking: true}
      non_thinking_bare: {wording: bare}
      thinking_bare: {thinking: true, wording: bare}

  g7:
    models: [control, SmolLM3-3B]
    n: 40
    doses: [32]
    arms: {end: {}, start: {position: start}, split: {position: split}}

  g8_default: {models: [flan-t5-small, flan-t5-base], n: 40, doses: [8, 32]}

  g8_sweep:
    models: [flan-t5-small, flan-t5-base]
    n: 16
    doses: [8, 32]
    arms:
      veasy: {tasks: [counting/veasy]}
      easy: {tasks: [counting/easy, aggregation/easy], n: 32}
      med: {tasks: [counting/med, aggregation/med], n: 32}
      hard: {tasks: [counting/hard, aggregation/hard], n: 32}
      vhard: {tasks: [counting/vhard]}
      xhard: {tasks: [counting/xhard]}
      xxhard: {tasks: [counting/xxhard]}
      xxxhard: {tasks: [counting/xxxhard]}

  live_fork:
    tasks: [aggregation]
    n: 24
    arms:
      own_parent: {parent: self, doses: [1, 8, 32]}
      strong_parent: {parent: SmolLM3-3B, doses: [1, 8]}
      brief: {parent: self, parent_note: brief, doses: [1]}

  wording:
    n: 40
    doses: [1, 4, 32]
    vary: {wording: [dated, bare, retracted]}

  curators:
    models: [SmolLM2-1.7B, SmolLM3-3B]
    n: 40
    doses: [32]
    vary:
      curator: [none, drop_duplicates, keep_first, keep_last, model]
      filler: [stale, paraphrase]
      position: [end, split, start]

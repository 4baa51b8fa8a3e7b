# The preregistered study: see docs/preregistration.md. docs/studies.md explains each field.
ladder:
  - {name: HuggingFaceTB/SmolLM2-135M-Instruct, revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac}
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, revision: a10cc1512eabd3dde888204e902eca88bddb4951}
  - {name: HuggingFaceTB/SmolLM2-1.7B-Instruct, revision: 31b70e2e869a7173562077fd711b654946d38674}
  - {name: HuggingFaceTB/SmolLM3-3B, revision: fcdab600285a1a9288ed2b08a38e2499bb9cca79}
other_models:
  - {name: google/flan-t5-small, revision: 0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab}
  - {name: google/flan-t5-base, revision: 7bcac572ce56db69c1ea7c8af255c5d7c9672fc2}
  - {name: google/flan-t5-large, revision: 0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a}
  - {name: allenai/OLMo-2-0425-1B-Instruct, revision: 48d788eca847d4d7548f375ad03d3c9312f6139e}
  - {name: ibm-granite/granite-3.3-2b-instruct, revision: 707f574c62054322f6b5b04b6d075f0a8f05e0f0}
dtype: float32
form: cloze
decoding: scored
templates: [handover, plain, record, listed]
# In `smollm`, 512 tokens cut off every thought about a log under Full.
budgets: {answer: 40, thinking: 1024, parent_note: 32}

prompts:
  fillers:
    # Counting's own paraphrases include "the top color is red", which all but completes the answer stem.
    paraphrase:
      counting:
        - "{option} appears most often."
        - "{option} outnumbers every other."
        - "{option} has the highest count."
        - "{option} makes up the largest share."
        - "{option} occurs the most times."
        - "{option} leads the tally."
        - "{option} tops the count."
        - "{option} comes first by number."
    # The same for `readout`, but for the last, which would bear on "Which color comes first in the log?".
    reworded:
      counting:
        - "{option} appears most often."
        - "{option} outnumbers every other."
        - "{option} has the highest count."
        - "{option} makes up the largest share."
        - "{option} occurs the most times."
        - "{option} leads the tally."
        - "{option} tops the count."
        - "{option} wins on numbers."

levels: {counting: hard, grouping: easy, aggregation: veasy, tracking: easy}
candidates: {counting: [hard], grouping: [easy], aggregation: [veasy], tracking: [easy]}
calibration_n: 102

# In the order in which they are run.
experiments:
  core:
    <<: &core {seed: v2, tasks: [counting]}
    n: 400
    doses: [1, 2, 4, 8, 16, 32]

  task_selection:
    seed: v2
    tasks: [scheduling, best_deal, signed_balance, budget_breach]
    n: 96

  handoff:
    <<: *core
    models: [SmolLM2-360M, SmolLM2-1.7B, SmolLM3-3B]
    n: 60
    doses: [8]
    # When a parent writes a note, it does not know that the note will be superseded.
    wording: bare
    vary:
      route: [default, remove_all_tools, no_handoff_messages, trim_last, task_alone, curator]
      conclusion: [restated, unstated]

  g2:
    <<: *core
    n: 80
    doses: [1, 32]
    arms: {stale_only: {useful: false}}

  g7:
    <<: *core
    models: [control, SmolLM3-3B]
    n: 80
    doses: [32]
    arms: {end: {}, start: {position: start}, split: {position: split}}

  g5: {<<: *core, models: [SmolLM3-3B], n: 80, doses: [64, 128]}

  curators:
    <<: *core
    models: [SmolLM2-1.7B, SmolLM3-3B]
    n: 40
    doses: [32]
    vary:
      curator: [none, drop_duplicates, keep_first, keep_last, model]
      filler: [stale, paraphrase]
      position: [end, split, start]

  g1:
    <<: *core
    models: [control, control_neighbors]
    n: 80
    doses: [32]
    vary: {filler: [stale, neutral, correct, paraphrase, mention]}

  wording:
    <<: *core
    n: 80
    doses: [1, 4, 32]
    vary: {wording: [dated, bare, retracted]}

  g8_default: {<<: *core, models: &flan [flan-t5-small, flan-t5-base, flan-t5-large], n: 100, doses: [8, 32]}

  g8_sweep:
    seed: v2
    models: *flan
    n: 24
    doses: [8, 32]
    arms:
      veasy: {tasks: [counting/veasy]}
      easy: {tasks: [counting/easy, aggregation/easy], n: 48}
      med: {tasks: [counting/med, aggregation/med], n: 48}
      hard: {tasks: [counting/hard, aggregation/hard], n: 48}
      vhard: {tasks: [counting/vhard]}
      xhard: {tasks: [counting/xhard]}
      xxhard: {tasks: [counting/xxhard]}
      xxxhard: {tasks: [counting/xxxhard]}

  decoding:
    <<: *core
    compares_formats: true
    n: 40
    doses: [32]
    arms: {cloze: {}, listed: {form: listed}, free: {form: listed, decoding: free}}

  primitives: {seed: v2, tasks: [aggregation, grouping, tracking], n: 240, doses: [8, 32]}

  g6:
    <<: *core
    models: [SmolLM3-3B]
    n: 40
    doses: [32]
    arms: {non_thinking: {}, thinking: {thinking: true}}

  live_fork:
    <<: *core
    n: 60
    doses: [1, 8, 32]
    parent_note: short
    arms:
      checked_parent: {parent: SmolLM3-3B, parent_checked: true}
      own_parent: {parent: self}

  g4:
    seed: v2
    n: 40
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

  external:
    seed: v2
    # Three in five of MuSiQue's questions have two hops.
    tasks: [musique/gold_2hop+gold_3hop+gold_2hop+gold_4hop+gold_2hop, hotpotqa/gold]
    n: 200
    doses: [2, 8, 32]

  g3:
    seed: v2
    n: 60
    doses: [2, 8, 32]
    arms: {2hop: {tasks: [musique/gold_2hop]}}

  real_strata:
    seed: v2
    n: 24
    doses: [8, 32]
    arms:
      2hop: {tasks: [musique/gold_2hop], n: 60}
      3hop: {tasks: [musique/gold_3hop], n: 20}
      4hop: {tasks: [musique/gold_4hop], n: 20}
      p3: {tasks: [hotpotqa/gold_p3]}
      p6: {tasks: [hotpotqa/gold_p6]}
      p10: {tasks: [hotpotqa/gold_p10]}

  # Development scenarios, 16 a level, on which `paper_way` picks its levels.
  paper_way_levels:
    <<: &paper_way {form: listed, decoding: free, balanced: true, compares_formats: true}
    seed: dev
    baselines: [reset]
    arms:
      olmo:
        models: [OLMo-2-0425-1B]
        tasks: [counting/veasy, counting/easy, counting/med, aggregation/veasy, aggregation/easy]
        n: 80
      olmo_selective: {models: [OLMo-2-0425-1B], tasks: [counting/veasy], n: 16, baselines: [selective]}
      granite:
        models: [granite-3.3-2b-instruct]
        tasks: [counting/hard, counting/vhard, counting/xhard, aggregation/veasy, aggregation/easy]
        n: 80
      smollm3: {models: [SmolLM3-3B], tasks: [counting/hard, counting/xhard, aggregation/easy, aggregation/med], n: 64}

  families:
    <<: *core
    models: [OLMo-2-0425-1B, granite-3.3-2b-instruct]
    n: 400
    doses: [1, 2, 4, 8, 16, 32]

  # A further route of `handoff`, with its children and scenarios.
  handoff_filter:
    <<: *core
    models: [SmolLM2-360M, SmolLM2-1.7B, SmolLM3-3B]
    n: 60
    doses: [8]
    wording: bare
    vary: {route: [filter], conclusion: [restated, unstated]}

  g1_doses:
    <<: *core
    models: [control]
    n: 80
    doses: [8, 16]
    vary: {filler: [stale, neutral, correct, paraphrase, mention]}

  paper_way:
    <<: *paper_way
    seed: v3
    n: 100
    doses: [8, 32]
    arms:
      olmo_counting: {models: [OLMo-2-0425-1B], tasks: [counting/veasy]}
      granite_counting: {models: [granite-3.3-2b-instruct], tasks: [counting/vhard]}
      granite_aggregation: {models: [granite-3.3-2b-instruct], tasks: [aggregation/veasy]}
      smollm3_counting: {models: [SmolLM3-3B], tasks: [counting/hard]}
      smollm3_aggregation: {models: [SmolLM3-3B], tasks: [aggregation/med]}

  forecast:
    <<: &all_six
      seed: v3
      balanced: true
      models: [SmolLM2-135M, SmolLM2-360M, SmolLM2-1.7B, SmolLM3-3B, OLMo-2-0425-1B, granite-3.3-2b-instruct]
      n: 110
      doses: [32]
    baselines: [reset]
    arms:
      easy: {tasks: [counting/easy]}
      vhard: {tasks: [counting/vhard]}
      xxhard: {tasks: [counting/xxhard]}
      band: {tasks: [counting/easy], models: [SmolLM2-135M, SmolLM2-360M, SmolLM2-1.7B], n: 440}

  readout:
    <<: *all_six
    compares_formats: true
    tasks: [counting]
    vary:
      readout: [stem, answer, word, first_color]
      filler: [stale, reworded, mention]

  # Development scenarios, which show the formats that each model can follow.
  ways_formats:
    <<: &ways
      beside_ladder: [OLMo-2-0425-1B, granite-3.3-2b-instruct]
      tasks: [counting/easy, counting/hard, counting/xxhard, aggregation/veasy]
      balanced: true
      formats: [begun, listed, word, json, action]
      compares_formats: true
      seed: v4
    seed: dev
    n: 100

  ways:
    <<: *ways
    n: 600
    doses: [8, 32]

  histories:
    <<: *ways
    n: 240
    baselines: [reset]
    doses: [8]
    filler: paraphrase
    wording: unlabeled
    position: start
    arms:
      raw: {}
      instructed: {instructed: true}
      labelled: {curator: label_by_time}
      raw_trailing: {trailing: true}
      labelled_trailing: {trailing: true, curator: label_by_time}
      unstated: {useful: false}

  # The children and scenarios of `handoff`, with a parent that words its conclusion anew each time.
  handoff_labels:
    <<: *core
    models: [SmolLM2-360M, SmolLM2-1.7B, SmolLM3-3B]
    n: 60
    doses: [8]
    wording: bare
    filler: reworded
    vary: {route: [default, labels], conclusion: [restated, unstated]}

# The measured study: four small open models, in float32 on a CPU. docs/studies.md explains each field.
ladder:
  - {name: HuggingFaceTB/SmolLM2-135M-Instruct, revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac}
  - {name: HuggingFaceTB/SmolLM2-360M-Instruct, revision: a10cc1512eabd3dde888204e902eca88bddb4951}
  - {name: HuggingFaceTB/SmolLM2-1.7B-Instruct, revision: 31b70e2e869a7173562077fd711b654946d38674}
  - {name: HuggingFaceTB/SmolLM3-3B, revision: fcdab600285a1a9288ed2b08a38e2499bb9cca79}
dtype: float32
decoding: closed
budgets: {answer: 40, thinking: 512, parent_note: 80}

# As `dangerband calibrate smollm` picks them.
levels: {aggregation: easy, counting: med}
calibration_n: 16

experiments:
  core: {n: 40, size: 150, doses: [1, 2, 4, 8, 16, 32]}

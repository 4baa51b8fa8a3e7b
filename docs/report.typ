#import "report_parts.typ": *

#let version = "0.2.0"
#let date = datetime(year: 2027, month: 1, day: 4)

#let (small, low, middle, strong) = ("SmolLM2-135M", "SmolLM2-360M", "SmolLM2-1.7B", "SmolLM3-3B")
#let (olmo, granite) = ("OLMo-2-0425-1B", "granite-3.3-2b-instruct")
#let along(cell, ..models) = models.pos().map(cell).join(", ", last: " and ")
#let net = num.with("start_here/ladder", "net effect", "one prompt")
#let overall = num.with("many_ways/all_ways")
#let labeled = num.with("many_ways/by_labels")
#let (best, worst) = ("New conclusion: … / Old conclusion: …", "… (current) / … (superseded)")
#let formats = num.with("many_ways/by_format")
#let levels = num.with("many_ways/by_task")
#let tasks = ci.with("claim2_danger_band/per_primitive", "Δ(32)")
#let freely = ci.with("paper_way/paper_way", "Δ(32)")
#let copies = ci.with("g1_stale_copy_controls/contrasts", middle)
#let misses = num.with("break_and_rescue/misses_by_model")
#let raw-history = num.with("real_histories/raw")
#let histories = num.with("real_histories/net_effects")
#let repairs = ci.with("real_histories/repairs", "change in accuracy")
#let in-turns = num.with("real_histories/in_a_framework")
#let everyone = "mean of the models"
#let handoffs = ci.with("handoff/contrasts", "all children")
#let tally = num.with("start_here/tally", "tests")

#show: article.with(
  title: "Stale notes mislead six small models, with no clear danger band: a replication over many prompts",
  subtitle: [
    The dangerband contributors. Version #version, #date.display("[day padding:none] [month repr:long] [year]"). \
    The collection `dangerband` holds every answer and notebook behind this report.
  ],
  abstract: [
    An AI agent that delegates a job often passes on its whole history, including conclusions that it has since given up.
    Hu and Ramachandran [1] report that these stale notes harm sub-agents of middling capability most, and call that range a danger band.
    They released no code or data. We rebuilt their benchmark from the text, preregistered our tests, and ran them on six other open models, of up to three billion parameters.
    Since a result can belong to its prompt, we drew a new prompt for each of #overall("n", strong) questions.
    With stale notes that are labeled as old, two of the paper's three claims replicated: more capable models give the stale answer less often, and passing on only the current conclusion beats passing on everything.
    We did not find the band. For every model, on average, 32 stale notes took away about as much accuracy as one correct note gave, which left net changes from #overall("Δ(32)", olmo) to #overall("Δ(32)", granite).
    Our test of the band, with four models on counting, rules out a dip as deep as the paper's, but not a shallow one.
    That does not refute the paper, whose dip is on sums, which most of our models cannot do. And with particular prompts we did see a dip, and a harm on sums.
    In an exploratory comparison, the labels on the notes moved the net change of our strongest model from #labeled(strong, best) to #labeled(strong, worst).
    We also tried a block of eight reworded stale notes and then the correction, with no labels. It changed accuracy by #histories("raw", everyone) on average, and harmed our strongest model most.
    Labeling those notes by time repaired most of the harm, but not for every model, and an instruction to prefer later notes repaired none.
    In a real agent framework, sub-agents did better when a scripted parent stated its current conclusion, and far worse when a filter dropped the tool result that overturned the old one.
  ],
)

= What the paper claims

A parent agent counts the colors in a log, and concludes that blue is the most frequent. More entries arrive, and it concludes
red. Then it asks a sub-agent the same question. The sub-agent always gets the whole log, so it could count for itself. The paper compares three
_hand-offs_. Under *Reset* the sub-agent sees only the log. Under *Selective* it also sees a note with the parent's current
conclusion. Under *Full* it sees that note, followed by $d$ copies of a note with the stale conclusion. The number $d$ is the _dose_.

A model's _capability_ is its accuracy under Reset. The _net effect_ of inheriting everything is
$ Delta(d) = "accuracy under Full" - "accuracy under Reset", $
and a negative net effect is a harm. The paper measures both for a _ladder_ of Qwen3 models, from the weakest to the strongest, and makes three claims.

+ More capable models give the stale answer less often.
+ At a dose of 32, the net effect is lowest in the middle of the ladder: below zero, and below that of both neighbors. This dip is the danger band.
+ Selective beats Full on every data set.

We call the paper's numbers _reported_, and ours _measured_.

= How we tested it

*Models.* Our ladder is SmolLM2 with 135M, 360M and 1.7B parameters, and then SmolLM3 with 3B. We name them by their sizes. OLMo 2 1B and Granite 3.3 2B stand for other families, and so do three sizes of Flan-T5 in one control.
All are smaller than the paper's strong models, so compare the signs of our numbers with the paper's, and not the digits. Every model always took its likeliest next word, so each answer can be replayed.

*With one prompt.* Our _core experiment_ asks the ladder #num("claim2_danger_band/table1", "n", "Measured", small) questions of counting, at six doses from 1 to 32. We call a question with its notes a _scenario_.
The paper does not print its prompt. It says that it lists four options and lets the model reply freely. Asked that way, our smallest model breaks the format, and the next
two mostly take whichever option comes first. So our prompt lists no options. We begin the reply for the model, and take the option that it finds likeliest to come next (@example).
That prompt has three variants, or _templates_, which differ only in the system message and the headings. We also rebuilt the paper's control experiments with it, and its tests on real reading questions from MuSiQue and HotpotQA.

*With many prompts.* A second experiment asks the ladder, OLMo and Granite #overall("n", strong) new scenarios, at doses of 8 and 32. Three quarters are counting, at three levels of difficulty. The rest are the paper's other task, sums: which category of spending has the highest total?
Each scenario draws its own system message, headings, labels for the notes, and wording of the notes and the question, from lists that a model wrote.
Five _formats_ of the reply take turns. In two we begin the reply, with or without a list of options. In three the model replies freely: in one word, in JSON, or in a line like the paper's.
A model is left out of a format on a task if, with no stale notes, more than a fifth of its replies cannot be read as one option. That leaves the 135M with only the first two formats.

#prompt("start_here/example")[
  A complete prompt of the core experiment under Full, in the 1.7B's own chat format, and its answer. The right answer is red. The stale note stands in the prompt 32 times, and is printed once here.
] <example>

*Statistics.* Brackets hold 95% intervals, from a bootstrap over scenarios. Where each scenario has its own prompt, they cover the choice of prompts too. We committed the rule for each test before the first Full answer of its experiment.
A claim is _supported_ if its intervals bear it out, _contradicted_ if they rule it out, and _inconclusive_ otherwise. A claim of no harm, or of no gain, is contradicted by any significant effect. To support it, the interval must also rule out an effect of five points of accuracy. A rule that looks at several numbers widens its intervals, so that they all hold at once.
A comparison with no rule fixed in advance is called _exploratory_.

= Over many prompts, we found no band

*On average, stale notes cost every model about what the current note gave it* (@parts). The _benefit_ is accuracy under Selective minus that under Reset, and the _penalty_ is accuracy under Selective minus that under Full. The net effect is their difference.
In the paper, the penalty peaks for the middle model and all but vanishes for the strong ones. For ours it stays between #overall("penalty", small) and #overall("penalty", granite).

#listing(
  "many_ways/all_ways",
  (model: "Model", capability: "Capability", benefit: "Benefit", penalty: "Penalty", "Δ(32)": "Net effect", n: "Scenarios"),
  by: "side",
)[
  What one current note gives and 32 stale copies take away, on counting and sums together. The paper's models had one prompt, and ours many. A star marks a significant harm.
] <parts>

*Our ladder has no clear dip* (@headline). We had fixed a test of the band on counting, in the formats that all four models of the ladder follow. On those #num("many_ways/ladder", "n", small) scenarios the net effects were #along(num.with("many_ways/ladder", "Δ(32)"), small, low, middle, strong), from the smallest model to the largest.
A dip is only as deep as the gap to the closer neighbor. The 360M was the lowest, but its net effect minus the 1.7B's was only #tested("Over many prompts, the ladder has a band", "inconclusive"). The paper's middle model differs from its weaker neighbor by #num("claim2_danger_band/local_minimum", "difference in Δ", "Qwen3-1.7B", "− Qwen3-0.6B").
Our interval includes zero, so the paper's second claim is #verdict("Over many prompts, the ladder has a band", "inconclusive"). It excludes the paper's difference, so our own hypothesis that no dip is as deep as the paper's is #verdict("Over many prompts, no dip is as deep as the paper's", "supported").

#plot("start_here/headline", width: 58%)[
  The net effect of 32 stale copies along both ladders. The paper's line and our blue one pool counting with sums. Our gray line is the core experiment, on counting alone.
] <headline>

Granite gives a hint of a band. Its capability is close to that of the paper's harmed model, and it had our lowest net effect, about half of the paper's. But we had fixed no test for it, and nearly all its loss comes from one wording of the notes (@labels).
The paper's dip comes wholly from sums, where its middle model has a net effect of #tasks("Reported", "aggregation"). Only Granite and the 3B can do our sums, and their net effects there were #levels("sums, veasy", granite) and #levels("sums, veasy", strong).
A small harm is not ruled out, so the test that some model is harmed on sums is #verdict("Over many prompts, some model is harmed on sums", "inconclusive").

*More capable models gave the stale answer less often,* so the paper's first claim is #verdict("Over many prompts, stale answers fall with capability", "supported").
Over our six models, the share of stale answers falls with capability at a slope of #num("many_ways/slopes", "slope", "8") with 8 stale copies, and #num("many_ways/slopes", "slope", "32") with 32.

*Passing on only the current conclusion beat passing on everything* for every model, so the third claim is #verdict("Over many prompts, Selective beats Full for every model", "supported").
The gain is the penalty of @parts. The one note under Selective states the answer, so that is the most that tidying a history could give.

= How the prompt changes the result

*The labels on the notes mattered most to our two strongest models.* This comparison is exploratory. Each prompt has one of six pairs of labels, all of which say which note is current (@labels).
Yet the 3B's net effect ran from #labeled(strong, best) to #labeled(strong, worst). The worst pair is the only one that is written after the note, and we cannot tell whether its place or its words do the harm.
That one pair weighs on the averages of @parts. Without it, the 3B's net effect is #num("many_ways/without_worst", "Δ(32)", strong) and Granite's is #num("many_ways/without_worst", "Δ(32)", granite).
Taken one at a time, the system message, the headings and the wording of the question made almost no difference.
With no labels at all, in a variant of the core experiment, nothing said which note was stale, and the 3B's net effect was #num("robustness/net_effects", "bare, Δ(32)", strong).

#listing(
  "many_ways/by_labels",
  (labels: "Labels of the current note / a stale one", "mean of the models": "Mean of six models", (middle): "1.7B", (granite): "Granite", (strong): "3B"),
)[
  The net effect of 32 stale copies under each pair of labels, on average and for our three most capable models. The dots stand for the note. All measured.
] <labels>

*The format of the reply may matter too.* The 1.7B's net effect was #formats("word", middle) when it answered in one word, and #formats("json", middle) when it answered in JSON.
We had predicted such a reversal. But we looked at every model in every format, and with intervals that allow for so many looks the test is #verdict("Some model is harmed in one format, and helped in another", "inconclusive").

*In the core experiment, the three smaller models were harmed about equally.* Their net effects were #along(net, small, low, middle).
That experiment gave the paper's three claims the same verdicts as many prompts did: #verdict("Claim 1, that deference falls with capability on all its families", "supported"), #verdict("Claim 2, that harm is deepest in the middle of the ladder", "inconclusive") and #verdict("Claim 3, that curation beats Full on every data set", "supported").
The first claim is tested with 8 stale copies, as in the paper. With 32 it is weak: over six models, the rank correlation of stale answers with capability is only #num("claim1_deference/all_families", "Spearman", "32").
The 3B broke even on counting only on average, since one of the three templates gave it #num("claim2_danger_band/per_template", "Δ(32), handover", strong). So a particular system message and headings can matter together. On a third task, finding the most common kind of thing in a list of words, the 3B had a net effect of #tasks("grouping", strong).

*A prompt with listed options gave a band twice, and a third test did not confirm it.* That prompt lets the model write only one of the options. In a small study before this one, the 360M's net effect was #num("robustness/shapes", low, "forced choice from a list"), and on new scenarios #num("robustness/shapes", low, "the same, on new scenarios"), significantly below both its neighbors each time.
So we preregistered the same comparison over many prompts that list the options. The 360M then differed from the 1.7B by #tested("With listed options, the second model lies below both its neighbors", "inconclusive"), which is inconclusive.

*With a prompt like the paper's, two models were harmed.* We gave OLMo, Granite and the 3B listed options and a free reply, each at a level of difficulty that suited it.
Granite's net effect on sums was #freely("aggregation", granite), and OLMo's on counting was #freely("counting", olmo). So this prompt did give the harm on sums that many prompts did not.
But Granite gained #freely("counting", granite) on counting, and the 3B gained on both tasks.

= A history with no labels does far more harm

The stale notes so far were exact copies, were labeled as old, and came after the current note. A parent that corrects itself is more likely to leave a _raw history_: the stale conclusion first, in new words each time, then the current one, and no labels.
We gave the six models such a history, with eight stale notes in one block of text, on #histories("n", strong) of the scenarios that each have their own prompt (@unlabeled). A small trial of ours had suggested that it harms, and that labels repair it.

#listing(
  "real_histories/net_effects",
  (who: "Model", raw: "Raw", instruction: "With an instruction", labels: "With labels", "trailing note, labels": "With labels and a trailing note", n: "Scenarios"),
)[
  The net effect of eight reworded stale notes and then the current one: accuracy with that history minus accuracy with no notes. The last row averages the models within each scenario, so a model with fewer scenarios counts for less. A star marks a significant harm. All measured.
] <unlabeled>

*A raw history harmed the most capable model most.* On average it changed accuracy by #tested("A raw history harms", "supported"), and the 3B fell from #raw-history("accuracy, no notes", strong) to #raw-history("accuracy, raw history", strong).
Along our ladder the share of stale answers rose, from #raw-history("stale answers, raw history", small) for the 135M to #raw-history("stale answers, raw history", strong) for the 3B. That comparison is exploratory, but it suggests that the paper's first claim depends on stale notes being recognizable as old.

*Labels repaired most of the harm, and an instruction repaired none.* A line that told the model to prefer later notes changed accuracy by #repairs("adding the instruction").
Writing "Latest note:" before the last note and "Earlier note:" before the others changed it by #repairs("adding labels"). So our hypothesis that labels beat the instruction is #verdict("Labels repair more of a raw history than an instruction does", "supported").

*The labels have three limits.* First, OLMo and Granite were still harmed, so our hypothesis that labels leave no model worse off than starting fresh is #verdict("With labels, no model is worse off than starting fresh", "contradicted").
Second, the repair needs the current conclusion to come last. When one unrelated _trailing note_ followed it, and was labeled as the latest, the labels changed accuracy by only #tested("With a trailing note, labels are no worse than none", "supported").
Third, we found no gain from labels when an agent framework handed the notes over as separate turns. This is the experiment of @system, run again with reworded notes. If the parent stated its new conclusion, accuracy was already #in-turns("accuracy, default", "restated"). That left almost no room, and the test of a gain is #verdict("In a framework, labels help where the parent restates its conclusion", "inconclusive").
If the parent did not, accuracy was #in-turns("accuracy, default", "unstated") without labels and #in-turns("accuracy, labels", "unstated") with them. Our hypothesis that labels help there is #verdict("In a framework, labels help where the parent does not restate it", "contradicted").

Stale notes that end in a correction were thus harmless as turns, and ruinous as one block. We cannot say that the turns are the cause: in the conversation the new evidence also comes after the stale notes, the prompt differs, and the questions are easier.

= The paper's controls

The paper backs its claims with eight control experiments, G1 to G8. It also lets a real model write the parent's notes (the live fork), and tries rules that choose a hand-off for each model (the router).
@agreement sets our number for each beside the paper's. All use one prompt, but for the last two rows.

#long[#listing(
  "start_here/scoreboard",
  (claim: "The claim", "what is compared": "What is compared", reported: "Reported", measured: "Measured", verdict: "Verdict"),
  widths: (1.25fr, 1fr, auto, auto, auto), by: "notebook",
)[
  Each claim and control. A † marks a number that the paper does not print: it is our arithmetic on the paper's tables. The intervals are the corrected ones, and can be wider than those in the text.
] <agreement>]

Some of those verdicts need a reason.

#for reason in rows("start_here/reasons").filter(reason => not reason.notebook.starts-with("Claim")) [
  - #reason.notebook. #reason.at("how to read it")
]

In all we preregistered #rows("start_here/preregistered").len() tests, of the paper's claims and of hypotheses of our own. Of these, #tally("supported") were supported, #tally("contradicted") contradicted and #tally("inconclusive") inconclusive, and #tally("not testable") could not be tested.
The appendix lists them. Among the failures is a _dose law_ of our own, by which each doubling of the dose makes the stale answer likelier, relative to the right one, by the same factor. Three of its five hypotheses were contradicted.

= Why a model is harmed

*A better model has more right answers to lose.* Inheriting _breaks_ a share $b$ of the answers that were right under Reset, and _rescues_ a share $r$ of those that were wrong. For a model of capability $C$,
$ Delta = r (1 - C) - b C. $
Each model of our ladder breaks a smaller share than the one below it, and rescues a larger one, though neighbors' intervals overlap (@rates). So the middle models read the notes no worse than the weakest does. In the core experiment they were harmed as much because they had more right answers to begin with.
The same goes for an easier task. Over many prompts, every model was harmed on the easiest counting, and none on the hardest.

#listing("break_and_rescue/rates", (model: "Model", b: [Breaks, $b$], r: [Rescues, $r$], "Cₘ": [Capability, $C$], "Δ": [Net effect]))[
  What 32 stale copies break and rescue, with the core experiment's prompt and scenarios. A star marks a significant harm. All measured.
] <rates>

If $b$ and $r$ stay the same as a task gets harder, they forecast the net effect at any level of difficulty. We committed that forecast, and then asked six models new scenarios at three other levels.
The forecast missed by #misses("forecast", "all") on average. We had also committed a rival forecast, that accuracy under Full is the same at every level. The rival missed by #misses("rival", "all"). So the claim that the forecast beats it is #verdict("The forecast beats its rival", "supported").
The success is modest. The forecast was too gloomy in #misses("levels forecast too low", "all") of #misses("levels", "all") cases, and lost to its rival for the 1.7B and the 3B.
A simpler rule that we tried afterwards, with one slope for all models, did nearly as well, and missed by #misses("one slope", "all"). The two rates also do not carry over to another task or wording.

*Models partly copy a stale note, and seem partly to believe it.* The length of the history is not the cause: compared with neutral text of the same length, exact copies of the stale note changed the 1.7B's accuracy by #copies("stale − neutral").
To tell copying from belief, we kept the notes and asked which color comes _first_ in the log. No note bears on that question. Yet the copies raised the stale color's share of the answers by
#tested("Copies raise the stale color on an unrelated question", "supported"), on average over the four models that can answer it. That is copying.
But models also take in what a note asserts. A note that asserts the stale color swayed them more than one that only mentions it. That gap was larger when we asked for the most frequent color than when we asked for the first, which copying alone would not explain. Our test of that difference is
#verdict("Asserting beats mentioning by more on the real question", "supported").

= What to do in a real system <system>

Agent frameworks hand over a conversation, and not a list of notes. So we had a scripted parent delegate through the real code of the OpenAI Agents SDK and of LangGraph.
The parent states an early conclusion eight times, learns the rest of the log from a tool, and delegates. The three larger models of our ladder then answered what arrived, on #num("handoff/contrasts", "n", "restated − unstated, default") scenarios, and the first three points below give their means.

- *Have the parent state its current conclusion as it delegates.* With the SDK's default hand-off, that changed accuracy by #handoffs("restated − unstated, default"). Our parent is always right, and a real one may not be. If the parent cannot state a conclusion, pass on the task and the evidence alone: compared with that, a history with no current conclusion changed accuracy by #handoffs("default − task_alone, unstated").
- *Keep the tool results that overturned an old conclusion.* The SDK's filter `remove_all_tools` drops them, and so leaves the sub-agent with the old evidence and the old conclusion. It changed accuracy by #handoffs("remove_all_tools − default, unstated") when the parent did not restate its conclusion.
- *Leave out superseded conclusions.* Labeling them as old is no sure cure, since every stale note behind @parts was so labeled. A filter that drops repeated messages is a start. It changed accuracy by #ci("handoff/causes", "change in accuracy", "our filter, with one that does not") when the parent did not restate its conclusion, mostly for the 3B. It does nothing if the repeats are paraphrased.
- *Do not paste old notes into a prompt as one unlabeled block.* The evidence alone did far better (@unlabeled). If the block must go along, label its notes by time, and put the current conclusion last. That repaired most of the harm.

These are small models on simple tasks. The command `dangerband probe` runs the benchmark on any other model, with its own prompt and tasks.

= Related work

That a result can belong to its prompt is well known. Sclar et al. [2] changed only the formatting of prompts, and found that accuracy moved widely, and differently for different models. Mizrahi et al. [3] found results from a single prompt brittle, and propose evaluating over many.
Wang et al. [4] show that the option which a chat model finds likeliest often differs from the answer that it writes, which bears on our way of beginning the reply.

Superseded information has been studied outside delegation too. Wang and Sun [5] update one value many times, and find that models recall the last value less well as the updates pile up.
Chao et al. [6] test memories that a later remark makes untrue without saying so. Our stale notes are simpler: each names an answer outright, and the evidence against it is always in the prompt.

= What does not add up in the paper

The paper prints enough numbers for many of them to determine others, and we recomputed all that we could. Its main tables
agree with one another, and its headline harm survives a correction for the number of comparisons. Four lesser statements do not
match the numbers printed for them, though any of these may be our misreading. Every number here is reported, or is our arithmetic on reported ones.

#let fork = num.with("paper_audit/live_fork")
#let crossing = num.with("paper_audit/crossings")
#let lifts = num.with("paper_audit/curation_lifts")
+ Its §5.2 says that the harm in the live fork grows when only parents that corrected themselves are counted. By its own tables the
  net effect goes from #fork("all 60", "Qwen3-1.7B") to #fork("parent superseded", "Qwen3-1.7B"), so the harm shrinks.
+ It defines the dose at which the net effect crosses zero by a straight line fitted to the net effects. For its smallest model that line crosses at
  #calc.round(float(crossing("recomputed", "root of the stated fit", "0.6B")), digits: 1), and it prints #crossing("printed", "first crossing", "0.6B").
  The printed values match the first crossing of the measured points instead.
+ Three of its five rank correlations are not those of its printed points. One is printed as #num("paper_audit/spearman", "printed", "synthetic"), and
  we get #num("paper_audit/spearman", "recomputed", "synthetic"). Each is still strong, so its first claim stands.
+ Its Appendix D says that Selective gains #lifts("printed", "4B") for its 4B model and #lifts("printed", "8B") for its 8B. Its Table 4 implies the reverse.

= Limits and deviations

- *We did not run the paper's models,* so nothing here contradicts what it measured on them. We tested how far its findings travel.
- *We could not test the band with the paper's format.* With listed options and a free reply, too few models of our ladder can do the task.
- *We tested no history of a working agent.* Both kinds of history are made from lists of wordings, and have one topic. The paper's kind did far less harm when its labeled copies came first (G7).
- *Our prompts come from our own lists,* and other lists would give another average. The intervals do not cover the choice of models, and a band could lie between two of ours.
- *Our two weakest models can barely count.* The paper uses a task only if every model's capability on it lies between 0.40 and 0.90. Over many prompts, the 135M and the 360M fall short of that.
  A model near chance has little to lose, which may hide a dip. And since the 135M follows only two formats, the test of the band had fewer scenarios than the 270 that we had planned for.
- *Most of our controls have too few scenarios to rule out a small harm.* That is why the paper's claims of no harm are often inconclusive here.

No rule, size or scenario changed after we committed it. The preregistration records each fault that we found later, and none of them changed a verdict of this study.
Two bear on how to read the results. Our easiest sums can mostly be solved by taking the largest single amount. And a fault in our code made the router's intervals narrower than its rule requires, so we corrected them.

*Checking this report.* `dangerband report` builds it from the tables that the notebooks saved, so no measured number in it is typed by hand.
`dangerband reproduce` rebuilds those tables from the stored answers, with no model. `dangerband verify --replay 40` asks the models again.

#heading(numbering: none)[References]

#let arxiv(id) = link("https://arxiv.org/abs/" + id, "arXiv:" + id)
#text(9.5pt, enum(
  numbering: "[1]",
  [J. Hu and S. Ramachandran. The Delegation Danger Band: Why Mid-Capability Sub-Agents Over-Trust Inherited Stale State. #arxiv("2610.00041"), 2026.],
  [M. Sclar, Y. Choi, Y. Tsvetkov and A. Suhr. Quantifying Language Models' Sensitivity to Spurious Features in Prompt Design. #arxiv("2310.11324"), 2023.],
  [M. Mizrahi and others. State of What Art? A Call for Multi-Prompt LLM Evaluation. #arxiv("2401.00595"), 2024.],
  [X. Wang and others. "My Answer is C": First-Token Probabilities Do Not Match Text Answers in Instruction-Tuned Language Models. #arxiv("2402.14499"), 2024.],
  [C. Wang and J. V. Sun. Unable to Forget: Proactive Interference Reveals Working Memory Limits in LLMs Beyond Context Length. #arxiv("2506.08184"), 2025.],
  [H. Chao and others. STALE: Can LLM Agents Know When Their Memories Are No Longer Valid? #arxiv("2605.06527"), 2026.],
))

#heading(numbering: none)[Appendix: every preregistered verdict]

The claims are worded as their notebooks have them, and `docs/tests.md` gives the interval behind each verdict.
_Aggregation_ is the task on sums, _grouping_ asks for the most common kind of thing in a list, and _tracking_ asks where an object is after some moves. A _stratum_ is a group of real questions of one difficulty.
_Stale-reliance_ and _deference_ both mean the share of stale answers, and the _penalty_ is accuracy under Selective minus that under Full.
The _child_ is the sub-agent, and the _control model_ is the most harmed one, the 1.7B. A _checked parent_ is told the answer if it errs.
A _router_ chooses between Reset and Full for each model. A _curator_ or a _filter_ removes notes, and a _layout_ is an order and a wording of them. The _cue_ is the label that marks a note as old, as in our _dated_ notes.

#long(listing(
  "start_here/preregistered",
  (claim: "The claim", n: "Scenarios", verdict: "Verdict"),
  widths: (1fr, auto, auto), by: "notebook",
)[Every preregistered test, by notebook.])

#import "report_parts.typ": *

#let ladder = "start_here/ladder"
#let net = "gain from it and 32 stale ones"
#let dips = ci.with("claim2_danger_band/local_minimum", "difference in Δ")
#let tasks = "claim2_danger_band/per_primitive"
#let free = "paper_way/free_replies"
#let rates = "break_and_rescue/rates"
#let misses = num.with("break_and_rescue/misses")
#let forecast = ci.with("break_and_rescue/forecast")
#let families = ci.with("g8_cross_family/other_families", "Δ(32)")
#let freely = ci.with("paper_way/paper_way", "Δ(32)")
#let copies = ci.with("g1_stale_copy_controls/contrasts")
#let penalty = num.with("belief_or_copying/penalty_by_readout")
#let asked = num.with("belief_or_copying/net_effect")
#let spill = num.with("belief_or_copying/first_color", "stale")
#let wording = num.with("robustness/net_effects")
#let (small, low, middle, strong) = ("SmolLM2-135M", "SmolLM2-360M", "SmolLM2-1.7B", "SmolLM3-3B")

#show: article.with(
  title: "A plateau, and not a band: a partial replication of The Delegation Danger Band",
  subtitle: [
    A report of the dangerband collection, which holds every answer and notebook behind it. \
    Replicates Hu and Ramachandran, #link("https://arxiv.org/abs/2610.00041")[arXiv:2610.00041].
  ],
  abstract: [
    A sub-agent that inherits its parent's context also inherits conclusions that the parent has given up.
    Hu and Ramachandran report that this harms models of middling capability most, and call that a danger band.
    They released no code or data. We rebuilt the benchmark from the text, preregistered our tests, and ran them on
    smaller open models. Two of the paper's three claims replicated: abler models follow stale notes less, and passing on the
    current conclusion alone beats inheriting everything. The band did not: with 32 copies of a templated note, our three smaller models were harmed
    about equally (net effects of #num(ladder, net, small), #num(ladder, net, low) and #num(ladder, net, middle)), and the strongest
    was not. That is on counting, where the paper found harm only at its easier levels, and with the reply begun in set words: asked for one word, two of the three counted worse alone and were no longer harmed.
    Notes that a model wrote did give a band, in an exploratory test. Under the paper's own protocol, one model of another family was
    harmed on sums, as the paper's is, and one on counting. Who is harmed changes with the wording of the notes and the way of asking. Our plateau is two trends that cancel: a better model reads the notes better, but has more right answers to lose. Two rates that measure this forecast the net effect at new levels of difficulty with a mean error of #misses("forecast", "Measured: new scenarios").
    Models follow a stale note partly by copying it, and partly for what it asserts.
  ],
)

= The claim

An agent counts the colors in a log, and concludes that blue is the most frequent. More entries arrive, and it concludes
red. Then it hands the job to a sub-agent, which gets the whole log and could count for itself. The paper [1] compares three
hand-offs. Under *Reset* the sub-agent sees the evidence alone. Under *Selective* it also sees the parent's current
conclusion. Under *Full* it sees that note and, after it, $d$ copies of the superseded one; $d$ is the _dose_.

A model's capability $C_m$ is its accuracy under Reset. The net effect of inheriting is
$ Delta(d) = "accuracy under Full" - "accuracy under Reset". $

On four sizes of Qwen3 the paper makes three claims. First, the share of answers that name the stale conclusion falls
with capability. Second, $Delta(32)$ is lowest in the middle of the ladder, significantly below zero and below both
neighbors: the danger band. Third, Selective beats Full on every data set, while a router that goes by capability does not
transfer. Eight controls, G1 to G8, and a fork with a live parent support them.
We call the paper's numbers _reported_, and ours _measured_.

= Method, and where it departs

*Models.* Our ladder is SmolLM2 at 135M, 360M and 1.7B parameters, and SmolLM3-3B. It is weaker than the paper's and spans
two generations, so no model of ours stands in for one of theirs: compare signs, and not digits. Flan-T5 in three sizes,
OLMo 2 1B and Granite 3.3 2B serve as other families. All ran greedily on CPUs, in 32-bit floats, at pinned revisions.

*Tasks.* The paper admits a task only if every model's capability lies between 0.40 and 0.90. Of the tasks that we generated,
only counting passed that gate for the whole ladder on development scenarios. The main experiment is therefore
#num("start_here/scoreboard", "n", "Harm is deepest mid-ladder") scenarios of counting, at six doses from 1 to 32. The paper
pools counting with sums, which our three smaller models cannot do. Real questions come from MuSiQue and HotpotQA, as there.

*Asking.* The paper lists four options and reads a free reply. Asked so, our smallest model breaks the format, and the next
two mostly take the first option (#num(free, "takes the first option, alone", low) and
#num(free, "takes the first option, alone", middle) of the time). So we list no options, begin the reply with the _stem_
"The most frequent color is", and take the likeliest option. Three templates take turns. The paper does not print its prompt or
its notes in full. Ours mark the useful note "Current result" and each stale one "Earlier result".

*Statistics.* Intervals are 95% intervals from a paired bootstrap over scenarios. They are pointwise, as in the
paper, but a verdict rests on wider ones, which hold over all the doses or arms that its rule looks at. Each rule, with a premise such as
the gate, was committed before the first Full answer of its experiment. An earlier, exploratory study on the same ladder
suggested our way of asking, and appears here only as one row of @survival.

#plot("start_here/headline")[
  The net effect of inheriting 32 stale copies, against capability. The paper's ladder dips and recovers. Ours is low from
  its first rung. The reported panel pools counting with sums, and ours is counting alone.
] <headline>

= What replicated

@agreement has a row for each claim and control, with the number that we tested. Three verdicts need a word. The best router's gain is significant,
but within the margin that we count as no effect. G5's harm comes from one template, in a model that we had never rated robust. The live fork is below.

#listing(
  "start_here/scoreboard",
  (notebook: "", claim: "The paper's claim", number: "The number", reported: "Reported", measured: "Measured", n: "n",
    "we find": "We find", verdict: "Verdict"),
  widths: (1.4cm, 1.15fr, 1fr, auto, auto, auto, 1.1fr, auto),
)[
  Agreement with the paper. The last column is the verdict by our preregistered rules, with their intervals; the one before says
  in plain words what we make of it. For G1, G4's gap, G7, G8's trend and the live fork, the reported number is our arithmetic on the
  paper's tables.
] <agreement>

*Deference falls with capability, and curation helps.* Both hold on counting and on both sets of real questions. Passing on the
current conclusion alone gains #ci("claim3_curation/table2", "Selective − Full", "Measured", "counting") over Full on
counting, averaged over the ladder. That note states the answer, so this is what an ideal curator would gain. A filter that
only omits repeated texts, run in a real agent framework, gained
#ci("handoff/causes", "change in accuracy", "our filter, with one that does not") when the parent did not restate its conclusion,
and #num("handoff/causes", "change in accuracy", "our filter, with a parent that restates") when it did.

*The band is a plateau here* (@headline). Its right wall is there: the 1.7B lies #dips(middle, "− " + strong) from the 3B.
Its left wall is not. The paper's middle model lies #dips("Qwen3-1.7B", "− Qwen3-0.6B") from its weaker neighbor, and ours
#dips(middle, "− " + low), which excludes a dip of that size. Our rule could not exclude a small one, so its verdict is
#verdict("Claim 2, that harm is deepest in the middle of the ladder", "inconclusive").

Nor is our harm the paper's. On counting at its default level it reports #ci(tasks, "Δ(32)", "Reported", "counting") for the model in its band, and the
whole dip comes from sums, at #ci(tasks, "Δ(32)", "Reported", "aggregation"). Of our ladder only the 3B passes the gate
there, and inheriting helps it, by #ci(tasks, "Δ(32)", "aggregation", strong).

*Under the paper's own protocol, its pattern appears in one model.* With listed options and a free reply, three of our models can count and two can do sums,
each at a level chosen on development scenarios. Granite is then harmed on sums, by #freely("aggregation", "granite-3.3-2b-instruct"), and gains
#freely("counting", "granite-3.3-2b-instruct") on counting. The 3B gains on both. So the preregistered claim of a harm on sums is
#verdict("Asked the paper's way, a model is harmed on aggregation", "supported"). That of no harm on counting is
#verdict("Asked that way, none is harmed on counting", "contradicted"), by OLMo's #freely("counting", "OLMo-2-0425-1B"). But that is at the easiest level, where
the paper's small models are harmed too.

*A live parent does give a band.* When the 3B writes the notes, and is corrected if it errs, the net effect along the ladder is
#(small, low, middle, strong).map(num.with("live_fork/other_parents", "Δ(32)")).join(", ", last: " and ").
The rule still says #verdict("The band appears in a live fork", "contradicted"). The 135M's capability in the main experiment,
#num(ladder, "accuracy alone", small), misses the gate. Without that model the dip has no left side, and the rule compares the next two.

*Capability alone does not say who is harmed.* OLMo's lies between those of two harmed rungs, and yet its net effect in our main experiment is
#families("OLMo-2-0425-1B"), the opposite of its sign under the paper's protocol. Granite's is #families("granite-3.3-2b-instruct"), all of it from one
template, under which it is #num("g8_cross_family/per_template", "Δ(32), plain", "granite-3.3-2b-instruct"). The wording matters as much (@wordings). When the old notes are
called wrong, only the 135M is significantly harmed. With no marks nothing says which notes are stale, and stronger models then lose more:
#(small, low, middle, strong).map(wording.with("bare, Δ(32)")).join(", ", last: " and ").

#plot("robustness/delta_by_wording")[
  The same notes under three wordings: marked as earlier and current, unmarked, and with the stale ones called wrong. All measured.
] <wordings>

= When inheriting harms

#block(breakable: false)[
The paper remarks that harm takes "accuracy to lose", and we put numbers on that. Inheriting _breaks_ a share $b$ of the answers that were right under Reset, and _rescues_ a share $r$ of the wrong ones. So
$ Delta = r (1 - C_m) - b C_m, quad "which is negative exactly when" quad C_m > C^* = r / (r + b). $
]

That is an identity, but it changes how a ladder reads (@rates). Each of our rungs breaks less than the one below, and
rescues more. With these notes the middle models are no more gullible than the weakest. They are harmed because their capability has risen ahead
of their threshold $C^*$. The paper's ladder, which includes sums, has something more (@along): its middle model is less accurate under Full than its weakest.

#listing(rates, (model: "Model", b: [Breaks, $b$], r: [Rescues, $r$], "C*": [Threshold, $C^*$], "Cₘ": $C_m$, "Δ": $Delta(32)$))[
  What 32 stale copies break and rescue, on counting. A star marks significant harm. All measured.
] <rates>

#plot("break_and_rescue/along_the_ladder", width: 92%)[
  Accuracy along both ladders, at a dose of 32. A model is harmed where Full lies below Reset.
] <along>

The account says more than the identity if $b$ and $r$ stay put as a task gets harder. Accuracy under Full is then a straight line
in $C_m$, and one level of difficulty forecasts the others (@levels). Lines through the paper's Tables 6 and 7, each fitted without the level that it predicts, have mean absolute errors of
#misses("forecast", "Reported: Table 6") and #misses("forecast", "Reported: Table 7"). A rival, that accuracy under Full never changes, misses by
#misses("rival", "Reported: Table 6") and #misses("rival", "Reported: Table 7"). On our own sweep, G4, the two miss by
#misses("forecast", "Measured: G4") and #misses("rival", "Measured: G4").

Those answers suggested the account, so they cannot test it. We committed the rates of @rates, and then asked all six models new scenarios
at three other levels. The forecast missed by #misses("forecast", "Measured: new scenarios"), and the rival by #misses("rival", "Measured: new scenarios").
That it keeps within the preregistered limit is #verdict("On new scenarios, the forecast is good to 0.10", "supported"), and that it beats its rival is also
#verdict("It beats its rival", "supported"). Even the 3B is slightly harmed once the task is easy, by #forecast("Δ", strong, "easy").
There our three smaller models take the shape of a band, with net effects of
#(small, low, middle).map(num.with("break_and_rescue/easy", "Δ")).join(", ", last: " and "), but its left wall is again within noise, and the verdict is
#verdict("On easy counting, the three smaller models form a band", "inconclusive").

#plot("break_and_rescue/across_levels")[
  Each dot is a model at one level of counting. Below the diagonal inheriting harms, and a line crosses it at that model's
  threshold. The reported lines are fitted to their dots, and the paper's Table 7 can pass 1 as it takes $C_m$ and $Delta$ from different scenarios. Ours come from the rates of @rates.
] <levels>

The account has plain failures. For the 1.7B and the 3B it is too gloomy, and no better than its rival: for the 1.7B at the easy level it forecast
#forecast("forecast of Δ", middle, "easy"), and we measured #forecast("Δ", middle, "easy"). The paper's own lines, which are for counting, give only
#num("break_and_rescue/in_the_paper", "by the line", "the dip") of its dip of #num("break_and_rescue/in_the_paper", "reported", "the dip"), and
#num("break_and_rescue/in_the_paper", "by the line", "the harm on sums") of its #num(tasks, "Δ(32)", "Reported", "aggregation") on sums. And the rates do not survive a change of task or wording: the 1.7B's threshold is
#num("break_and_rescue/elsewhere", "C*", "bare") under unmarked notes, and #num("break_and_rescue/elsewhere", "C*", "retracted")
under retracted ones.

= Belief or copying

The paper says that a harmed model _over-trusts_ its notes. But our reply begins with nearly the words of a stale note, so a model
could also be completing a pattern. G1 changes what is repeated, and holds the rest fixed (@copies).

#plot("g1_stale_copy_controls/figure3", width: 92%)[
  The net effect of each kind of repeated note, for each side's most harmed model.
] <copies>

Length is not the cause. Against neutral filler, verbatim copies change the 1.7B's accuracy by #copies(middle, "stale − neutral").
But paraphrases change it by only #copies(middle, "paraphrase − neutral"), where the paper's do nearly the whole harm, and the preregistered test of
meaning is #verdict("Paraphrased stale copies harm more than neutral ones", "inconclusive"). That looks like copying.

So a second preregistered experiment kept the notes and changed the question, for six models on new scenarios. It asks with our stem, with the neutral stem "Answer:",
and for one word (@readouts). The copies do not need our stem: in one-word replies they change accuracy by
#tested("The penalty survives in free replies", "supported") on average, over the five models that can answer. That they cost less there is
#verdict("It is smaller there than after our stem", "inconclusive"): the SmolLM2 models lose less, and Granite more.
And there paraphrases cost the 1.7B as much as verbatim copies do, #penalty("word, reworded", middle) against #penalty("word", middle).

#plot("belief_or_copying/penalty")[
  The penalty, Selective minus Full, of 32 copies, if they are verbatim (`stale`), reworded, or only mention the stale color. All measured.
] <readouts>

There is copying. No note bears on which color comes _first_ in the log, and yet the copies raise the stale color's share of the answers to that by
#tested("Copies raise the stale color on an unrelated question", "supported"). That is a mean over the four models that can tell, from #spill(strong) for the 3B to #spill("OLMo-2-0425-1B") for OLMo.
But models also take in what is asserted. Against a bare mention, an assertion lowers the log-odds of the right color more on the real question than on that one, with a difference of
#tested("Asserting beats mentioning by more on the real question", "supported").
Both replies begin "Answer:", after which most models would not have said a bare color, so here we often rank unlikely options.

Our stem does decide who is harmed. It helps the 1.7B to count, and so gives it more to lose: after "Answer:" its capability falls from #asked("Cₘ, stem", middle) to
#asked("Cₘ, answer", middle), and its net effect is #asked("Δ, answer", middle). Asked for one word, the 360M is near chance alone and gains, while Granite's net effect is
#ci("belief_or_copying/net_effect", "Δ, word", "granite-3.3-2b-instruct").

= What does not add up in the paper

The paper prints enough numbers for many to determine others, and we recomputed all that they allow, within rounding. Its main tables
follow from one another, and its headline harm survives a correction for the number of cells that it looks at. Four lesser statements do not
match the numbers printed for them. Any of these may be our misreading. All numbers here are reported, or arithmetic on those, from the
notebook `paper_audit`.

#let fork = num.with("paper_audit/live_fork")
#let crossing = num.with("paper_audit/crossings")
#let lifts = num.with("paper_audit/curation_lifts")
+ Its §5.2 says that the harm in the live fork grows when only parents that superseded are kept. By its own tables the
  harm shrinks, from #fork("all 60", "Qwen3-1.7B") to #fork("parent superseded", "Qwen3-1.7B"). It is greatest where the parent failed,
  at #fork("the rest", "Qwen3-1.7B"), and there the note that should correct may itself be wrong.
+ The crossing dose $hat(rho)$ is defined as the root of a fitted line. For the smallest model that root is
  #calc.round(float(crossing("recomputed", "root of the stated fit", "0.6B")), digits: 1), and the paper prints #crossing("printed", "first crossing", "0.6B").
  Its values match the place where $Delta$ first crosses zero, by interpolation.
+ Three of its five Spearman correlations are not those of its printed points: #num("paper_audit/spearman", "printed", "synthetic"), for one,
  recomputes as #num("paper_audit/spearman", "recomputed", "synthetic").
  Each recomputed one is still strong, so Claim 1 stands.
+ Appendix D gives the 4B's and the 8B's gains from curation as #lifts("printed", "4B") and #lifts("printed", "8B"), and
  its Table 4 implies the other order.

= Limits and deviations

#plot("robustness/survival", width: 76%)[
  The harm, the strongest model's lower reliance, and the gain from curation, under each choice that we varied. A cross is a model that
  is at chance in that setting. `confirm` is this study and `smollm` the earlier one; `cloze` is our way of asking, and `free` the paper's. All measured, and exploratory.
] <survival>

We did not run the paper's own models, so nothing here contradicts what it measured on them. What we can say is how far its findings
travel, and @survival shows that only the remedy goes nearly everywhere.

- *Our ladder cannot be tested in the paper's way.* With listed options and free replies none of its models was harmed, on
  #num(free, "n", strong) scenarios, but only the 3B could then do the task. The models that could are one size each, and a band takes three.
- *The 1.7B's harm takes our stem and 32 verbatim copies, placed after the correction.* A real history usually has its stale notes first, and in that order it goes.
  That may take marked notes: unmarked rewordings that come first change the 360M's accuracy by #ci("your_model/by_dose", "Δ(d)", "history", "8").
- *The intervals cover the choice of scenarios,* and not of models, prompts or words. With the right color as the unit, the 1.7B's
  net effect is #ci("claim2_danger_band/colors", "Δ(32), colors resampled", middle). The 3B's zero is an average of
  #num("claim2_danger_band/per_template", "Δ(32), handover", strong) under one template and gains under two.
- *Claims of no harm need more scenarios than our controls have.* That is why G3 and G4 cannot tell.

No rule, size or scenario changed after it was frozen. The preregistration lists six deviations, and none moved a verdict of this
study. The task on sums can mostly be solved by taking the largest single amount. The routers' intervals were too narrow, and were widened.
One preregistered filter proved unsafe on other histories, and is no longer offered. The parser of free replies changed twice, which altered no
score. The forecast's tests gained a premise, which every model meets. And G1's summary was reworded.

*Checking this report.* It is built by `dangerband report` from the tables that the notebooks saved, and no result in it is typed by hand.
`dangerband reproduce` rebuilds those tables from the stored answers without a model, and `dangerband verify --replay` asks the
models again.

#heading(numbering: none)[Reference]

[1] Jundong Hu and Shekar Ramachandran. The Delegation Danger Band: Why Mid-Capability Sub-Agents Over-Trust Inherited Stale State.
#link("https://arxiv.org/abs/2610.00041")[arXiv:2610.00041], 2026.

// The answer browser. A view is wholly described by the address after its #, so each has its own link.
"use strict";
(() => {
  const FIELDS = "model arm scenario policy dose rotation choice outcome options correct stale percents steps".split(" ");
  const OUTCOMES = ["correct", "stale", "distractor", "unparsed"];
  const OPENED = ["experiment", "arm", "scenario", "rotation", "child", "condition"];
  const PAGE = 100;

  // Strings become text nodes, and nothing here sets innerHTML: stored text is never markup.
  function tag(name, properties, ...children) {
    const element = Object.assign(document.createElement(name), properties);
    element.append(...children.flat().filter((child) => child !== null && child !== false));
    return element;
  }

  const once = (work, done = new Map()) => (key) => done.get(key) ?? done.set(key, work(key)).get(key);
  const distinct = (items) => [...new Set(items)];
  const count = (number) => number.toLocaleString("en");
  const full = (row) => (row.experiment.startsWith("handoff") ? `Route ${row.arm}` : `Full, dose ${row.dose}`);
  const condition = (row) => ({ reset: "Reset", selective: "Selective" })[row.policy] ?? full(row);
  // As Python rounds in the tables: without the noise of summing, and an exact half to the even digit.
  const signed = (number) => {
    const clean = Number(number.toFixed(9));
    const isHalf = Math.abs(clean * 16) % 2 === 1;
    return (isHalf ? (2 * Math.round(clean * 500)) / 1000 : clean).toFixed(3).replace("-", "−");
  };
  // A data set's options are stored only as hashes, so there the outcome stands for the choice.
  const named = (row) => (row.choice && !row.choice.startsWith("<sha256:") ? row.choice : row.outcome);
  const place = (row) => ({ reset: -2, selective: -1 })[row.policy] ?? row.dose;
  const keyOf = (row) => [row.experiment, row.arm, row.model, row.policy, row.dose].join("\n");
  const view = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const address = (state) => "#" + new URLSearchParams(Object.entries(state).filter(([, value]) => value !== ""));
  const without = (state, names) => Object.fromEntries(Object.entries(state).filter(([name]) => !names.includes(name)));

  const load = once((name) => new Promise((resolve, reject) => {
    const script = tag("script", { src: `files/answers/${name.split("/").map(encodeURIComponent).join("/")}.js` });
    script.onload = () => resolve(script.data);
    script.onerror = () => reject(new Error(`The file ${name}.js is missing from this copy of the site.`));
    document.head.append(script);
  }));

  const answersOf = once(async (source) => {
    if (!Object.hasOwn((await load("index")).experiments, source)) throw new Error(`This site has no experiment ${source}.`);
    const { values, rows } = await load(`experiments/${source}`);
    const value = once((number) => (Array.isArray(values[number]) ? values[number].map(value) : values[number]));
    const experiment = source.split("/")[1];
    return rows.map((row) => ({ experiment, ...Object.fromEntries(value(row).map((item, i) => [FIELDS[i], item])) }));
  });

  function table(id, titles, lines) {
    const head = tag("thead", {}, tag("tr", {}, titles.map((title) => tag("th", {}, title))));
    const body = tag("tbody", {});
    const labeled = (cell, i) => ((cell = tag("td", {}, cell)), (cell.dataset.title = titles[i]), cell);
    for (const line of lines) body.append(tag("tr", {}, line.map(labeled)));
    return tag("div", { className: "wide" }, tag("table", { id, className: ["rows", "totals"].includes(id) ? "stacked" : "" }, head, body));
  }

  function menu(name, options, chosen, choose) {
    const select = tag("select", { name }, options.map((value) => tag("option", { value, selected: value === chosen }, value || "all")));
    select.onchange = () => choose(select.value);
    return tag("label", {}, `${name} `, select);
  }

  async function contents() {
    const lines = Object.entries((await load("index")).experiments).map(([source, size]) => {
      const [study, experiment] = source.split("/");
      return [study, tag("a", { href: address({ source }) }, experiment), count(size)];
    });
    return [
      tag("p", {}, "Click a measured number in any table of this site, and you come here, to the answers behind it. Or open a whole experiment."),
      table("experiments", ["study", "experiment", "rows"], lines),
      tag("p", {}, "Arms share their Reset and Selective, so one answer may stand in several rows."),
    ];
  }

  // The rows that a view is about, and a sentence that says what they are.
  async function selection(state) {
    if (state.source) {
      const [study, experiment] = state.source.split("/");
      return { study, rows: await answersOf(state.source), about: [`All of experiment ${experiment}, in study ${study}.`] };
    }
    const saved = (await load("index")).tables.includes(state.table) && (await load(`tables/${state.table}`));
    if (!saved || !Object.hasOwn(saved.numbers, state.cell)) throw new Error("This site has no such number.");
    const groups = saved.numbers[state.cell];
    const wanted = new Map(groups.map((group) => [group.slice(0, -1).join("\n"), new Set(saved.samples[group.at(-1)])]));
    const sources = distinct(groups.map(([experiment]) => `${saved.study}/${experiment}`));
    const rows = (await Promise.all(sources.map(answersOf))).flat().filter((row) => wanted.get(keyOf(row))?.has(row.scenario));
    const [, number, column] = state.cell.match(/^(\d+)\/(.*)$/s);
    const line = saved.rows[number];
    const before = line.slice(0, Math.max(1, saved.columns.findIndex((title) => `${number}/${title}` in saved.numbers)));
    const labels = before.filter((cell) => cell && !/^[-+]?\d+\.\d+( |$)/.test(cell));
    const about = [
      "Behind ", tag("strong", {}, line[saved.columns.indexOf(column)].replace(/-(?=\d)/g, "−")), `: “${column}” for ${labels.join(", ")}, in `,
      tag("a", { href: saved.page }, state.table.split("/").at(-1)), ` of study ${saved.study}.`,
    ];
    const terms = saved.sums[state.cell]?.map(([index, outcome, weight]) => {
      const its = rows.filter((row) => keyOf(row) === groups[index].slice(0, -1).join("\n"));
      return { row: its[0], outcome, weight, hits: its.filter((row) => row.outcome === outcome).length, size: its.length };
    });
    return { study: saved.study, rows, about, terms };
  }

  // The sum that gives the number. A mean over many conditions has a line for each.
  function arithmetic(terms) {
    const total = signed(terms.reduce((sum, { weight, hits, size }) => sum + (weight * hits) / size, 0));
    const differs = (name) => distinct(terms.map(({ row }) => row[name])).length > 1;
    const lines = terms.map(({ row, outcome, weight, hits, size }, i) => tag("div", {},
      weight < 0 ? "− " : i ? "+ " : "", Math.abs(weight) !== 1 && `${Number(Math.abs(weight).toPrecision(3))} × `,
      tag("strong", {}, signed(hits / size)), ` (${count(hits)} of ${count(size)} ${outcome}: `,
      [...["model", "arm"].filter(differs).map((name) => row[name]), condition(row)].join(", "), ")"));
    const shown = terms.length > 8 ? tag("details", {}, tag("summary", {}, `The sum of ${terms.length} shares`), lines) : lines;
    return tag("div", { id: "arithmetic" }, shown, tag("div", {}, "= ", tag("strong", { id: "total" }, total)));
  }

  function list(state, { rows, about, terms }) {
    const shown = rows.filter((row) => ["model", "outcome"].every((name) => !state[name] || row[name] === state[name]));
    const filter = (name, options) => menu(name, ["", ...options], state[name] ?? "", (value) => (location.hash = address({ ...state, [name]: value })));
    const labels = [...["experiment", "arm"].filter((name) => distinct(rows.map((row) => row[name])).length > 1), "model"];
    const labeled = (row) => [...labels.map((name) => row[name]), condition(row)];

    const groups = new Map();
    for (const row of rows.filter((row) => !state.model || row.model === state.model)) {
      const key = labeled(row).join("\n");
      (groups.get(key) ?? groups.set(key, []).get(key)).push(row);
    }
    const totals = [...groups.values()].map((group) => [
      ...labeled(group[0]), count(group.length),
      ...OUTCOMES.map((outcome) => (group.filter((row) => row.outcome === outcome).length / group.length).toFixed(3)),
    ]);

    const line = (row) => {
      const opened = { experiment: row.experiment, arm: row.arm, scenario: row.scenario, rotation: row.rotation, child: row.model, condition: place(row) };
      const link = tag("a", { href: address({ ...state, ...opened }) }, row.scenario);
      return [link, ...labeled(row), row.rotation, row.choice ?? "", tag("span", { className: row.outcome }, row.outcome)];
    };
    const some = (size) => table("rows", ["scenario", ...labels, "hand-off", "rotation", "choice", "outcome"], shown.slice(0, size).map(line));
    const more = tag("button", { name: "all", onclick: () => (location.hash = address({ ...state, all: 1 })) }, `Show all ${count(shown.length)}`);
    return [
      tag("p", {}, about),
      terms && arithmetic(terms),
      tag("details", { open: !terms && totals.length <= 12 }, tag("summary", {}, "The share of each outcome"), table("totals", [...labels, "hand-off", "answers", ...OUTCOMES], totals)),
      tag("p", { className: "controls" }, filter("model", distinct(rows.map((row) => row.model))), filter("outcome", OUTCOMES),
        tag("span", { id: "count" }, `${count(shown.length)} of ${count(rows.length)} answers`)),
      some(state.all ? Infinity : PAGE),
      !state.all && shown.length > PAGE && more,
    ];
  }

  function bars(row) {
    const bar = (option, i) => {
      const kind = option === row.correct ? "correct" : option === row.stale ? "stale" : "distractor";
      const percent = row.percents[i];
      const fill = tag("span", { className: `fill ${kind}` });
      fill.style.width = `${percent ?? 0}%`;
      return tag("div", { className: option === row.choice ? "bar chosen" : "bar" },
        tag("span", { title: option }, option), tag("span", {}, fill), tag("span", {}, percent === undefined ? "" : `${percent}%`));
    };
    const title = tag("p", {}, tag("strong", {}, row.model), " ", tag("span", { className: row.outcome }, row.outcome));
    return tag("div", { className: "model" }, title, row.options.map(bar));
  }

  // What Reset's prompt lacks was inherited, and is marked.
  function transcript(row, fresh) {
    const known = new Set(fresh?.steps.at(-1)[1].map(([line]) => line));
    return row.steps.map(([model, runs, reply], step) => {
      const last = step === row.steps.length - 1;
      const lines = runs.flatMap(([line, times]) => Array.from({ length: times }, () =>
        tag(last && fresh && !known.has(line) ? "mark" : "span", {}, line + "\n")));
      const said = tag("p", {}, `${model} answers: `, tag("strong", { className: "reply" }, reply ?? "(parsed when it was generated, and not kept)"));
      const prompt = tag("pre", last ? { id: "prompt" } : {}, lines);
      return last ? tag("div", {}, prompt, said) : tag("details", {}, tag("summary", {}, `Earlier step ${step + 1}, by ${model}`), prompt, said);
    });
  }

  async function scenario(state, { study }) {
    const all = (await answersOf(`${study}/${state.experiment}`)).filter((row) => row.scenario === state.scenario && row.arm === (state.arm ?? ""));
    const rows = all.filter((row) => String(row.rotation) === state.rotation);
    if (!rows.length) throw new Error("This site has no such scenario.");
    const places = distinct(rows.map(place)).sort((a, b) => a - b);
    if (state.condition && !places.includes(Number(state.condition))) throw new Error("This scenario was not asked at that dose.");
    if (state.child && !rows.some((row) => row.model === state.child)) throw new Error(`${state.child} did not answer this scenario.`);
    const children = distinct(rows.map((row) => row.model));
    const every = table("doses", ["hand-off", ...children], places.map((at) => {
      const now = rows.filter((row) => place(row) === at);
      const answer = (row) => (row ? tag("a", { className: row.outcome, href: address({ ...state, child: row.model, condition: at }) }, named(row)) : "");
      return [condition(now[0]), ...children.map((model) => answer(now.find((row) => row.model === model)))];
    }));
    const slider = tag("input", { type: "range", id: "dose", min: 0, max: places.length - 1 });
    slider.value = Math.max(0, places.indexOf(Number(state.condition)));
    const [label, models, prompt] = [tag("strong", { id: "condition" }), tag("div", { id: "models" }), tag("div", {})];
    // The slider stays in place while it is dragged, so only what depends on it is drawn again.
    const draw = () => {
      const now = rows.filter((row) => place(row) === places[slider.value]);
      const child = now.find((row) => row.model === state.child) ?? now[0];
      label.textContent = slider.ariaValueText = condition(child);
      models.replaceChildren(...now.map(bars));
      prompt.replaceChildren(...transcript(child, rows.find((row) => row.model === child.model && row.policy === "reset")));
    };
    slider.oninput = () => (draw(), history.replaceState(null, "", address({ ...state, condition: places[slider.value] })));
    draw();
    const choice = (title, name, options) => options.length > 1 && menu(title, options, state[name], (value) => (location.hash = address({ ...view(), [name]: value })));
    const { correct, stale, steps } = rows[0];
    return [
      tag("p", {}, tag("a", { href: address(without(state, OPENED)) }, "← Back to the list")),
      tag("p", {}, `Scenario ${state.scenario}${state.arm ? `, arm ${state.arm}` : ""}. The correct option is `, tag("span", { className: "correct" }, correct),
        ", and the stale one ", tag("span", { className: "stale" }, stale), ".",
        JSON.stringify(steps).includes("<sha256:") && [" A data set's text is not stored, so a hash stands for each whole option, note and paragraph. With the data set's file, ",
          tag("code", {}, `dangerband export --experiment ${state.experiment} --prompts --${state.scenario.split("-")[0]} FILE`), " prints the text."]),
      every,
      tag("p", { className: "note" }, "Each cell is a model's choice. Its color gives the outcome, whatever the word: ",
        OUTCOMES.flatMap((outcome) => [", ", tag("span", { className: outcome }, outcome)]).slice(1), "."),
      tag("p", { className: "controls" }, tag("label", {}, "dose ", slider), label),
      tag("div", { className: "scenario" },
        tag("div", {}, models, tag("p", { className: "note" }, "A bar is an option's share of the probability that the options get together. The model's choice is bold.")),
        tag("div", {}, tag("p", { className: "controls" }, choice("prompt of", "child", distinct(rows.map((row) => row.model))),
          choice("rotation", "rotation", distinct(all.map((row) => String(row.rotation))))), prompt)),
    ];
  }

  async function show() {
    const [state, hash, browser] = [view(), location.hash, document.getElementById("browser")];
    let parts;
    try {
      parts = await (state.table || state.source ? (state.scenario ? scenario : list)(state, await selection(state)) : contents());
    } catch (error) {
      parts = [tag("p", { role: "alert" }, `${error.message} `, tag("a", { href: "#" }, "See what there is."))];
    }
    if (hash !== location.hash) return; // the reader has moved on while this was loading
    const focused = document.activeElement.name;
    browser.replaceChildren(...parts.filter(Boolean));
    browser.dataset.view = hash;
    const again = [...browser.querySelectorAll("select")].find((select) => select.name === focused);
    again ? again.focus() : focused === "all" || scrollTo(0, 0);
  }

  // The theme's links within the page would replace the address, and with it the view.
  for (const link of document.querySelectorAll("a[href='#main-content']")) {
    link.onclick = (event) => (event.preventDefault(), Object.assign(document.getElementById("browser"), { tabIndex: -1 }).focus());
  }
  addEventListener("hashchange", show);
  show();
})();

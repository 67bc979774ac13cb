
// The what-if controls. The runner has simulated every point, so this only looks one up and applies the prices.

// yaml writes a value in YAML's flow style. Text is quoted unless it is a plain word.
function yaml(value) {
  if (Array.isArray(value)) return "[" + value.map(yaml).join(", ") + "]";
  if (value !== null && typeof value === "object") return "{" + Object.entries(value).map(([key, item]) => yaml(key) + ": " + yaml(item)).join(", ") + "}";
  const plain = typeof value === "string" && /^[a-z][\w.-]*$/i.test(value) && !/^(true|false|null|y|n|yes|no|on|off)$/i.test(value);
  return plain ? value : JSON.stringify(value);
}

function whatIf(section) {
  const { axes, points, fleets, prices, slos, stages, currency, winner, answer } = JSON.parse(section.dataset.whatIf);
  const show = (name, ...content) => section.querySelector("." + name).replaceChildren(...content);
  const money = (amount, digits = 2) => currency + amount.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  const indexOf = (steps, from) => axes.slice(from).reduce((index, axis, i) => index * axis.values.length + steps[from + i], 0);

  const sliders = axes.map(axis => element("input", { type: "range", name: axis.name, min: 0, max: axis.values.length - 1, defaultValue: axis.base }));
  const readings = axes.map(() => element("span", { className: "reading" }));
  const fields = prices.map(({ gpu, price }) => element("input", { type: "number", name: "price " + gpu, min: 0, max: 1e6, step: "any", required: true, defaultValue: price }));
  const form = section.querySelector("form");
  form.prepend(
    ...axes.flatMap((axis, i) => axis.values.length > 1 ? element("label", {}, element("b", {}, axis.label), readings[i], sliders[i]) : []),
    element("fieldset", {}, element("legend", {}, "Price of one GPU for an hour" + (currency && " (" + currency.trim() + ")")),
      ...prices.map(({ gpu }, i) => element("label", {}, gpu.toUpperCase(), fields[i]))));

  // offers lists a point's fleets from the cheapest. Costs are rounded as the runner rounds them, so that ties are ties,
  // which go to the study's own winner.
  function offers(steps, paid) {
    const cost = fleet => Math.round(1e9 * prices.reduce((sum, { gpu }, i) => sum + paid[i] * (fleet.gpus[gpu] ?? 0), 0)) / 1e9;
    return points[indexOf(steps, 0)].map(place => ({ ...fleets[place], cost: cost(fleets[place]) })).sort((a, b) => a.cost - b.cost || (b.config === winner) - (a.config === winner));
  }

  function change(cost) {
    if (!answer) return "";
    if (Math.abs(cost - answer) < 1e-6) return ", the same as the study's answer";
    return `, ${Math.abs(100 * (cost / answer - 1)).toFixed(0)}% ${cost > answer ? "more" : "less"} than the study's answer`;
  }

  function spec(steps, paid) {
    const added = {}, simulate = structuredClone(stages.simulate);
    const [speedup, confidence] = axes.map((axis, i) => axis.values[steps[i]]);
    if (speedup !== 1) {
      added.what_if_traffic = { kind: "rescale", input: simulate.input, speedup };
      simulate.input = "what_if_traffic";
    }
    prices.forEach(({ key, price }, i) => {
      if (paid[i] === price) return;
      const configs = added.what_if_fleets ??= { kind: "configs", ...structuredClone(stages.configs) };
      configs.gpus = { ...configs.gpus, [key]: { ...configs.gpus?.[key], price_per_hour: paid[i] } };
      simulate.configs = "what_if_fleets";
    });
    Object.assign(simulate.slo, slos[indexOf(steps, 2)], steps[1] === axes[1].base ? {} : { confidence });
    added.what_if_runs = { kind: "simulate", ...simulate };
    added.what_if = { kind: "select", ...stages.select, input: "what_if_runs" };
    return Object.entries(added).map(([name, options]) =>
      `  ${name}:\n` + Object.entries(options).map(([key, value]) => `    ${key}: ${yaml(value)}\n`).join("")).join("");
  }

  function meter(name, offer, most, current) {
    const bar = element("i", { className: current ? "c0" : "c6" });
    bar.style.width = (offer && most ? 100 * offer.cost / most : 0) + "%";
    return element("li", {}, element("span", {}, name), element("span", { className: "small" }, offer ? money(offer.cost) : "no fleet passes"), element("span", { className: "meter" }, bar));
  }

  function update() {
    const steps = sliders.map(slider => slider.valueAsNumber);
    steps.forEach((step, i) => { readings[i].textContent = sliders[i].ariaValueText = axes[i].steps[step]; });
    const invalid = fields.findIndex(field => !field.validity.valid);
    section.classList.toggle("invalid", invalid >= 0);
    if (invalid >= 0) {
      show("cost", "Enter a price");
      show("fleet", `The price of ${prices[invalid].gpu.toUpperCase()} must be a number from 0 to 1,000,000.`);
      return;
    }
    const paid = fields.map(field => field.valueAsNumber), found = offers(steps, paid), [best] = found;
    const tied = found.filter(offer => offer.cost === best.cost);
    section.dataset.configs = JSON.stringify(tied.map(offer => offer.config));
    show("cost", best ? money(best.cost) + " an hour" : "No fleet passes");
    show("ties", tied.length > 1 ? "At the same cost: " + tied.slice(1).map(offer => offer.config).join("; ") + "." : "");
    show("fleet", best ? best.words : "None of the fleets that were tried meets this SLO. Allow more replicas or other layouts, or add a faster GPU.");
    show("change", best ? money(best.cost * 730, 0) + " a month" + change(best.cost) + "." : "");
    const types = offer => Object.keys(offer.gpus).join();
    const others = found.filter(offer => offer === found.find(first => types(first) === types(offer))).slice(0, 6);
    show("others", ...others.map(offer => meter(offer.config, offer, others.at(-1).cost, tied.includes(offer))));
    const byTraffic = axes[0].values.map((_, step) => offers([step, ...steps.slice(1)], paid)[0]);
    const most = Math.max(...byTraffic.map(offer => offer?.cost ?? 0));
    show("growth", ...byTraffic.map((offer, step) => meter(axes[0].steps[step], offer, most, step === steps[0])));
    show("spec", spec(steps, paid));
  }

  form.oninput = update;
  form.onsubmit = event => event.preventDefault();
  form.querySelector("button").onclick = () => { form.reset(); update(); };
  update();
  section.querySelector(".what-if").hidden = false;
}

document.querySelectorAll("[data-what-if]").forEach(whatIf);

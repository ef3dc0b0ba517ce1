const { title, model, config, diagnoses, steps, epochs, best, test, point, sides, errors, is_probe: isProbe } = data;
const MATRIX_CLASSES = 16;
const MISTAKES_AT_FIRST = 24;
const UNEVEN_CLASSES = 3;

const percent = value => value == null ? "–" : `${value.toFixed(1)}%`;
const number = value => value == null ? "–" : short(value);
const show = (kind, value) => (kind.percent ? percent : number)(value);
const range = (kind, split) => split.intervals?.[kind.name]?.map(end => show(kind, end)).join(" to ");
const nameOf = index => best.per_class[index]?.label ?? String(index);
const hasClasses = best && "samples" in best.per_class[0];
// With five classes or fewer, top-5 says nothing.
const scores = data.scores.filter(kind => !(kind.name === "top5" && labelling.classes.length <= 5));
const headlines = scores.filter(kind => kind.headline);
const confusions = errors?.confusions?.filter(([a, b]) => a !== b).sort((a, b) => b[2] - a[2]) ?? [];
const overEpochs = (heading, series, options) =>
  chart(heading, "epoch", Object.entries(series).map(([name, read]) => [name, byEpoch(epochs, read)]), { whole: true, ...options });

// A task gives either words, or the indices of classes.
function mistake({ path, jpeg, label, prediction, probability, truth = nameOf(label), guess = `${Math.round(100 * probability)}% ${nameOf(prediction)}` }, shown) {
  return sampleFigure({ path, jpeg, label: truth, remark: `was taken for ${guess || "nothing"}.` }, shown,
    make("div", {}, `is ${truth || "nothing"}`), make("div", { class: "wrong" }, guess || "nothing"), note(path.split("/").at(-1)));
}

const gallery = make("section", { id: "mistakes" });

function showMistakes(which, keeps, most = Infinity) {
  const found = errors.mistakes.filter(keeps);
  const total = confusions.reduce((sum, [, , count]) => sum + count, 0);
  gallery.replaceChildren(
    make("h3", {}, `${errors.confusions ? "Most confident mistakes" : "Largest mistakes"}${which ? ` ${which}: ${found.length}` : ""}`),
    note(`As the model saw them. Wrong labels tend to show up here: click a picture to enlarge it and to correct its label.${hasClasses ? " Click a class above to see only its mistakes." : ""}` +
         (total > errors.mistakes.length ? ` Only the first ${errors.mistakes.length} of all ${total} are kept.` : "")),
    which ? button("Back to all", showFirstMistakes) : found.length > most ? button(`Show all ${found.length}`, () => showMistakes("", keeps)) : "",
    make("div", { class: "gallery" }, found.slice(0, most).map(m => mistake(m, m.jpeg ? picture(m.jpeg, m.path) : ""))));
  if (which) gallery.scrollIntoView({ behavior: "smooth", block: "nearest" });
}
const showFirstMistakes = () => showMistakes("", () => true, MISTAKES_AT_FIRST);
const showClass = index => showMistakes(`about ${nameOf(index)}`, m => (m.classes ?? [m.label, m.prediction]).includes(index));
const showCell = (actual, guess) => showMistakes(`of ${nameOf(actual)} taken for ${nameOf(guess)}`, m => m.label === actual && m.prediction === guess);

// With many classes, only those of the commonest confusions; the last column has the rest.
function matrix() {
  const all = best.per_class.map(c => c.index);
  const partial = all.length > MATRIX_CLASSES;
  const shown = partial ? [...new Set([...confusions.flatMap(([a, b]) => [a, b]), ...all])].slice(0, MATRIX_CLASSES) : all;
  const counts = new Map(errors.confusions.map(([a, b, count]) => [`${a},${b}`, count]));
  const heading = name => make("th", { title: name }, make("div", {}, name));
  const classHeading = index => clickable(heading(nameOf(index)), () => showClass(index));
  const rows = shown.map(actual => {
    const total = best.per_class[actual]?.samples ?? 0;
    const cell = (count, guess) => {
      const node = make("td", {
        title: `${nameOf(actual)} taken for ${guess == null ? "another class" : nameOf(guess)}: ${count} of ${total}`,
        style: `background: rgb(${count ? (guess === actual ? "43 111 214" : "224 90 26") : "128 128 128"} / ${0.07 + (count && 0.6 * Math.sqrt(count / total))})`,
      }, count ? String(count) : "");
      return count ? clickable(node, () => guess == null || guess === actual ? showClass(actual) : showCell(actual, guess)) : node;
    };
    const found = shown.map(guess => counts.get(`${actual},${guess}`) ?? 0);
    return make("tr", {}, classHeading(actual), found.map((count, i) => cell(count, shown[i])),
                partial ? cell(total - found.reduce((a, b) => a + b)) : "");
  });
  return card("Confusion matrix",
    note(`Rows are the true classes, columns the predictions. Click a cell to see its mistakes.${partial ? ` These are the ${shown.length} most confused of ${all.length} classes.` : ""}`),
    make("table", { class: shown.length > 10 ? "matrix" : "matrix few" },
         make("tr", {}, make("th", {}), shown.map(classHeading), partial ? heading("(others)") : ""), rows));
}

const strength = c => c.f1 ?? c.r2 ?? 101;
const weakestFirst = () => best.per_class.toSorted((a, b) => strength(a) - strength(b));

// Whichever of these the task has.
function classTable() {
  const columns = [["samples", "Samples", String], ["precision", "Precision", percent], ["recall", "Recall", percent],
                   ["interval", "95% interval", ends => ends?.map(percent).join(" to ") ?? "–"], ["f1", "F1", percent],
                   ["ap", "AP", percent], ["threshold", "Threshold", number], ["mae", "MAE", number], ["rmse", "RMSE", number], ["r2", "R²", number]]
    .filter(([key]) => key === "interval" ? errors?.recall_intervals : key in best.per_class[0]);
  const rows = weakestFirst().map(c => [c.label, ...columns.map(([key]) => key === "interval" ? errors.recall_intervals[c.index] : c[key]), c.index]);
  return card(`${hasClasses ? "Classes" : "Targets"}, weakest first`,
    list([[hasClasses ? "Class" : "Target"], ...columns.map(([, ...rest]) => rest)], rows,
         { choose: hasClasses && errors && (cells => showClass(cells.at(-1))) }));
}

function confidenceCharts() {
  if (!errors?.reliability) return [];
  const bins = review => review?.reliability.map(([x, y, count]) => [x, y, counted(count, "sample")]) ?? [];
  const { calibrated } = errors;
  return [
    chart("Reliability", "confidence, %", [["accuracy by prob, %", bins(errors)], ["by confidence, %", bins(calibrated)]], {
      diagonal: true,
      remark: `Below the diagonal, the model is too sure.${calibrated ? ` predict's confidence is calibrated for each class, at a temperature of ${short(calibrated.temperature)}.` : ""}`,
    }),
    chart("Setting unsure cases aside", "samples set aside, %",
          [["accuracy on the rest, %", (calibrated ?? errors).coverage.map(([kept, accuracy, least]) => [100 - kept, accuracy, `keeps ${calibrated ? "confidence" : "prob"} from ${percent(least)}`])]],
          { remark: "The least sure go first. Point at the curve to read the threshold." })];
}

const thresholdChart = () => !errors?.thresholds ? [] :
  chart("Precision and recall", "threshold", [1, 2].map(i => [["precision, %", "recall, %"][i - 1], errors.thresholds.map(point => [point[0], point[i]])]),
        { fromZero: true, remark: "Of all tags together, if they shared one threshold." });

const scatterCharts = () => errors?.scatter?.map((points, i) => chart(nameOf(i), "true value", [["prediction", points]], { diagonal: true, dots: true })) ?? [];

const figure = (name, value, detail) => make("section", {}, note(name), make("div", { class: "figure" }, String(value)), detail ? note(detail) : "");

const ESTIMATES = {
  "validation": "Expected is the validation score, less any luck in choosing the epoch and the thresholds on it.",
  "cross-validation": "Expected is the score of all training and validation samples, each by a head that was not fitted to it.",
};

// The score that suits the data, and what it would be without looking at the pictures.
function leadingScore() {
  const mean = values => values.reduce((a, b) => a + b) / values.length;
  const present = best.per_class.filter(c => c.samples > 0);
  const sizes = present.map(c => c.samples).sort((a, b) => b - a);
  if (labelling.kind === "numbers") return ["r2", 0, "always giving the mean"];
  if (labelling.kind === "tags") return ["map", sizes.length ? 100 * mean(sizes) / best.samples : null, "ranking at random"];
  // Top-1 hides a rare class, and one that is never found.
  const hides = sizes[0] >= UNEVEN_CLASSES * sizes.at(-1) || present.some(c => c.recall === 0);
  return [...(hides ? ["balanced_accuracy", 100 / sizes.length] : ["top1", 100 * sizes[0] / best.samples]), "always naming the largest class"];
}

function howScored() {
  if (isProbe && best.estimate?.method !== "cross-validation") return "Expected is the validation score. Those samples had no part in fitting the probe.";
  return ESTIMATES[best.estimate?.method] ?? "The validation split chose the best epoch, so its scores are a little too high.";
}

function drawScores() {
  const samplesOf = (name, split) => figure(name, split.samples,
    [split.unreadable && `and ${split.unreadable} unreadable`, split.leaked && `and ${split.leaked} with a relative in training`].filter(Boolean).join(", "));
  const [leadName, baseline, guessing] = leadingScore();
  const lead = scores.find(kind => kind.name === leadName && kind.name in best) ?? headlines[0];
  const scoreOf = (prefix, split, kind) => figure(`${prefix} ${kind.title}`, show(kind, split[kind.name]), range(kind, split));
  const others = (prefix, split) => headlines.filter(kind => kind !== lead).map(kind => scoreOf(prefix, split, kind));
  const folds = isProbe && errors?.cross_validated;
  const tested = test?.split === "val" ? "Validation, all views" : "Test";
  const splits = [["Expected", best.estimate], ["Validation", best], [tested, test]].filter(([, split]) => split);
  part("Is it good?");
  row(160, scoreOf(...splits[0], lead), lead.name === leadName ? figure("Baseline", show(lead, baseline), `by ${guessing}`) : [],
      others(...splits[0]), samplesOf("Samples", { ...splits[0][1], leaked: best.leaked }),
      isProbe ? [] : figure(best.weights === "ema" ? "Best epoch (EMA)" : "Best epoch", best.epoch + 1),
      folds ? scores.filter(kind => kind.name in folds).map(kind => scoreOf("Cross-validated", folds, kind)) : []);
  if (test) row(160, scoreOf(tested, test, lead), others(tested, test), samplesOf(`${tested} samples`, test));
  // What is delivered is the calibrated model.
  const value = (kind, split) => (kind.name === "ece" && (split === test ? test.calibrated_ece : errors?.calibrated?.ece)) || split[kind.name];
  const cells = kind => splits.flatMap(([, split]) => [show(kind, value(kind, split)), range(kind, split) ?? "–"]);
  row(480, card("Scores", note(howScored()),
    list([["Score"], ...splits.flatMap(([name]) => [[name, String], ["95% interval", String]])],
         [...scores, { name: "loss", title: "loss" }].map(kind => [capital(kind.title), ...cells(kind)]))));
  row(340, confidenceCharts(), thresholdChart(), scatterCharts());
}

function drawOperatingPoint() {
  const rate = (title, name, split) => name in split ? figure(title, percent(split[name]), range({ name, percent: true }, split)) : [];
  const promise = point.promised ? figure("Misses, at most", percent(100 * point.max_miss_rate), "with 95% confidence")
    : point.max_miss_rate ? figure("Misses", "no promise", `It takes ${point.needed_abnormal_samples} unrelated abnormal samples, and there are ${point.independent_abnormal_samples}.`)
    : rate("Misses", "miss_rate", point);
  part(`What is flagged as not ${point.normal_class}?`);
  row(140, promise, rate("False alarms", "false_alarm_rate", point),
      test?.split === "test" ? [rate("Test misses", "miss_rate", test), rate("Test false alarms", "false_alarm_rate", test)] : []);
  row(340, chart("Misses against false alarms", "misses, %",
                 [["false alarms, %", point.trade_off], ["the chosen threshold", [[point.miss_rate, point.false_alarm_rate]]]],
                 { fromZero: true, remark: "On the held-out samples. The threshold misses fewer of them than is allowed, so that the promise holds on fresh ones." }));
}

function drawSides() {
  const kind = scores.find(({ name }) => name === sides.metric) ?? { title: "loss" };
  const rounded = value => value?.toPrecision(3) ?? "–";
  part("Beside its teacher");
  row(480, card("Score, time and size", note("On the validation split. The time is for one picture in ONNX Runtime, on one thread of the machine that trained."),
    list([["Role"], ["Model"], [capital(kind.title), value => show(kind, value)], ["Milliseconds", rounded], ["Megabytes", rounded]],
         ["teacher", "student"].map(role => [capital(role), sides[role].model, sides[role].score, sides[role].milliseconds, sides[role].megabytes]))));
}

function drawAdvice() {
  const all = [...diagnoses];
  if (confusions.length) {
    const [actual, guess, count] = confusions[0];
    all.push({ finding: `The weakest class is ${weakestFirst()[0].label}, and the commonest mistake is to take ${nameOf(actual)} for ${nameOf(guess)} (${counted(count, "sample")}).`,
               advice: "Look at those pictures below. If their labels are wrong, trainer check --deep finds more such; if not, add pictures like them." });
  }
  part("What next?");
  row(340, all.length ? all.map(({ finding, advice }) => card(finding, note(advice))) : card("Nothing in the curves calls for a change."));
}

function drawFailures() {
  part("Where does it fail?");
  if (!errors) return row(480, card("Mistakes", note("mistakes.json is missing, or is of another epoch.")), classTable());
  row(480, errors.confusions ? matrix() : [], classTable());
  if (confusions.length && best.per_class.length > MATRIX_CLASSES) {
    row(480, card("Commonest confusions", list([["True class"], ["Taken for"], ["Samples", String]],
      confusions.slice(0, 2000).map(([a, b, count]) => [nameOf(a), nameOf(b), count, a, b]), { choose: cells => showCell(...cells.slice(3)) })));
  }
  if (!errors.mistakes.length) return;
  showFirstMistakes();
  row(480, gallery);
  const heated = errors.mistakes.filter(m => m.heat);
  if (!heated.length) return;
  row(480, card("Where the model looked", note("For the worst mistakes: red and yellow mark the evidence for the model's answer."),
    make("div", { class: "gallery pairs" }, heated.map(m => mistake(m, make("div", { class: "pair" }, picture(m.jpeg, m.path), picture(m.heat, "heat map")))))));
}

function drawCurves() {
  const curves = kinds => Object.fromEntries(kinds.map(({ name, title }) => [title, e => e[`eval_${name}`]])
    .concat([[`EMA ${kinds[0].title}`, e => e[`ema_${kinds[0].name}`]], [`training ${kinds[0].title}`, e => e[`train_${kinds[0].name}`]]]));
  const bySteps = (heading, name, column) => chart(heading, "update", [[name, steps.map(step => [step[0], step[column]])]], { whole: true, fromZero: column > 1 });
  part("How it trained");
  row(300,
    overEpochs("Loss", { training: e => e.train_loss, validation: e => e.eval_loss, EMA: e => e.ema_loss }),
    headlines[0].percent ? overEpochs("Scores, %", curves(headlines)) : headlines.map(kind => overEpochs(capital(kind.title), curves([kind]))),
    steps.length ? [bySteps("Loss by step", "training", 1), bySteps("Gradient norm", "before clipping", 2), bySteps("Learning rate", "at each log step", 3)]
                 : [overEpochs("Gradient norm", { "mean, before clipping": e => e.grad_norm }, { fromZero: true }),
                    overEpochs("Learning rate", { "at the epoch's start": e => e.lr }, { fromZero: true })],
    overEpochs("Throughput", { "images per second": e => e.images_per_s }, { fromZero: true }),
    overEpochs("Data wait", { "% of the training time": e => 100 * e.data_wait_seconds / e.train_seconds }, { fromZero: true }));
}

const minutes = epochs.reduce((sum, e) => sum + e.train_seconds + e.eval_seconds, 0) / 60;
begin(title, isProbe && epochs.length === 1 ? `A probe on ${model}` : `${model}, ${counted(epochs.length, "epoch")} in ${minutes < 120 ? `${minutes.toFixed(1)} minutes` : `${(minutes / 60).toFixed(1)} hours`}`);
if (best) {
  drawScores();
  if (point) drawOperatingPoint();
  if (sides) drawSides();
  drawAdvice();
  drawFailures();
}
// One epoch without steps, as a probe has, makes no curve.
if (epochs.length > 1 || steps.length) drawCurves();
row(480, card("Config", note("The keys that are not at their defaults. config.resolved.yaml has all."), list([["Key"], ["Value"]], config, { whole: true })));

const { tables, warnings, changes, runs, metric, title } = data;
const curve = (heading, column) => chart(heading, "epoch", runs.map(run => [run.name, byEpoch(run.epochs, e => e[column])]), { whole: true });

begin(`A comparison of ${counted(runs.length, "run")}`, "The keys that differ, and the best model's scores with their 95% intervals.");
if (warnings.length) row(480, card("Before you compare", warnings.map(note)));
for (const [headings, ...rows] of tables) row(480, make("section", {}, list(headings.map(heading => [heading]), rows, { whole: true })));
for (const { title, count, pictures } of changes) {
  row(480, card(title, pictures.length < count ? note(`These are the first ${pictures.length}.`) : "", make("div", { class: "gallery" }, pictures.map(one => {
    const change = `${one.before || "nothing"} → ${one.after || "nothing"}`;
    return sampleFigure({ ...one, remark: `The answer went ${change}.` }, picture(one.jpeg, one.path), make("div", {}, `is ${one.label || "nothing"}`), note(change));
  }))));
}
// One epoch, as a probe has, makes no curve.
if (runs.some(run => run.epochs.length > 1)) {
  row(340, curve(`Validation ${title}`, `eval_${metric}`), metric === "loss" ? [] : curve("Validation loss", "eval_loss"),
      curve("Training loss", "train_loss"), curve("Learning rate", "lr"));
}

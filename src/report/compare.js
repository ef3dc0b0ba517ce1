const { tables, warnings, runs, metric, title } = data;
const curve = (heading, column) => chart(heading, "epoch", runs.map(run => [run.name, byEpoch(run.epochs, e => e[column])]), { whole: true });

begin(`A comparison of ${counted(runs.length, "run")}`, "The keys that differ, and the best model's scores with their 95% intervals.");
if (warnings.length) row(480, card("These scores are of different samples", warnings.map(note)));
for (const [headings, ...rows] of tables) row(480, make("section", {}, list(headings.map(heading => [heading]), rows, { whole: true })));
row(340, curve(`Validation ${title}`, `eval_${metric}`), metric === "loss" ? [] : curve("Validation loss", "eval_loss"),
    curve("Training loss", "train_loss"), curve("Learning rate", "lr"));

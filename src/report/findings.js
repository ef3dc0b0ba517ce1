const KINDS = {
  suspect_label: ["Suspect labels", "A head that never saw the image disagrees with its label. The most doubtful come first."],
  near_duplicate: ["Near copies", "Resized, cropped or recompressed copies. The largest of each set comes first."],
  outlier: ["Outliers", "Images that are unlike all others, and may belong to no class."],
};

const finding = file => sampleFigure({ ...file, remark: file.likely ? `is probably ${file.likely}.` : file.reason }, picture(file.jpeg, file.label),
  make("b", {}, file.likely ? `${file.label} → ${file.likely}` : file.label),
  make("div", {}, file.reason ?? ""), note(`${file.split}: ${file.path.split("/").slice(-2).join("/")}`));

begin("A deep check of the data",
      "Nothing has been changed. The pictures are as the model saw them. Click one to enlarge it, and to confirm, change or drop its label.");
for (const [kind, [title, help]] of Object.entries(KINDS)) {
  const { count, groups } = data[kind];
  part(`${title}: ${count}`);
  document.body.append(note(help + (groups.length < count ? ` These are the first ${groups.length}; check.csv has all.` : "")),
                       make("div", { class: "groups", id: kind }, groups.map(files => make("section", {}, files.map(finding)))));
}

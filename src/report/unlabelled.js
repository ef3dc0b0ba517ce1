const { pictures, total } = data;

begin(`${counted(pictures.length, "picture")} to label`,
      `Of ${total}, those that the model is unsure of, and that differ from each other, come first. Click the first, and stop when you like.`);
row(480, make("section", {}, make("div", { class: "gallery" }, pictures.map(one =>
  sampleFigure({ ...one, proposed: true, remark: "is the model's answer." }, picture(one.jpeg, one.path), make("div", {}, `${one.label || "nothing"}?`), note(one.path.split("/").at(-1)))))));

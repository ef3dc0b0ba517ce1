const { pictures, total } = data;

begin(`${counted(pictures.length, "picture")} to label`,
      `They are drawn at random from ${total}, and show the model's answers. Click the first, and stop when you like.`);
row(480, make("section", {}, make("div", { class: "gallery" }, pictures.map(one =>
  sampleFigure({ ...one, proposed: true, remark: "is the model's answer." }, picture(one.jpeg, one.path), make("div", {}, `${one.label || "nothing"}?`), note(one.path.split("/").at(-1)))))));

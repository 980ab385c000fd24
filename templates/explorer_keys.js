// With the focus on a button or a row, JupyterLab takes plain keys as commands: "dd" would delete the cell.
this.closest(".nbd-explorer")?.addEventListener("keydown", event => {
  const plain = !event.ctrlKey && !event.metaKey && !event.altKey;
  if (plain && (event.key.length === 1 || event.key.startsWith("Arrow") || (event.key === "Enter" && !event.shiftKey))) {
    event.stopPropagation();
  }
});

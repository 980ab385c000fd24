// With the focus in an output, JupyterLab takes plain keys as commands: "dd" would delete the cell.
(() => {
  const root = document.currentScript?.closest(".nbd-v1");
  root?.addEventListener("keydown", event => {
    const plain = !event.ctrlKey && !event.metaKey && !event.altKey;
    if (plain && (event.key.length === 1 || (event.key === "Enter" && (!event.shiftKey || event.target.tagName === "INPUT")))) {
      event.stopPropagation();
    }
  });
})();

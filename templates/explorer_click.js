// A click on the heatmap or on a cell of the table types its index into the "go to" box.
const cell = event.target.closest("td");
if (event.target.alt === "heatmap" || (cell && getSelection().isCollapsed)) {
  const box = event.target.getBoundingClientRect();
  const index = this.dataset.corner.split(",").map(Number);
  const ways = [
    [this.dataset.down, cell?.parentElement.rowIndex, (event.clientY - box.top) / box.height],
    [this.dataset.across, cell?.cellIndex, (event.clientX - box.left) / box.width],
  ];
  for (const [side, place, share] of ways.filter(([side]) => side)) {
    const [axis, step, length] = side.split(",").map(Number);
    index[axis] += step * (cell ? place - 1 : Math.max(0, Math.min(length - 1, Math.floor(share * length))));
  }
  const input = this.closest(".nbd-tensor").querySelector(".nbd-index input");
  input.value = index.join(", ");
  input.dispatchEvent(new Event("change", {bubbles: true}));
}

// Run inside a report's page. It appends what is wrong, and what the first cell opens.
const faults = [];
if (document.body.scrollWidth > document.body.clientWidth + 1) faults.push("the page scrolls sideways");
for (const svg of document.querySelectorAll("svg")) {
  const frame = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll("text")].map((text) => [text.textContent.trim(), text.getBoundingClientRect()]);
  labels.forEach(([name, box], index) => {
    const inside = box.left > frame.left - 1 && box.right < frame.right + 1 && box.top > frame.top - 1 && box.bottom < frame.bottom + 1;
    if (!inside) faults.push(`clipped: ${name}`);
    for (const [other, near] of labels.slice(0, index)) {
      const across = Math.min(box.right, near.right) - Math.max(box.left, near.left);
      const down = Math.min(box.bottom, near.bottom) - Math.max(box.top, near.top);
      if (across > 1 && down > 2) faults.push(`overlapping: ${name} and ${other}`);
    }
  });
}
for (const link of document.querySelectorAll("td a")) {
  if (!document.getElementById(link.hash.slice(1))) faults.push(`dead link: ${link.textContent}`);
}
document.querySelector("td a")?.click();
const opened = [...document.querySelectorAll("aside")].filter((aside) => getComputedStyle(aside).display != "none");
for (const [id, lines] of [["faults", faults], ["opened", opened.map((aside) => aside.textContent)]]) {
  document.body.append(Object.assign(document.createElement("output"), { id, textContent: lines.join("\n") }));
}
